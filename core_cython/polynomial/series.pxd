from libc.stdint cimport int64_t


cdef enum:
    BLOCK = 64  # rows handled at a time


cdef class Series:
    cdef Py_ssize_t blocks
    cdef int size
    cdef bint positive
    cdef const float[:, ::1] y_basis, x_basis  # (function, row)
    cdef const double[::1] counts
    cdef const int64_t[::1] k, x_function
    cdef readonly double[::1] a
    cdef readonly unsigned char[::1] included
    cdef int[::1] active, functions  # the included terms, and their functions of x
    cdef int active_count, function_count
    cdef double[:, ::1] c
    cdef double[:, ::1] block_c, block_y, block_x  # of the rows in hand
    cdef double[::1] g, z
    cdef double[:, ::1] partial_sums

    cdef void list_active(self) noexcept nogil
    cdef void evaluate(self, double* gradient, bint keep_c) noexcept nogil
    cdef double log_likelihood(self) noexcept nogil
    cdef void set_coefficient(self, int term, double value) noexcept nogil


cdef inline double total(const double* sums, int count) noexcept nogil:
    """Sums over rows keep one accumulator for each place in a block, and are added up here at the end."""
    cdef double result = 0
    cdef int i
    for i in range(count):
        result += sums[i]
    return result
