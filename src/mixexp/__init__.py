"""Bayesian estimators of discrete and mixed distributions, and Monte Carlo experiments with them."""

import lazy_loader

# The public names are in `__init__.pyi`. They load on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
