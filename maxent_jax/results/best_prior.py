"""What the results share that choose a prior: the grammars that are fitted under it."""

from functools import cached_property
from typing import Any

from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.names import listed
from maxent_jax.results.fitted import fit_model
from maxent_jax.results.model import Model
from maxent_jax.results.report import Reported


class BestPrior(Reported):
    """A subclass says which prior is best."""

    _experiment: Experiment

    def _choice(self) -> tuple[Prior, str]:
        """The best prior, in column order, and the name of its model."""
        raise NotImplementedError

    @cached_property
    def model(self) -> Model:
        """The grammar fitted to all the training data under the best prior."""
        if (values := self._experiment.values) is not None:
            raise InputError(f"Each of {listed(values)} has a grammar of its own. Use models[{values[0]!r}] and so on.")
        prior, name = self._choice()
        return fit_model(*self._experiment.learner(0, prior), name)

    @cached_property
    def models(self) -> dict[Any, Model]:
        """That grammar for each value of `each`; without `each`, `model` by its name."""
        if (values := self._experiment.values) is None:
            return {self.model.name: self.model}
        prior, _ = self._choice()
        return {value: fit_model(*self._experiment.learner(n, prior), str(value)) for n, value in enumerate(values)}
