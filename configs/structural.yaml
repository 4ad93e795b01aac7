# The game's two costs by Pakes, Ostrovsky and Berry's second stage, from every first stage.
name: structural
seed: 2007
replicates: 50
sample_sizes: [250, 500, 1000, 10000]
store_draws: 2

# The second stage needs the whole state, which includes the market's last growth.
population: {kind: entry_exit, with_growth: true, label: entry_exit}

estimators:
  - kind: frequency
  - kind: kernel
  - {kind: mixture, iterations: 10000, label: mixture}
  - {kind: regression_mixture, iterations: 10000, label: regression_mixture}
  - kind: ensemble

# The estimand takes the rules of the game from the population, and gives sell_off_rate and fee_rate.
estimands:
  - {kind: entry_exit_costs, draws: 60}

# On this population's 238,140 cells, the distances between densities would take longer than the fits.
distances: false
