"""The likelihood of a squared orthogonal series (Norets and Petterson):

    c_k(x) = Σ_l a_kl p_l(x),    g = Σ_k c_k(x) p_k(y),    Z = Σ_k c_k(x)²,    f(y | x) = g² / Z.

A term is a pair (k, l), l being its `x_function`. Terms are sorted by k, and the first is the constant, whose
coefficient is fixed. Rows come in blocks, the last one padded with rows of count zero.

On large samples a pass is bound by memory. So the bases are stored in single precision, and c only when it is needed.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from mixexp.core_cython.numerics.special cimport LANES, dispatched, log

import numpy as np

from mixexp.core_cython.numerics.memory import aligned_zeros

BLOCK_ROWS = BLOCK


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef inline void widen(const float* stored, double* out) noexcept nogil:
    """Each function is a stream of its own, and there are more than the processor can foresee."""
    cdef int i
    for i in range(BLOCK // 16):
        prefetch(stored + BLOCK + 16 * i)
    for i in range(BLOCK):
        out[i] = stored[i]


cdef dispatched evaluate_block(Series series, Py_ssize_t block, bint keep_c) noexcept nogil:
    """Degrees k without a term are skipped: their c is zero already."""
    cdef double c[BLOCK]
    cdef double* g = &series.g[block * BLOCK]
    cdef double* z = &series.z[block * BLOCK]
    cdef const double* basis
    cdef double* kept
    cdef double a
    cdef int i, k, term, place = 0
    for k in range(series.function_count):
        term = series.functions[k]
        widen(&series.x_basis[term, block * BLOCK], &series.block_x[term, 0])
    while place < series.active_count:
        term = series.active[place]
        k, a, basis = series.k[term], series.a[term], &series.block_x[series.x_function[term], 0]
        for i in range(BLOCK):
            c[i] = a * basis[i]
        place += 1
        while place < series.active_count and series.k[series.active[place]] == k:
            term = series.active[place]
            a, basis = series.a[term], &series.block_x[series.x_function[term], 0]
            for i in range(BLOCK):
                c[i] += a * basis[i]
            place += 1
        widen(&series.y_basis[k, block * BLOCK], &series.block_y[k, 0])
        basis, kept = &series.block_y[k, 0], &series.block_c[k, 0]
        for i in range(BLOCK):
            kept[i] = c[i]
            g[i] = c[i] * basis[i] + (g[i] if k else 0)
            z[i] = c[i] * c[i] + (z[i] if k else 0)
        if keep_c:
            memcpy(&series.c[k, block * BLOCK], c, sizeof(c))


cdef dispatched add_gradient(Series series, Py_ssize_t block) noexcept nogil:
    """Add a block's share of 2 Σ_i p_l (p_k / g - c_k / Z) to the partial sums of the active terms."""
    cdef double over_g[BLOCK]
    cdef double over_z[BLOCK]
    cdef double residual[BLOCK]
    cdef double lanes[LANES]
    cdef const double* g = &series.g[block * BLOCK]
    cdef const double* z = &series.z[block * BLOCK]
    cdef const double* counts = &series.counts[block * BLOCK]
    cdef const double* basis
    cdef const double* c
    cdef double* sums
    cdef double both
    cdef int i, lane, place, term, k = -1
    for i in range(BLOCK):
        both = 2 * counts[i] / (g[i] * z[i])
        over_g[i], over_z[i] = both * z[i], both * g[i]
    for place in range(series.active_count):
        term = series.active[place]
        if series.k[term] != k:
            k = series.k[term]
            basis, c = &series.block_y[k, 0], &series.block_c[k, 0]
            for i in range(BLOCK):
                residual[i] = basis[i] * over_g[i] - c[i] * over_z[i]
        basis, sums = &series.block_x[series.x_function[term], 0], &series.partial_sums[place, 0]
        for lane in range(LANES):
            lanes[lane] = sums[lane]
        for i in range(BLOCK // LANES):
            for lane in range(LANES):
                lanes[lane] += residual[i * LANES + lane] * basis[i * LANES + lane]
        for lane in range(LANES):
            sums[lane] = lanes[lane]


cdef dispatched add_log_densities(Series series, double* result) noexcept nogil:
    cdef double sums[BLOCK]
    cdef const double* g = &series.g[0]
    cdef const double* z = &series.z[0]
    cdef const double* counts = &series.counts[0]
    cdef double lowest = 0 if series.positive else -INFINITY
    cdef Py_ssize_t block, i, row
    for i in range(BLOCK):
        sums[i] = 0
    for block in range(series.blocks):
        for i in range(BLOCK):
            row = block * BLOCK + i
            sums[i] += counts[row] * log(g[row] * g[row] / z[row]) - (0 if g[row] > lowest else INFINITY)
    result[0] += total(sums, BLOCK)


cdef dispatched shift_block(Series series, Py_ssize_t block, int term, double change) noexcept nogil:
    cdef const float* p_k = &series.y_basis[series.k[term], block * BLOCK]
    cdef const float* p_l = &series.x_basis[series.x_function[term], block * BLOCK]
    cdef double* c = &series.c[series.k[term], block * BLOCK]
    cdef double* g = &series.g[block * BLOCK]
    cdef double* z = &series.z[block * BLOCK]
    cdef double steps[BLOCK]
    cdef int i
    for i in range(BLOCK):
        steps[i] = change * p_l[i]
    for i in range(BLOCK):
        g[i] += steps[i] * p_k[i]
        z[i] += steps[i] * (2 * c[i] + steps[i])
        c[i] += steps[i]


cdef class Series:
    """The coefficients `a`, zero where a term is not `included`, and c, g and Z at every row.

    If it must be `positive`, the likelihood is zero unless g is above zero at every row.
    """

    def __init__(self, y_basis, x_basis, counts, k, x_function, bint positive):
        self.y_basis, self.x_basis, self.counts = y_basis, x_basis, counts
        self.k, self.x_function, self.positive = k, x_function, positive
        self.blocks, self.size = len(counts) // BLOCK, len(k)
        self.a = np.zeros(self.size)
        self.included = np.zeros(self.size, dtype=np.uint8)
        self.active = np.zeros(self.size, dtype=np.intc)
        self.c = aligned_zeros(y_basis.shape)
        self.block_c, self.block_y = aligned_zeros((2, len(y_basis), BLOCK))
        self.block_x = aligned_zeros((len(x_basis), BLOCK))
        self.functions = np.zeros(len(x_basis), dtype=np.intc)
        self.g, self.z = aligned_zeros((2, len(counts)))
        self.partial_sums = aligned_zeros((self.size, LANES))

    def move_to(self, a, included):
        """Take these coefficients. Returns the log likelihood and its gradient in the included terms."""
        np.asarray(self.a)[:], np.asarray(self.included)[:] = a, included
        self.c[:] = 0
        self.list_active()
        cdef double[::1] gradient = np.zeros(self.active_count)
        with nogil:
            self.evaluate(&gradient[0], True)
        return self.log_likelihood(), np.asarray(gradient)

    def values(self):
        """c, with axes (k, row), and Z."""
        return np.asarray(self.c), np.asarray(self.z)

    cdef void list_active(self) noexcept nogil:
        cdef int term, function
        self.active_count = self.function_count = 0
        self.functions[:] = 0
        for term in range(self.size):
            if self.included[term]:
                self.active[self.active_count] = term
                self.active_count += 1
                self.functions[self.x_function[term]] = 1
        for function in range(self.functions.shape[0]):
            if self.functions[function]:
                self.functions[self.function_count] = function
                self.function_count += 1

    cdef void evaluate(self, double* gradient, bint keep_c) noexcept nogil:
        """Work out g and Z afresh, c if it is to be kept, and unless it is NULL the gradient in the active terms."""
        cdef Py_ssize_t block
        cdef int place
        cdef double* sums = &self.partial_sums[0, 0]
        for place in range(self.active_count * LANES):
            sums[place] = 0
        for block in range(self.blocks):
            evaluate_block(self, block, keep_c)
            if gradient:
                add_gradient(self, block)
        if gradient:
            for place in range(self.active_count):
                gradient[place] = total(sums + place * LANES, LANES)

    cdef double log_likelihood(self) noexcept nogil:
        cdef double result = 0
        add_log_densities(self, &result)
        return result

    cdef void set_coefficient(self, int term, double value) noexcept nogil:
        """Change one coefficient, at a cost that does not grow with the number of terms."""
        cdef Py_ssize_t block
        for block in range(self.blocks):
            shift_block(self, block, term, value - self.a[term])
        self.a[term] = value
