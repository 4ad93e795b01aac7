# Coverage of 90% intervals for a conditional density and mean, from a joint fit.
name: coverage_density
seed: 1982
replicates: 100
sample_sizes: [500, 5000]
store_draws: none
distances: false

population: two_regimes
estimators: [ensemble]

estimands:
  - {kind: density, target: y, given: [x], states: 100, label: density}
  - {kind: mean, target: y, given: [x], states: 10, label: mean}
