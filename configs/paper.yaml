# Section 3 of Norets and Pelenis: 50 samples of 500 from the entry/exit game.
# `mixexp summarize` then draws the paper's Figures 1 to 3.
name: paper
seed: 2021
replicates: 50
sample_sizes: [500]

# The frequencies of a million draws from the game's equilibrium. To use a table of your own, write
#   {kind: table, path: markets.csv}
population: {kind: entry_exit, draws: 1000000, label: entry_exit}

estimators:
  - kind: frequency
  - kind: kernel
  # R's np, the paper's comparator. It puts some mass on impossible cells, such as -1 firms.
  - {kind: kernel, normalize: false, label: kernel_np}
  # A range is a grid: these are 30 estimators. Iterations include a tenth for burn-in.
  - {kind: mixture, m: 1..30, iterations: 10000, label: mixture}
  - {kind: mixture, m: variable, iterations: 50000, label: variable}

# Also score the entry and exit probabilities, which a structural second stage would use.
conditionals:
  - {target: entrants, given: [market_size, firms]}
  - {target: exits, given: [market_size, firms]}
