from mixexp.core_cython.mixture.model cimport Column, Mixture


cdef double log_m_prior(const Mixture* mix, int m) noexcept nogil
cdef double log_weights_prior(const Mixture* mix, int m, double sum_log_weights) noexcept nogil
cdef double log_group_factor(const Mixture* mix, int m, double size) noexcept nogil
cdef double log_component_prior(const Mixture* mix, const double* theta) noexcept nogil
cdef double log_column_prior(const Column* column, const double* theta) noexcept nogil
cdef void draw_component(const Mixture* mix, double* theta) noexcept nogil
cdef void draw_column(const Mixture* mix, const Column* column, double* theta) noexcept nogil
cdef void cache_prior_constants(Mixture* mix) noexcept nogil


cdef inline double distance_from_centre(const Column* column, const double* b, int size) noexcept nogil:
    """Σ_l precision_l (b_l - centre_l)²."""
    cdef double total = 0
    cdef int i
    for i in range(size):
        total += column.precision[i] * (b[i] - column.centre[i]) * (b[i] - column.centre[i])
    return total
