"""Fit, compare and cross-validate MaxEnt and noisy Harmonic Grammars.

The public names, listed in ``__init__.pyi``, load on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
