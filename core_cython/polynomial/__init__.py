"""The sampler of the polynomial conditional density."""
