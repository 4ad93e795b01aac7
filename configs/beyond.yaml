# Every estimator on the entry/exit game at four sample sizes.
name: beyond
seed: 2027
replicates: 20
sample_sizes: [250, 500, 1000, 10000]
store_draws: 2

population: {kind: entry_exit, draws: 1000000, label: entry_exit}

estimators:
  - kind: frequency
  - kind: kernel
  # A logit estimates one conditional, so each needs an entry of its own.
  - {kind: logit, target: entrants, given: [market_size, firms], degree: [0, 1, 2], label: logit_entry}
  - {kind: logit, target: exits, given: [market_size, firms], degree: [0, 1, 2], label: logit_exit}
  - {kind: mixture, iterations: 20000, label: mixture}
  - {kind: regression_mixture, iterations: 10000, label: regression}
  - kind: ensemble

conditionals:
  - {target: entrants, given: [market_size, firms]}
  - {target: exits, given: [market_size, firms]}
