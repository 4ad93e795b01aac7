# Coverage of 90% intervals for the two costs of a smaller game, on independent rows and on panels.
name: coverage_costs
seed: 1981
replicates: 100
sample_sizes: [500]
store_draws: none
distances: false

population:
  kind: entry_exit
  periods: [1, 5, 15]
  label: other
  with_growth: true
  discount: 0.85
  market_sizes: 25
  max_firms: 12
  size_ratio: 1.07
  sell_off_rate: 0.9
  fee_rate: 0.45

estimators: [ensemble]
estimands: [entry_exit_costs]
