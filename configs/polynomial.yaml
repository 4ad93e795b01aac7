# Norets and Petterson's table of conditional density errors, with variable degree and the comparators.
# docs/results.md has the results.
seed: 2019
replicates: 20
sample_sizes: [500, 1000, 2000, 5000]
population: {kind: sine}  # implies the conditional of y given x, and the metrics mae and mae_inner
estimators:
  # The poster's table: every term up to a fixed degree, with N(0, 1) coefficients.
  - {kind: polynomial, label: poster, prior: standard, m: [5, 10, 15, 20], iterations: 2000}
  # The default: any subset of the terms, with a prior that decays with the degree.
  - {kind: polynomial, label: polynomial}
  - {kind: polynomial, label: detrended, transform: detrended}
  # Two variants that the poster leaves open: cosines in place of polynomials, and a tensor-product basis.
  - {kind: polynomial, label: cosine, family: cosine}
  - {kind: polynomial, label: tensor, basis: tensor}
  # The two methods that the poster asks to be compared with.
  - {kind: spline, label: spline}
  - {kind: experts, label: experts}
  # With a target, the kernel's bandwidths are chosen for the conditional, as in R's npcdens.
  - {kind: kernel, label: kernel, target: y}
  # A joint estimate is scored on the conditional that it implies.
  - {kind: mixture, label: mixture, m: variable}
  - {kind: regression_mixture, label: regression_mixture, iterations: 10000}
store_draws: 1  # the figures show the first replicate
