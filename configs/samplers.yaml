# The three samplers for variable m on the same samples.
# They share one posterior, so compare m_ess and seconds in diagnostics.csv. The paper's is reversible_jump.
name: samplers
seed: 2021
replicates: 8
sample_sizes: [500]
store_draws: 2

population: {kind: entry_exit, draws: 1000000, label: entry_exit}

estimators:
  - {kind: mixture, sampler: collapsed, iterations: 50000, label: collapsed}
  - {kind: mixture, sampler: reversible_jump, iterations: 50000, label: reversible_jump}
  - {kind: mixture, sampler: split_merge, iterations: 50000, label: split_merge}
