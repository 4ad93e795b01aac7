"""What the two latent normal mixtures share: latent scales, options, the chain and the density."""
