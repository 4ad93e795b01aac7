from mixexp.core_cython.model cimport Mixture


cdef void allocate(Mixture* mix) noexcept nogil
cdef void sort_members(Mixture* mix, const int* values, int* out) noexcept nogil
cdef void draw_weights(Mixture* mix) noexcept nogil
cdef int add_or_drop_empty(Mixture* mix) except -1 nogil
