from mixexp.core_cython.model cimport Mixture


cdef struct Split:
    # One component and the two that it splits into. `share` of its weight goes to the first.
    double weight
    double share
    double* whole
    double* first
    double* second


cdef double split_parameters(const Mixture* mix, Split* split) noexcept nogil
cdef double merge_parameters(const Mixture* mix, Split* split) noexcept nogil
