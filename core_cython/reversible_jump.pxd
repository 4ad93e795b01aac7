from mixexp.core_cython.model cimport Mixture, Tries


cdef int reversible_jump(Mixture* mix, Tries* tries) except -1 nogil
