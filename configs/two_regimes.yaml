# Conditional densities on the two-regime design of Norets and Pati (2017).
# docs/results.md has the results.
seed: 2017
replicates: 30
sample_sizes: [100, 1000, 10000]
population: {kind: two_regimes}
estimators:
  - {kind: polynomial, label: polynomial}  # y has no bounds, so it is detrended
  - {kind: spline, label: spline}
  - {kind: experts, label: experts}
  - {kind: kernel, label: kernel, target: y}
  # A joint estimate is scored on the conditional that it implies.
  - {kind: mixture, label: mixture, m: variable}
  - {kind: regression_mixture, label: regression_mixture, iterations: 10000}
store_draws: 1
