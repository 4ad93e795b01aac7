"""Cholesky solves for matrices so small that a call into LAPACK would cost more than the work.

Matrices are row-major, and only their lower triangles are read or written.
"""

from libc.math cimport log, sqrt


cdef inline bint cholesky(double* matrix, int size) noexcept nogil:
    """Replace the matrix by L, where L L' is the matrix. False if it is not positive definite."""
    cdef int row, column, i
    cdef double value
    for row in range(size):
        for column in range(row + 1):
            value = matrix[row * size + column]
            for i in range(column):
                value -= matrix[row * size + i] * matrix[column * size + i]
            if column < row:
                matrix[row * size + column] = value / matrix[column * size + column]
            elif value > 0:
                matrix[row * size + row] = sqrt(value)
            else:
                return False
    return True


cdef inline void solve_lower(const double* factor, int size, double* vector) noexcept nogil:
    """vector ← L⁻¹ vector."""
    cdef int row, i
    for row in range(size):
        for i in range(row):
            vector[row] -= factor[row * size + i] * vector[i]
        vector[row] /= factor[row * size + row]


cdef inline void solve_upper(const double* factor, int size, double* vector) noexcept nogil:
    """vector ← L'⁻¹ vector."""
    cdef int row, i
    for row in range(size - 1, -1, -1):
        vector[row] /= factor[row * size + row]
        for i in range(row):
            vector[i] -= factor[row * size + i] * vector[row]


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
