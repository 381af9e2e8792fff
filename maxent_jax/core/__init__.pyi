from .pure import Fit as Fit
from .pure import fit as fit
from .pure import log_likelihood as log_likelihood
from .pure import log_probabilities as log_probabilities
