"""The sampler of both latent normal mixtures."""
