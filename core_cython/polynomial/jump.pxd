from numpy.random cimport bitgen_t

from mixexp.core_cython.polynomial.series cimport Series


cdef bint toggle(Series series, int term, double sd, double log_odds, double* work, bitgen_t* rng) noexcept nogil
