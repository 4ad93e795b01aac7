from mixexp.core_cython.model cimport Mixture, Tries


cdef void update_by_counts(Mixture* mix, Tries* tries) noexcept nogil
