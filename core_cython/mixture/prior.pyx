"""The prior: its densities and draws from it."""

from libc.math cimport M_PI, exp, lgamma, log, pow, sqrt

from mixexp.core_cython.mixture.model cimport CATEGORICAL
from mixexp.core_cython.numerics.rng cimport gamma, log_gamma_draw, normal


cdef double log_m_prior(const Mixture* mix, int m) noexcept nogil:
    """Up to a constant. For τ1 = 0 the power is 1 at m = 1 too."""
    return -mix.gamma * m * (pow(log(m), mix.tau1) if mix.tau1 else 1.0)


cdef double log_weights_prior(const Mixture* mix, int m, double sum_log_weights) noexcept nogil:
    """Π(m) times the Dirichlet(a/m) density, less Γ(a)."""
    return log_m_prior(mix, m) + (mix.a / m - 1) * sum_log_weights - m * lgamma(mix.a / m)


cdef double log_group_factor(const Mixture* mix, int m, double size) noexcept nogil:
    """Γ(a/m + size) / Γ(a/m): one group's factor in the probability of a partition given m."""
    return lgamma(mix.a / m + size) - lgamma(mix.a / m)


cdef void cache_prior_constants(Mixture* mix) noexcept nogil:
    """Must follow any change of the shared parameters and precede `log_component_prior`."""
    cdef Column* column
    cdef int j, i
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout == CATEGORICAL:
            column.log_constant = -column.size * lgamma(column.shared)
            continue
        column.log_constant = column.nu_shape * log(column.nu_rate) - lgamma(column.nu_shape)
        for i in range(column.size):
            column.log_constant += 0.5 * log(column.precision[i] / (2 * M_PI))


cdef double log_column_prior(const Column* column, const double* theta) noexcept nogil:
    """The density of (b, log ν), or of log g."""
    cdef const double* own = theta + column.start
    cdef double total = column.log_constant, nu
    cdef int c
    if column.layout == CATEGORICAL:
        for c in range(column.size):
            total += column.shared * own[c] - exp(own[c])
        return total
    nu = own[column.size]
    total += (column.nu_shape + 0.5 * column.size) * log(nu)
    return total - nu * (column.nu_rate + 0.5 * distance_from_centre(column, own, column.size))


cdef double log_component_prior(const Mixture* mix, const double* theta) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(mix.d):
        total += log_column_prior(&mix.columns[j], theta)
    return total


cdef void draw_column(const Mixture* mix, const Column* column, double* theta) noexcept nogil:
    cdef double* own = theta + column.start
    cdef int i
    if column.layout == CATEGORICAL:
        for i in range(column.size):
            own[i] = log_gamma_draw(mix.rng, column.shared)
        return
    own[column.size] = gamma(mix.rng, column.nu_shape) / column.nu_rate
    for i in range(column.size):
        own[i] = column.centre[i] + normal(mix.rng) / sqrt(own[column.size] * column.precision[i])


cdef void draw_component(const Mixture* mix, double* theta) noexcept nogil:
    cdef int j
    for j in range(mix.d):
        draw_column(mix, &mix.columns[j], theta)
