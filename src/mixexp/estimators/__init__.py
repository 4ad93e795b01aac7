"""The estimators. Adding one is a new module and a line here."""

KINDS = {
    "frequency": "mixexp.estimators.frequency:Frequency",
    "kernel": "mixexp.estimators.kernel:Kernel",
    "logit": "mixexp.estimators.logit:Logit",
    "mixture": "mixexp.estimators.mixture:Mixture",
    "regression_mixture": "mixexp.estimators.regression_mixture:RegressionMixture",
    "polynomial": "mixexp.estimators.polynomial:Polynomial",
}
