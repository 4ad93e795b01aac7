name: truths
seed: 3
replicates: 1
sample_sizes: [30]
store_draws: none
conditionals: []
import_path: /home/me/study
population:
- {kind: two_regimes, label: two_regimes}
- kind: latent_mixture
  label: latent
  columns:
    k: {levels: 4}
  components:
  - {weight: 1.0, mean: 0.5, sd: 0.15, correlation: 0.0}
- kind: bumps
  label: bumps
  columns:
    k: {levels: 8, smoothness: 1.0}
  amplitude: 1.0
  frozen_at: null
  seed: 0
estimators:
- kind: kernel
  label: kernel
  constraints: []
  target: null
  given: null
  bandwidth: cv_ml
  normalize: true
