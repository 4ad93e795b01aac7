from libc.math cimport fabsf
from numpy.random cimport bitgen_t


cdef void signed_tails(const double* z, int count, double* tail) noexcept nogil
cdef void tail_differences(
    const double* low, const double* high, const double* low_tail, const double* high_tail, int count, double* prob
) noexcept nogil
cdef void interval_probs(
    const double* low, const double* high, int count, double* low_tail, double* prob
) noexcept nogil
cdef void take_logs(
    const double* low, const double* high, const double* prob, int count, double* log_prob
) noexcept nogil
cdef void fill_uniforms(bitgen_t* rng, int count, double* out) noexcept nogil
cdef bint signed_quantiles(const double* v, int count, double* z) noexcept nogil
cdef double far_truncated(bitgen_t* rng, double low, double high) noexcept nogil


cdef inline bint is_far(float v) noexcept nogil:
    """Whether a signed tail is beyond the range of `signed_quantile`."""
    return fabsf(v) < <float> 1e-30
