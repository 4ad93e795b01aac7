# How much the prior on m and the weights matters: a in 10, 15, 20 by gamma in 0.25, 0.5, 1.
name: sensitivity
seed: 2021
replicates: 50
sample_sizes: [500]
store_draws: 2

population: {kind: entry_exit, draws: 1000000, label: entry_exit}

estimators:
  # Two lists make a grid of nine estimators.
  - kind: mixture
    label: mixture
    iterations: 20000
    prior: {a: [10, 15, 20], gamma: [0.25, 0.5, 1]}
