"""Samplers and numeric kernels: arrays in, arrays out."""
