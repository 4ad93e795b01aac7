from mixexp.core_cython.mixture.model cimport Column, Mixture


cdef void draw_residuals(Mixture* mix, const Column* column, Py_ssize_t start, int count, double* z) noexcept nogil
cdef void store_latents(Mixture* mix) noexcept nogil
