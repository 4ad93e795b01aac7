# Two ordered columns and a continuous one, from two correlated normals.
name: mixed
seed: 2021
replicates: 20
sample_sizes: [250, 1000]
store_draws: 2

population:
  kind: latent_mixture
  label: two_normals
  columns: {size: {levels: 12}, grade: {levels: 4}, x: {}}
  components:
    - {weight: 0.6, mean: {size: 0.35, grade: 0.4, x: 0.3}, sd: 0.14, correlation: 0.6}
    - {weight: 0.4, mean: {size: 0.7, grade: 0.6, x: 0.75}, sd: {size: 0.12, grade: 0.25, x: 0.08}}

estimators:
  - kind: kernel
  - {kind: mixture, iterations: 10000, label: mixture}
  - {kind: regression_mixture, iterations: 10000, label: regression}

conditionals:
  - {target: grade, given: [size, x]}
