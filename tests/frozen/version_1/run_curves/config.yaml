name: curves
seed: 3
replicates: 2
sample_sizes: [30, 60]
store_draws: 1
conditionals: []
import_path: /home/me/study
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
  m: 2
  max_degree: null
  basis: complete
  prior: decaying
  transform: null
  positive: true
