from mixexp.core_cython.model cimport Column, Mixture


cdef void fill_grams(Mixture* mix) noexcept nogil
cdef void update_by_latents(Mixture* mix, Column* column, const double* stored) noexcept nogil
