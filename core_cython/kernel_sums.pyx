"""Sums over centres c of product kernels at points x:

    weight_c · Π_j exp(height_jc - rate_j · distance_j(x_j, c_j)).

A NaN in a point drops that factor. A NaN in a centre has distance zero, and its height says what it costs.
Each point keeps its sum relative to `top`, the log of its largest term so far, so nothing underflows.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from mixexp.core_cython.numerics.special cimport LANES, dispatched, exp

import numpy as np

cpdef enum Distance:
    ABSOLUTE
    UNEQUAL
    SQUARED

cdef enum:
    CHUNK = 256  # centres that stay in the cache while every point visits them


cdef struct Factor:
    Distance kind
    double x
    const double* places


cdef inline double distance(Factor factor, Py_ssize_t c) noexcept nogil:
    cdef double gap = fabs(factor.x - factor.places[c])
    gap = gap if gap > 0 else 0.0  # NaN too
    if factor.kind == SQUARED:
        return gap * gap
    return gap if factor.kind == ABSOLUTE else (1.0 if gap > 0 else 0.0)


cdef dispatched add_factor(
    double* terms, Py_ssize_t size, Factor factor, const double* heights, double rate
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(size):
        terms[c] += heights[c] - rate * distance(factor, c)


cdef dispatched exponentiate(double* terms, double* top, double* total) noexcept nogil:
    """Turn a chunk of log terms into terms relative to the new `top`, and add them to `total`."""
    cdef double lanes[LANES]
    cdef double highest = top[0]
    cdef Py_ssize_t c, lane
    for lane in range(LANES):
        lanes[lane] = highest
    for c in range(CHUNK // LANES):
        for lane in range(LANES):
            lanes[lane] = max(lanes[lane], terms[c * LANES + lane])
    for lane in range(LANES):
        highest = max(highest, lanes[lane])
    for c in range(CHUNK):
        terms[c] = exp(terms[c] - highest)
    total[0] = total[0] * exp(top[0] - highest) + chunk_sum(terms)
    top[0] = highest


cdef inline double chunk_sum(const double* terms) noexcept nogil:
    cdef double lanes[LANES]
    cdef double total = 0
    cdef Py_ssize_t c, lane
    for lane in range(LANES):
        lanes[lane] = 0
    for c in range(CHUNK // LANES):
        for lane in range(LANES):
            lanes[lane] += terms[c * LANES + lane]
    for lane in range(LANES):
        total += lanes[lane]
    return total


cdef dispatched add_score(
    const double* terms, Py_ssize_t size, Factor factor, const double* height_slopes, double rate_slope,
    double* score,
) noexcept nogil:
    cdef double products[CHUNK]
    cdef Py_ssize_t c
    for c in range(size):
        products[c] = terms[c] * (height_slopes[c] - rate_slope * distance(factor, c))
    for c in range(size, CHUNK):
        products[c] = 0
    score[0] += chunk_sum(products)


@cython.final
cdef class Kernels:
    """`places` and `heights` have a row for each factor and a column for each centre."""

    cdef const int64_t[::1] kinds
    cdef const double[::1] rates, log_weights
    cdef const double[:, ::1] places, heights
    cdef Py_ssize_t factors, centres

    def __init__(self, kinds, rates, places, heights, log_weights):
        self.kinds, self.rates, self.log_weights = kinds, rates, log_weights
        self.places, self.heights = places, heights
        self.factors, self.centres = places.shape

    cdef inline Factor factor(self, Py_ssize_t j, double x, Py_ssize_t first) noexcept nogil:
        return Factor(<Distance>self.kinds[j], x, &self.places[j, first])

    cdef Py_ssize_t load(self, double* terms, Py_ssize_t first) noexcept nogil:
        """Start a chunk from its log weights, and return its size."""
        cdef Py_ssize_t c, size = min(<Py_ssize_t>CHUNK, self.centres - first)
        cdef const double* log_weights = &self.log_weights[first]
        for c in range(size):
            terms[c] = log_weights[c]
        for c in range(size, CHUNK):
            terms[c] = -INFINITY
        return size

    cdef void add_factors(
        self, double* terms, Py_ssize_t first, Py_ssize_t size, const double* point
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.factors):
            if point[j] == point[j]:
                add_factor(terms, size, self.factor(j, point[j], first), &self.heights[j, first], self.rates[j])

    def log_terms(self, const double[:, ::1] points):
        """The log of every term, shape (points, centres)."""
        result = np.tile(self.log_weights, (points.shape[0], 1))
        cdef double[:, ::1] terms = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(points.shape[0]):
                self.add_factors(&terms[i, 0], 0, self.centres, &points[i, 0])
        return result

    def log_sums(self, const double[:, ::1] points):
        """The log of the sum at each point."""
        cdef double[::1] top = np.full(points.shape[0], -1e300), total = np.zeros(points.shape[0])
        cdef double terms[CHUNK]
        cdef Py_ssize_t chunk, first, size, i
        with nogil:
            for chunk in range((self.centres + CHUNK - 1) // CHUNK):
                first = chunk * CHUNK
                for i in range(points.shape[0]):
                    size = self.load(terms, first)
                    self.add_factors(terms, first, size, &points[i, 0])
                    exponentiate(terms, &top[i], &total[i])
        return np.log(total) + top

    def left_out(
        self, const double[:, ::1] points, const int64_t[::1] own, const double[::1] own_log_weights,
        const double[::1] rate_slopes, const double[:, ::1] height_slopes,
    ):
        """Log sums in which each point's `own` centre has another weight, and their derivatives.

        The slopes are derivatives in a parameter of each factor. So is the result, shape (points, factors).
        """
        cdef double[::1] top = np.full(points.shape[0], -1e300), total = np.zeros(points.shape[0])
        cdef double[:, ::1] scores = np.zeros((points.shape[0], self.factors))
        cdef double terms[CHUNK]
        cdef double shrink
        cdef Py_ssize_t chunk, first, size, i, j
        with nogil:
            for chunk in range((self.centres + CHUNK - 1) // CHUNK):
                first = chunk * CHUNK
                for i in range(points.shape[0]):
                    size = self.load(terms, first)
                    if first <= own[i] < first + size:
                        terms[own[i] - first] = own_log_weights[i]
                    self.add_factors(terms, first, size, &points[i, 0])
                    shrink = top[i]
                    exponentiate(terms, &top[i], &total[i])
                    shrink = exp(shrink - top[i])
                    for j in range(self.factors):
                        if points[i, j] == points[i, j]:
                            scores[i, j] *= shrink
                            add_score(
                                terms, size, self.factor(j, points[i, j], first), &height_slopes[j, first],
                                rate_slopes[j], &scores[i, j],
                            )
        return np.log(total) + top, np.asarray(scores) / np.asarray(total)[:, None]
