# Convergence rates 3: a rough discrete, a smooth discrete and a continuous column. Is the rough one left unsmoothed?
seed: 2021
replicates: 25
sample_sizes: [250, 1000, 4000]
store_draws: 2
population:
  # The hardest case at this smoothness. `mixexp rate` says to leave `rough` unsmoothed, for a rate of n^(-1/3).
  - kind: bumps
    label: bumps
    columns:
      rough: {levels: 4, smoothness: 0}
      smooth: {levels: {scale: 2, power: 0.5}, smoothness: 2}
      x: {smoothness: 2}
    amplitude: 3.9   # near its limit at n = 250
  # This one does not flatten as n grows. Each level of `rough` has its own weight and its own normal.
  - kind: latent_mixture
    label: zigzag
    columns:
      rough: {levels: 4}
      smooth: {levels: {scale: 2, power: 0.5}}
      x: {}
    components:
      - {weight: 0.4, mean: {rough: 0.125, smooth: 0.4, x: 0.4}, sd: &sd {rough: 0.01, smooth: 0.12, x: 0.12}, correlation: {smooth: {x: 0.5}}}
      - {weight: 0.1, mean: {rough: 0.375, smooth: 0.6, x: 0.6}, sd: *sd, correlation: {smooth: {x: -0.5}}}
      - {weight: 0.4, mean: {rough: 0.625, smooth: 0.4, x: 0.6}, sd: *sd, correlation: {smooth: {x: -0.5}}}
      - {weight: 0.1, mean: {rough: 0.875, smooth: 0.6, x: 0.4}, sd: *sd, correlation: {smooth: {x: 0.5}}}
estimators:
  - kind: kernel
  - {kind: mixture, m: variable, iterations: 10000, label: mixture}
  # Frequencies cannot take a continuous column, but a logit on a constant gives the shares of one discrete column.
  - {kind: logit, target: rough, given: [], degree: 0, label: shares of rough}
  - {kind: logit, target: smooth, given: [], degree: 0, label: shares of smooth}
conditionals:   # with nothing given, these are the marginals
  - {target: rough}
  - {target: smooth}
