# Convergence rates 2: a rough truth on a small fixed support, where smoothing should do no harm.
#
# Neighbouring cells go up and down, so smoothing across them cannot help, and every rate is n^-0.5.
seed: 2021
replicates: 50
sample_sizes: [250, 1000, 4000, 16000, 64000]
store_draws: 2
population:
  kind: bumps
  label: rough
  columns:
    a: {levels: 6, smoothness: 0}
    b: {levels: 4, smoothness: 0}
  frozen_at: 250   # the same truth at every n; unfrozen bumps flatten as n grows
  amplitude: 3     # near its limit of 3.2: the cells of a bump are a third above and below the uniform
estimators:
  - kind: frequency
  - kind: kernel
  - {kind: mixture, m: variable, iterations: 20000, label: mixture}
