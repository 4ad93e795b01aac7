from mixexp.core_cython.model cimport Mixture, Tries


cdef enum:
    SPLIT_MERGE
    BIRTH_DEATH
    RESPLIT


cdef int collapsed_moves(Mixture* mix, const int* counts, Tries* tries) except -1 nogil
