# The two-regime design with irrelevant covariates, also scored on the grid of Norets and Pati (2017).
# docs/results.md has the results.
seed: 2018
replicates: 20
sample_sizes: [100, 1000]
population: {kind: two_regimes, covariates: [1, 3, 5], authors_grid: true}
estimators:
  - {kind: experts, label: experts}
  - {kind: ensemble, label: ensemble, target: y}  # what `mixexp fit --target y` gives
  - {kind: kernel, label: kernel, target: y}
store_draws: none
