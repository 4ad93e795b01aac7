# The regression mixture on populations that it was not tuned on: another game, and independent columns.
name: beyond_checks
seed: 4712
replicates: 20
sample_sizes: [500]
store_draws: none

population:
  - kind: entry_exit
    label: other_game
    draws: 1000000
    market_sizes: 30
    size_ratio: 1.06
    discount: 0.85
    sell_off_rate: 0.55
    fee_rate: 0.45
    potential_entrants: 2
  # One diagonal normal: the paper's mixture is exactly right here, and regressions can only add noise.
  - kind: latent_mixture
    label: independent
    columns: {market_size: {levels: 20}, firms: {levels: 10}, exits: {levels: 4}, entrants: {levels: 3}}
    components:
      - {mean: {market_size: 0.5, firms: 0.4, exits: 0.2, entrants: 0.3}, sd: 0.2}

estimators:
  - kind: kernel
  - {kind: logit, target: entrants, given: [market_size, firms], degree: [1, 2], label: logit_entry}
  - {kind: logit, target: exits, given: [market_size, firms], degree: [1, 2], label: logit_exit}
  - {kind: mixture, iterations: 20000, label: mixture}
  - {kind: regression_mixture, iterations: 10000, label: regression}

conditionals:
  - {target: entrants, given: [market_size, firms]}
  - {target: exits, given: [market_size, firms]}
