"""Cholesky solves for matrices so small that a call into LAPACK would cost more than the work.

Matrices are row-major, and only their lower triangles are read or written. With vectors for entries, each lane is a
matrix of its own.
"""

from libc.math cimport log, sqrt

from mixexp.core_cython.numerics.special cimport take_roots, vector

ctypedef fused entry:
    double
    vector


cdef inline bint cholesky(entry* matrix, int size) noexcept nogil:
    """Replace the matrix by L, where L L' is the matrix. If there is none, L ends in NaN or zero.

    Returns whether there is one, in the first lane.
    """
    cdef int row, column, i
    cdef entry value
    for column in range(size):
        for row in range(column, size):
            value = matrix[row * size + column]
            for i in range(column):
                value -= matrix[row * size + i] * matrix[column * size + i]
            if row > column:
                value /= matrix[column * size + column]
            elif entry is double:
                value = sqrt(value)
            else:
                take_roots(&value)
            matrix[row * size + column] = value
    return size == 0 or (<double*> &value)[0] > 0


cdef inline void solve_lower(const entry* factor, int size, entry* values) noexcept nogil:
    """values ← L⁻¹ values."""
    cdef int row, i
    cdef entry value
    for row in range(size):
        value = values[row]
        for i in range(row):
            value -= factor[row * size + i] * values[i]
        values[row] = value / factor[row * size + row]


cdef inline void solve_upper(const entry* factor, int size, entry* values) noexcept nogil:
    """values ← L'⁻¹ values."""
    cdef int row, i
    cdef entry value
    for row in range(size - 1, -1, -1):
        value = values[row] / factor[row * size + row]
        values[row] = value
        for i in range(row):
            values[i] -= factor[row * size + i] * value


cdef inline double log_normal_kernel(
    const double* factor, int size, const double* mean, double variance, const double* point
) noexcept nogil:
    """The log density of N(mean, variance (L L')⁻¹), less its factor (2π variance)^(-size/2)."""
    cdef int column, row
    cdef double total = 0, whitened
    for column in range(size):
        whitened = 0
        for row in range(column, size):
            whitened += factor[row * size + column] * (point[row] - mean[row])
        total += log(factor[column * size + column]) - 0.5 * whitened * whitened / variance
    return total
