from mixexp.core_cython.model cimport Mixture, Tries


cdef int collapsed_moves(Mixture* mix, int split_merges, int birth_deaths, Tries* splits, Tries* births) except -1 nogil
