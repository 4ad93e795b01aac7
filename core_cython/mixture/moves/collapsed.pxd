from mixexp.core_cython.mixture.model cimport Component, Mixture, Model, Tries


cdef enum:
    SPLIT_MERGE
    BIRTH_DEATH
    RESPLIT
    COLLAPSED_KINDS


cdef struct CollapsedScratch:
    double* gaps       # of a proposed split
    double* closeness  # cumulative, over the components


cdef prepare_collapsed(Model model, CollapsedScratch* scratch)
cdef int collapsed_moves(Mixture* mix, CollapsedScratch* scratch, const int* counts, Tries* tries) except -1 nogil
cdef double log_gain(
    const Mixture* mix, double scale, const Component* coming, int count, const Component* going,
    const Component* also_going,
) noexcept nogil
