"""Updates of what components share: h, the pooled prior of their coefficients, and a categorical column's κ."""

from libc.math cimport exp, lgamma, log, sqrt
from libc.string cimport memset

from mixexp.core_cython.mixture.likelihood cimport log_sum_exp
from mixexp.core_cython.mixture.prior cimport distance_from_centre
from mixexp.core_cython.numerics.rng cimport accept, gamma, log_gamma_draw, normal

# The overall scale s of pooled slopes has the prior exp(-LEAST_SCALE / s - s) / s.
cdef double LEAST_SCALE = 1e-5


cdef void rescale_h(Mixture* mix, Column* column) noexcept nogil:
    """A Metropolis step h → r h, ν → ν / r, which leaves the likelihood as it is."""
    cdef double power = mix.m * (column.nu_shape + 0.5 * column.size), penalty = 0
    cdef double* b
    cdef int k
    for k in range(mix.m):
        b = mix.components[k].theta + column.start
        penalty += b[column.size] * (column.nu_rate + 0.5 * distance_from_centre(column, b, column.size))
    cdef double log_r = 2.4 * normal(mix.rng) / sqrt(power + 0.25 * column.shared_shape)
    cdef double r = exp(log_r)
    cdef double log_ratio = (0.5 * column.shared_shape - power) * log_r - penalty * (1 / r - 1)
    if accept(mix.rng, log_ratio - column.shared_rate * sqrt(column.shared) * (sqrt(r) - 1)):
        column.shared *= r
        for k in range(mix.m):
            mix.components[k].theta[column.start + column.size] /= r


cdef void update_pooling(Mixture* mix, Column* column) noexcept nogil:
    """Gibbs draws of each coefficient's centre and precision, given the components; then the overall scale."""
    cdef double total, weighted, precision, squares, scale, centres = LEAST_SCALE, precisions = 1
    cdef const double* b
    cdef int i, k
    for i in range(column.size):
        total = weighted = squares = 0
        scale = column.slope_scale if i else 1.0
        for k in range(mix.m):
            b = mix.components[k].theta + column.start
            total += b[column.size]
            weighted += b[column.size] * b[i]
        precision = column.centre_precision[i] / scale + column.precision[i] * total
        weighted = column.centre_precision[i] / scale * column.centre_mean[i] + column.precision[i] * weighted
        column.centre[i] = weighted / precision + normal(mix.rng) / sqrt(precision)
        for k in range(mix.m):
            b = mix.components[k].theta + column.start
            squares += b[column.size] * (b[i] - column.centre[i]) * (b[i] - column.centre[i])
        column.precision[i] = gamma(mix.rng, column.precision_shape + 0.5 * mix.m)
        column.precision[i] /= scale * column.precision_rate[i] + 0.5 * squares
        if i:
            squares = (column.centre[i] - column.centre_mean[i]) * (column.centre[i] - column.centre_mean[i])
            centres += 0.5 * column.centre_precision[i] * squares
            precisions += column.precision_rate[i] * column.precision[i]
    update_scale(mix, column, centres, precisions)


cdef void update_scale(Mixture* mix, Column* column, double centres, double precisions) noexcept nogil:
    """Metropolis steps on the log of s, whose density is s^power exp(-centres / s - precisions s)."""
    cdef double* scale = &column.slope_scale
    cdef double power = (column.size - 1) * (column.precision_shape - 0.5), log_r, log_ratio, proposed
    for _ in range(3):
        log_r = 2 * normal(mix.rng) / sqrt(column.size * (column.precision_shape + 0.5))
        proposed = scale[0] * exp(log_r)
        log_ratio = power * log_r - centres * (1 / proposed - 1 / scale[0]) - precisions * (proposed - scale[0])
        if accept(mix.rng, log_ratio):
            scale[0] = proposed


cdef void update_categories(Mixture* mix, Column* column) noexcept nogil:
    """κ with the probabilities integrated out, then each component's g given κ."""
    cdef int k, c, size = column.size
    cdef double log_sum
    cdef double* counts
    # A table's probabilities are spent once rows are allocated, so their place holds the counts.
    count_categories(mix, column)
    cdef double proposed = column.shared * exp(2 * normal(mix.rng) / sqrt(1 + 0.25 * mix.m * size))
    if accept(mix.rng, log_concentration(mix, column, proposed) - log_concentration(mix, column, column.shared)):
        column.shared = proposed
    for k in range(mix.m):
        counts = mix.components[k].prob + column.table_start
        for c in range(size):
            counts[c] = log_gamma_draw(mix.rng, column.shared + counts[c])
        # Σ g is independent of the probabilities, and keeps its prior.
        log_sum = log_sum_exp(counts, size) - log_gamma_draw(mix.rng, size * column.shared)
        for c in range(size):
            mix.components[k].theta[column.start + c] = counts[c] - log_sum


cdef void count_categories(Mixture* mix, const Column* column) noexcept nogil:
    cdef Py_ssize_t i
    cdef int k
    for k in range(mix.m):
        memset(mix.components[k].prob + column.table_start, 0, column.table_size * sizeof(double))
        if mix.on_counts:
            for i in range(mix.rows):
                mix.components[k].prob[column.cell[i]] += mix.components[k].tally[i]
        else:
            for i in range(mix.components[k].first, mix.components[k].stop):
                mix.components[k].prob[column.cell[mix.member_row[i]]] += 1


cdef double log_concentration(const Mixture* mix, const Column* column, double kappa) noexcept nogil:
    """The density of log κ given the counts."""
    cdef double value = column.shared_shape * log(kappa) - column.shared_rate * kappa, seen
    cdef double one = lgamma(kappa), every = lgamma(column.size * kappa)
    cdef const double* counts
    cdef int k, c
    for k in range(mix.m):
        counts, seen = mix.components[k].prob + column.table_start, 0
        for c in range(column.size):
            if counts[c] > 0:
                value += lgamma(kappa + counts[c]) - one
                seen += counts[c]
        value += every - lgamma(column.size * kappa + seen)
    return value
