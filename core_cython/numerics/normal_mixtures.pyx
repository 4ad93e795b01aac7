"""Distribution functions and means of mixtures of normals, one for each draw and state."""

from cython cimport floating

from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.log_intervals cimport upper_tails
from mixexp.core_cython.numerics.special cimport dispatched

import numpy as np


def mixture_cdfs(
    const floating[:, ::1] shares, const floating[:, ::1] means, const floating[::1] roots,
    const long long[::1] sizes, const long long[::1] states, const double[::1] ends,
):
    """Shape (draw, query): the CDF at each end, in its state, of the draws' mixtures of so many normals each."""
    result = np.empty((len(sizes), len(ends)))
    cdef double[:, ::1] out = result
    cdef floating[::1] terms = np.empty_like(roots)
    cdef Py_ssize_t query, draw, i, first
    cdef double total
    with nogil:
        for query in range(ends.shape[0]):
            _weighted_cdfs(&shares[states[query], 0], &means[states[query], 0], roots, ends[query], &terms[0])
            first = 0
            for draw in range(sizes.shape[0]):
                total = 0
                for i in range(first, first + sizes[draw]):
                    total += terms[i]
                out[draw, query], first = total, first + sizes[draw]
    return result


cdef dispatched _weighted_cdfs(
    const floating* shares, const floating* means, const floating[::1] roots, double end, floating* out
) noexcept nogil:
    cdef floating[BLOCK] z
    cdef Py_ssize_t block, start
    cdef int i, count
    for block in range(block_count(roots.shape[0])):
        start = block * BLOCK
        count = block_size(start, roots.shape[0])
        for i in range(count):
            z[i] = (means[start + i] - <floating> end) * roots[start + i]
        upper_tails(&z[0], count, out + start)
        for i in range(count):
            out[start + i] *= shares[start + i]


def mixture_means(
    const floating[:, ::1] shares, const floating[:, ::1] means, const long long[::1] sizes,
    const double[:, ::1] table, const long long[::1] rows, const double[::1] row_shares, double reach,
):
    """Shape (draw, state): Σ share × a table's value, interpolated between two rows and at a mean within ±reach."""
    result = np.empty((len(sizes), len(shares)))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t state, draw, i, first, left, width = table.shape[1]
    cdef double total, place, low, high, steps = (width - 1) / (2 * reach)
    cdef const double* cell
    with nogil:
        for state in range(shares.shape[0]):
            first = 0
            for draw in range(sizes.shape[0]):
                total = 0
                for i in range(first, first + sizes[draw]):
                    place = (means[state, i] + reach) * steps
                    left = <Py_ssize_t> (min(place, width - 2) if place > 0 else 0)
                    cell, place = &table[rows[i], left], place - left
                    low = cell[0] + place * (cell[1] - cell[0])
                    high = cell[width] + place * (cell[width + 1] - cell[width])
                    total += shares[state, i] * (low + row_shares[i] * (high - low))
                out[draw, state], first = total, first + sizes[draw]
    return result
