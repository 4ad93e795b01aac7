"""The estimators by `kind`. Paths are strings, so that only the one in use is imported."""

ESTIMATORS = {
    "ensemble": "mixexp.estimators.ensemble.estimator:Ensemble",
    "experts": "mixexp.estimators.experts:Experts",
    "frequency": "mixexp.estimators.frequency:Frequency",
    "kernel": "mixexp.estimators.kernel.estimator:Kernel",
    "logit": "mixexp.estimators.logit:Logit",
    "mixture": "mixexp.estimators.mixture:Mixture",
    "regression_mixture": "mixexp.estimators.regression_mixture:RegressionMixture",
    "polynomial": "mixexp.estimators.polynomial.estimator:Polynomial",
    "spline": "mixexp.estimators.spline:Spline",
}
