name: frozen
seed: 0
replicates: 2
sample_sizes: [20]
store_draws: none
conditionals: []
import_path: .
population:
- kind: entry_exit
  label: entry_exit draws=1000
  draws: 1000
  seed: 0
  discount: 0.9
  max_firms: 20
  potential_entrants: 3
  market_sizes: 45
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
