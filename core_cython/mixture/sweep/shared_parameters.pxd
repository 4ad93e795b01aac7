from mixexp.core_cython.mixture.model cimport Column, Mixture


cdef void rescale_h(Mixture* mix, Column* column) noexcept nogil
cdef void update_pooling(Mixture* mix, Column* column) noexcept nogil
cdef void update_categories(Mixture* mix, Column* column) noexcept nogil
