from mixexp.core_cython.model cimport Mixture


cdef void allocate(Mixture* mix) noexcept nogil
cdef void count_members(Mixture* mix) noexcept nogil
cdef void draw_weights(Mixture* mix) noexcept nogil
cdef int add_or_drop_empty(Mixture* mix) except -1 nogil
