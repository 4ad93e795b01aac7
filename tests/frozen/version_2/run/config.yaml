name: curves
seed: 3
replicates: 1
sample_sizes: [30]
store_draws: all
conditionals: []
import_path: ../..
population:
- {kind: sine, label: sine}
estimators:
- kind: polynomial
  label: polynomial
  constraints: []
  target: null
  given: null
  iterations: 30
  max_iterations: null
  burn_in: null
  keep: 4
  chains: 1
  m: variable
  max_degree: 3
  basis: complete
  prior: decaying
  transform: null
  positive: true
