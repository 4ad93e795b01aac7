# Convergence rates 1: a smooth truth whose support grows with n, where smoothing should pay.
#
# The cells number about 4 n^0.8, so the error of frequencies, √(cells / n), falls only like n^-0.1.
# The truth has derivatives of every order, so the minimax rate is n^-0.5, up to logarithms.
seed: 2021
replicates: 50
sample_sizes: [250, 1000, 4000, 16000]
store_draws: 2
population:
  kind: latent_mixture
  label: smooth
  columns:
    a: {levels: {scale: 2, power: 0.4}}
    b: {levels: {scale: 2, power: 0.4}}
  # Correlated, so that no finite mixture of the estimator's diagonal normals equals the truth.
  components:
    - {weight: 0.6, mean: {a: 0.35, b: 0.4}, sd: 0.13, correlation: 0.6}
    - {weight: 0.4, mean: {a: 0.7, b: 0.6}, sd: 0.1, correlation: -0.4}
estimators:
  - kind: frequency
  - kind: kernel
  - {kind: mixture, m: variable, iterations: 10000, label: mixture}
