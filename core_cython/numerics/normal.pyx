"""Standard normal intervals, a block at a time: their probabilities, and draws within them."""

from libc.math cimport expm1, fabs, log1p
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy

from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.rng cimport accept, below, bitgen_of, uniform
from mixexp.core_cython.numerics.special cimport (
    FAR,
    dispatched,
    exp,
    log,
    magnitude,
    nearer_tail,
    quantile_of_depth,
    scaled_tail,
    tail_depth,
)

import numpy as np


cdef dispatched _signed_tails(const double* z, int count, double* tail) noexcept nogil:
    # Here and below, two short loops beat one long one, whose chain of dependent steps stalls the processor.
    cdef int i
    for i in range(count):
        tail[i] = exp(-0.5 * z[i] * z[i])
    for i in range(count):
        tail[i] *= scaled_tail(magnitude(z[i])) * (-1.0 if z[i] > 0 else 1.0)


cdef void signed_tails(const double* z, int count, double* tail) noexcept nogil:
    """Φ(z) for z <= 0 and Φ(z) - 1 above, so that both tails keep their precision."""
    _signed_tails(z, count, tail)


cdef dispatched _tail_differences(
    const double* low, const double* high, const double* low_tail, const double* high_tail, int count, double* prob
) noexcept nogil:
    cdef int i
    cdef double straddles
    for i in range(count):
        straddles = (1.0 if high[i] > 0 else 0.0) - (1.0 if low[i] > 0 else 0.0)
        prob[i] = fabs(high_tail[i] - low_tail[i] + straddles)


cdef void tail_differences(
    const double* low, const double* high, const double* low_tail, const double* high_tail, int count, double* prob
) noexcept nogil:
    """Φ(high) - Φ(low), from the signed tails at both ends."""
    _tail_differences(low, high, low_tail, high_tail, count, prob)


cdef void interval_probs(
    const double* low, const double* high, int count, double* low_tail, double* prob
) noexcept nogil:
    """For at most BLOCK intervals."""
    cdef double[BLOCK] high_tail
    _signed_tails(low, count, low_tail)
    _signed_tails(high, count, high_tail)
    _tail_differences(low, high, low_tail, high_tail, count, prob)


cdef dispatched _take_logs(
    const double* low, const double* high, const double* prob, int count, double* log_prob
) noexcept nogil:
    cdef int i
    cdef long long lost = 0
    cdef double near, far, scaled
    for i in range(count):
        log_prob[i] = log(prob[i])
        lost += (prob[i] < 1e-280) & (low[i] < high[i])
    if lost:
        for i in range(count):
            near = min(magnitude(low[i]), magnitude(high[i]))
            far = max(magnitude(low[i]), magnitude(high[i]))
            scaled = scaled_tail(near) - exp(0.5 * (near - far) * (near + far)) * scaled_tail(far)
            scaled = log(fabs(scaled)) - 0.5 * near * near
            log_prob[i] = scaled if prob[i] < 1e-280 else log_prob[i]


cdef void take_logs(
    const double* low, const double* high, const double* prob, int count, double* log_prob
) noexcept nogil:
    """The logs of the intervals' probabilities, worked out afresh where those have underflowed."""
    _take_logs(low, high, prob, count, log_prob)


cdef dispatched _fill_uniforms(bitgen_t* rng, int count, double* out) noexcept nogil:
    cdef uint16_t[BLOCK] leading
    cdef uint64_t word
    cdef double trailing = (below(rng, 1 << 30) + 0.5) / (1 << 30)
    cdef int i
    for i in range((count + 3) // 4):
        word = rng.next_uint64(rng.state)
        memcpy(leading + 4 * i, &word, 8)
    for i in range(count):
        out[i] = (leading[i] + trailing) / 65536


cdef void fill_uniforms(bitgen_t* rng, int count, double* out) noexcept nogil:
    """At most BLOCK uniforms inside (0, 1), for a quarter of the generator's work.

    Each has 16 leading bits of its own and shares the rest. So each is exactly uniform, and any two are
    correlated by 2e-10.
    """
    _fill_uniforms(rng, count, out)


cdef dispatched _signed_quantiles(const double* v, int count, double* z, long long* lost) noexcept nogil:
    cdef float[BLOCK] tails, depths
    cdef int i, found = 0
    for i in range(count):
        tails[i] = nearer_tail(v[i])
    for i in range(count):
        depths[i] = tail_depth(tails[i])
        found += is_far(tails[i])
    for i in range(count):
        z[i] = quantile_of_depth(depths[i], tails[i])
    lost[0] = found


cdef bint signed_quantiles(const double* v, int count, double* z) noexcept nogil:
    """Invert signed tails. Returns whether any `is_far`, and so must be drawn by `far_truncated`."""
    cdef long long lost
    _signed_quantiles(v, count, z, &lost)
    return lost > 0


cdef double far_truncated(bitgen_t* rng, double low, double high) noexcept nogil:
    """A draw, by rejection, from the part of an interval whose tail `is_far`."""
    if low + high < 0:
        return -far_truncated(rng, -high, -low)
    cdef double excess
    low = max(low, 11.464024688443617)
    while low < high:
        excess = -log1p(uniform(rng) * expm1(low * (low - high))) / low
        if accept(rng, -0.5 * excess * excess):
            return low + excess
    return high


def interval_tables(const double[::1] lower, const double[::1] upper, const double[::1] mean, const double[::1] root):
    """Shape (interval, normal): each interval's probability, or a point's density, under N(mean, root⁻²)."""
    result = np.empty((len(lower), len(mean)))
    cdef double[:, ::1] table = result
    cdef double[BLOCK] low, high, low_tail
    cdef Py_ssize_t cell, block, start
    cdef int i, count
    with nogil:
        for cell in range(lower.shape[0]):
            for block in range(block_count(mean.shape[0])):
                start = block * BLOCK
                count = block_size(start, mean.shape[0])
                for i in range(count):
                    low[i] = (lower[cell] - mean[start + i]) * root[start + i]
                    high[i] = (upper[cell] - mean[start + i]) * root[start + i]
                if lower[cell] == upper[cell]:
                    _densities(low, &root[start], count, &table[cell, start])
                else:
                    interval_probs(low, high, count, low_tail, &table[cell, start])
    return result


cdef dispatched _densities(const double* z, const double* root, int count, double* out) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = 0.3989422804014327 * root[i] * exp(-0.5 * z[i] * z[i])


def log_interval_probs(const double[::1] low, const double[::1] high):
    """log(Φ(high) - Φ(low)), exact also in the far tails."""
    result = np.empty(len(low))
    cdef double[::1] log_prob = result
    cdef double[BLOCK] low_tail, prob
    cdef Py_ssize_t block, start
    cdef int count
    for block in range(block_count(low.shape[0])):
        start = block * BLOCK
        count = block_size(start, low.shape[0])
        interval_probs(&low[start], &high[start], count, low_tail, prob)
        take_logs(&low[start], &high[start], prob, count, &log_prob[start])
    return result


def truncated_draws(double low, double high, Py_ssize_t count, generator):
    """Standard normal draws within (low, high], by the steps that the sweep takes."""
    result = np.empty(count)
    cdef double[::1] z = result
    cdef bitgen_t* rng = bitgen_of(generator)
    cdef double low_tail, prob, v
    cdef Py_ssize_t i
    interval_probs(&low, &high, 1, &low_tail, &prob)
    for i in range(count):
        fill_uniforms(rng, 1, &v)
        v = low_tail + v * prob
        if signed_quantiles(&v, 1, &z[i]):
            z[i] = far_truncated(rng, low, high)
    return result


def far():
    return FAR
