"""Whether a fit can be trusted: convergence, marginals, and their report and plot."""
