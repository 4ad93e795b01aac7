from mixexp.core_cython.model cimport Mixture, Tries


cdef int jain_neal(Mixture* mix, Tries* tries) except -1 nogil
