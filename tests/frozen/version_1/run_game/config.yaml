name: game
seed: 3
replicates: 2
sample_sizes: [40]
store_draws: 1
conditionals:
- target: entrants
  given: [firms]
import_path: /home/me/study
population:
- kind: entry_exit
  label: game
  draws: null
  seed: 0
  discount: 0.9
  max_firms: 6
  potential_entrants: 3
  market_sizes: 5
  profit_scale: 2.0
  size_ratio: 1.05
  growth:
    down: [0.75, 0.25, 0.0]
    flat: [0.25, 0.5, 0.25]
    up: [0.0, 0.25, 0.75]
  sell_off_rate: 0.75
  fee_rate: 0.3
estimators:
- kind: frequency
  label: frequency
  constraints: []
- kind: kernel
  label: kernel
  constraints: []
  target: null
  given: null
  bandwidth: cv_ml
  normalize: true
- kind: logit
  label: logit
  constraints: []
  target: entrants
  given: [firms]
  degree: 1
  ridge: 0.1
- kind: mixture
  label: mixture
  constraints: []
  iterations: 30
  max_iterations: null
  burn_in: null
  keep: 4
  chains: 1
  m: variable
  sweep: auto
  prior: {a: 15.0, gamma: 0.5, tau1: 0.0, nu_mode: 1.0, nu_variance: 1.0, mu_scale: 1.0,
    root_h_mode: 1.0, root_h_variance: 1.0, kappa_mean: 1.0, kappa_shape: 1.0}
  sampler: collapsed
- kind: regression_mixture
  label: regression
  constraints: []
  iterations: 30
  max_iterations: null
  burn_in: null
  keep: 4
  chains: 1
  m: variable
  sweep: auto
  prior: {a: 1.0, gamma: 0.5, tau1: 0.0, nu_mode: 1.0, nu_variance: 1.0, mu_scale: 1.0,
    root_h_mode: 1.0, root_h_variance: 1.0, kappa_mean: 1.0, kappa_shape: 1.0, centre_scale: 2.0,
    spread_shape: 1.0, spread_scale: 0.2}
  order: null
  degree: 2
  cut_points: learnt
