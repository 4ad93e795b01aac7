from mixexp.core_cython.mixture.model cimport Mixture, Tries


cdef int move_gates(Mixture* mix, int steps, Tries* tries) except -1 nogil
