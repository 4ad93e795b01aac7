"""The speed baseline: Appendix A's fixed-m sweep as a careful user would write it in NumPy.

    python benchmarks/numpy_sweep.py TABLE.csv 15

prints CPU microseconds per sweep. Every column is taken as ordered integers. Time it in the
same run as the product and report the ratio, since absolute times drift on shared machines.
"""

import sys
import time

import numpy as np
from scipy.special import ndtr, ndtri

NU_SHAPE, NU_RATE, CONCENTRATION = 2.618034, 1.618034, 15.0


def microseconds_per_sweep(y: np.ndarray, m: int, sweeps: int = 1000) -> float:
    rng = np.random.default_rng(0)
    n, d = y.shape
    lower = np.where(y == y.min(0), -np.inf, y - 0.5)
    upper = np.where(y == y.max(0), np.inf, y + 0.5)
    centre, precision = y.mean(0), 1 / y.var(0, ddof=1)
    h_shape = ((np.sqrt(precision) + np.sqrt(precision + 4)) / 2) ** 2
    h_rate = (h_shape - 1) / np.sqrt(precision)
    latent, h, nu, alpha = y.astype(float), precision, np.ones((m, d)), np.ones(m)
    mu = latent[rng.integers(n, size=m)]

    start = time.process_time()
    for _ in range(sweeps):
        tau = h * nu
        log_p = latent @ (tau * mu).T - 0.5 * latent**2 @ tau.T
        log_p += np.log(alpha) + 0.5 * (np.log(tau) - tau * mu**2).sum(1)
        cumulative = np.exp(log_p - log_p.max(1, keepdims=True)).cumsum(1)
        s = (cumulative < rng.random((n, 1)) * cumulative[:, -1:]).sum(1)

        mean, sd = mu[s], 1 / np.sqrt(tau[s])
        low, high = ndtr((lower - mean) / sd), ndtr((upper - mean) / sd)
        uniform = low + rng.random((n, d)) * (high - low)
        latent = mean + sd * ndtri(uniform.clip(1e-300, 1 - 1e-16))

        member = (s == np.arange(m)[:, None]).astype(float)
        size = member.sum(1, keepdims=True)
        alpha = rng.gamma(CONCENTRATION / m + size[:, 0]) + 1e-300
        post_precision = precision + h * size
        post_mean = (precision * centre + h * (member @ latent)) / post_precision
        spread = h * (member @ latent**2) + precision * centre**2 - post_precision * post_mean**2
        nu = rng.gamma(NU_SHAPE + size / 2, 1 / (NU_RATE + spread / 2))
        mu = rng.normal(post_mean, 1 / np.sqrt(post_precision * nu))

        proposal = rng.gamma((h_shape + n) / 2, 2 / (nu[s] * (latent - mu[s]) ** 2).sum(0))
        accept = np.log(rng.random(d)) < h_rate * (np.sqrt(h) - np.sqrt(proposal))
        h = np.where(accept, proposal, h)
    return 1e6 * (time.process_time() - start) / sweeps


if __name__ == "__main__":
    rows = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    print(f"{microseconds_per_sweep(rows, int(sys.argv[2])):.1f}")
