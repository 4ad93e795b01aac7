from mixexp.core_cython.mixture.model cimport Column, Mixture
from mixexp.core_cython.numerics.blocks cimport BLOCK
from mixexp.core_cython.numerics.special cimport LANES

cdef enum:
    SPAN = BLOCK + LANES  # of a block of members, with room for a vector that overhangs it


cdef void draw_residuals(
    Mixture* mix, const Column* column, const double* x, Py_ssize_t start, int count, double* z
) noexcept nogil
cdef void stored_residuals(const Mixture* mix, int j, Py_ssize_t start, int count, double* z) noexcept nogil
cdef void store_latents(Mixture* mix) noexcept nogil
