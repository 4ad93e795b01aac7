"""Bayesian estimators of discrete and mixed distributions, and Monte Carlo experiments with them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixexp.comparison import compare as compare
    from mixexp.data import Data as Data
    from mixexp.density import Density as Density
    from mixexp.errors import MixexpError as MixexpError
    from mixexp.estimators.base import Estimate as Estimate
    from mixexp.estimators.base import Estimator as Estimator
    from mixexp.estimators.base import Variable as Variable
    from mixexp.estimators.frequency import Frequency as Frequency
    from mixexp.estimators.kernel import Kernel as Kernel
    from mixexp.estimators.logit import Logit as Logit
    from mixexp.estimators.mixture import Mixture as Mixture
    from mixexp.estimators.polynomial import Polynomial as Polynomial
    from mixexp.estimators.regression_mixture import RegressionMixture as RegressionMixture
    from mixexp.experiments.populations.base import Population as Population
    from mixexp.experiments.populations.base import Truth as Truth
    from mixexp.experiments.run import run as run
    from mixexp.experiments.simulation import simulate as simulate
    from mixexp.experiments.status import status as status
    from mixexp.experiments.summary import summarize as summarize
    from mixexp.fit import Fit as Fit
    from mixexp.fit_file import load as load
    from mixexp.reading import read_table as read_table

# Public names load on first use, so that the command line starts without NumPy and pandas.
_MODULES = {
    "Data": "data",
    "Density": "density",
    "Estimate": "estimators.base",
    "Estimator": "estimators.base",
    "Fit": "fit",
    "Frequency": "estimators.frequency",
    "Kernel": "estimators.kernel",
    "Logit": "estimators.logit",
    "MixexpError": "errors",
    "Mixture": "estimators.mixture",
    "Polynomial": "estimators.polynomial",
    "Population": "experiments.populations.base",
    "Truth": "experiments.populations.base",
    "RegressionMixture": "estimators.regression_mixture",
    "Variable": "estimators.base",
    "compare": "comparison",
    "load": "fit_file",
    "read_table": "reading",
    "run": "experiments.run",
    "simulate": "experiments.simulation",
    "status": "experiments.status",
    "summarize": "experiments.summary",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'mixexp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mixexp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
