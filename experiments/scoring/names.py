"""The names that a run's tables keep for their own columns. Reading a run needs them without the metrics' code."""

FIT = ("population", "n", "replicate", "estimator")
ESTIMATE = ("estimand", "estimate", "lower", "upper", "truth")
# The paper's options always have a column in errors.csv, which is empty for an estimator without them.
FIXED_OPTIONS = {"m": "m", "prior.a": "a", "prior.gamma": "gamma"}
BESIDE_METRICS = (*FIT, "kind", *FIXED_OPTIONS.values())
# In any of the tables that show a population's options.
BESIDE_POPULATIONS = (
    *(*FIT, *ESTIMATE, "measure", "value", "mcse", "replicates", "kind", "m", "metric", "mean", "sd"),
    *("failed", "run", "baseline", "pairs", "difference", "ratio"),
)
JOINT_METRICS = ("l1", "l2", "linf", "hellinger", "l1_support")
SIMULATION_ERROR = "simulation_error"
"""Where a fit's metrics are simulated: the largest of their standard errors, as a share of the metric."""


def is_metric_name(name: str) -> bool:
    """Of one that is built in."""
    return name in (*JOINT_METRICS, SIMULATION_ERROR) or name.startswith(("conditional_l1", "mae"))
