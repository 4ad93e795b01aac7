# Coverage of 90% intervals, on independent rows and on panels of two games.
name: coverage
seed: 1978
replicates: 100
sample_sizes: [500, 5000]
store_draws: none
distances: false

population:
  - {kind: entry_exit, periods: [1, 5, 15], label: default}
  - kind: entry_exit
    periods: [1, 5, 15]
    label: other
    discount: 0.85
    market_sizes: 25
    max_firms: 12
    size_ratio: 1.07
    sell_off_rate: 0.9
    fee_rate: 0.45

estimators:
  - kind: ensemble
  - {kind: kernel, bootstrap: 200, label: kernel}

# Each is measured in 100 states drawn from the population, and averaged over them.
estimands:
  - {kind: probability, event: entrants >= 1, given: [market_size, firms], states: 100, label: entry}
  - {kind: probability, event: exits >= 1, given: [market_size, firms], states: 100, label: exit}
  - {kind: mean, target: firms, given: [market_size], states: 100, label: firms}
