"""The default estimator: short chains over orders of the columns, and the kernel, with held-out weights."""
