from mixexp.core_cython.mixture.model cimport Mixture


cdef struct Split:
    # One component and the two that it splits into. `share` of its weight goes to the first.
    double weight
    double share
    double* whole
    double* first
    double* second
    double* gaps  # how the children differ, laid out like a component


cdef double split_parameters(const Mixture* mix, const Split* split) noexcept nogil
cdef double merge_parameters(const Mixture* mix, const Split* split) noexcept nogil
cdef double log_gap_density(const Mixture* mix, const Split* split, bint draw) noexcept nogil
