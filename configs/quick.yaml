# A short version of the experiment of Norets and Pelenis, with 10 samples. It runs in seconds.
name: quick
seed: 2021
replicates: 10
sample_sizes: [500]

population: {kind: entry_exit, draws: 1000000, label: entry_exit}

estimators:
  - kind: frequency
  - kind: kernel
  - {kind: kernel, normalize: false, label: kernel_np}
  - {kind: mixture, m: [1, 2, 3, 5, 10, 15, 30], iterations: 4000, label: mixture}
  - {kind: mixture, m: variable, iterations: 10000, label: variable}
  - {kind: regression_mixture, iterations: 6000, label: regression}
