"""The reversible map between one component and two.

Both directions return log(|Jacobian| / density of the auxiliary draws) of the *split*, on the scale of
(b, log ν, log g). Swapping the two children leaves that density as it is.
"""

from libc.math cimport M_PI, exp, lgamma, log, sqrt

from mixexp.core_cython.likelihood cimport log_sum_exp
from mixexp.core_cython.model cimport CATEGORICAL, Column
from mixexp.core_cython.rng cimport gamma, normal

cdef double SHIFT_SHAPE = 2.0            # the means part by δ = 2 Beta(2, 2) - 1 standard deviations
cdef double VARIANCE_CONCENTRATION = 10  # the variance's share is Beta(1 + 10 u, 1 + 10 (1 - u))
cdef double LOG_NU_SD = 0.5
cdef double INFORMATION_SHARE = 0.04     # of a child's observations that are taken to pin a parameter down


cdef double split_parameters(const Mixture* mix, Split* split) noexcept nogil:
    """Fills in the two children."""
    return apply_map(mix, split, True)


cdef double merge_parameters(const Mixture* mix, Split* split) noexcept nogil:
    """Fills in the whole."""
    return apply_map(mix, split, False)


cdef inline double apply_map(const Mixture* mix, Split* split, bint splitting) noexcept nogil:
    cdef const Column* column
    cdef double total = 0
    cdef int j, matched = 0
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout == CATEGORICAL:
            total += offset_categories(mix, column, split, splitting)
        elif column.size > 1:
            total += offset_regression(mix, column, split, splitting)
        else:
            total += match_moments(mix, column, split, splitting)
            matched += 1
    cdef double u = split.share
    cdef double betas = log_beta(SHIFT_SHAPE, SHIFT_SHAPE) + (2 * SHIFT_SHAPE - 1) * log(2)
    return total + matched * (betas + log_beta(variance_shape(u), variance_shape(1 - u)))


cdef inline double variance_shape(double share) noexcept nogil:
    return 1 + VARIANCE_CONCENTRATION * share


cdef inline double log_beta(double first, double second) noexcept nogil:
    return lgamma(first) + lgamma(second) - lgamma(first + second)


cdef inline double beta(const Mixture* mix, double first, double second) noexcept nogil:
    cdef double part = gamma(mix.rng, first)
    return part / (part + gamma(mix.rng, second))


cdef inline double match_moments(const Mixture* mix, const Column* column, Split* split, bint splitting) noexcept nogil:
    """Richardson and Green's (1997) map, which keeps the mean and variance. Beta constants are left out."""
    cdef double* whole = split.whole + column.start
    cdef double* first = split.first + column.start
    cdef double* second = split.second + column.start
    cdef double u = split.share, h = column.shared
    cdef double reach  # the gap between the children's means, per unit of δ
    cdef double within, v, shift, gap  # `within` is 1 - δ², and v the first child's share of it
    if splitting:
        shift = 2 * beta(mix, SHIFT_SHAPE, SHIFT_SHAPE) - 1
        v = beta(mix, variance_shape(u), variance_shape(1 - u))
        within, reach = 1 - shift * shift, 1 / sqrt(h * whole[1] * u * (1 - u))
        first[0], second[0] = whole[0] - (1 - u) * shift * reach, whole[0] + u * shift * reach
        first[1], second[1] = whole[1] * u / (v * within), whole[1] * (1 - u) / ((1 - v) * within)
    else:
        gap, within = second[0] - first[0], u / first[1] + (1 - u) / second[1]
        v = u / first[1] / within
        whole[0], whole[1] = first[0] + (1 - u) * gap, 1 / (within + h * u * (1 - u) * gap * gap)
        within, reach = within * whole[1], 1 / sqrt(h * whole[1] * u * (1 - u))
    # The Jacobian is reach / (v (1 - v) within), which raises each power of the Beta densities by one.
    return log(reach) - SHIFT_SHAPE * log(within) - variance_shape(u) * log(v) - variance_shape(1 - u) * log(1 - v)


cdef inline double offset(
    const Mixture* mix, double u, double sd, double whole, double* first, double* second, bint splitting
) noexcept nogil:
    """Part the children by a normal draw and keep their weighted mean. The Jacobian is 1."""
    cdef double gap = sd * normal(mix.rng) if splitting else second[0] - first[0]
    if splitting:
        first[0], second[0] = whole - (1 - u) * gap, whole + u * gap
    return 0.5 * (log(2 * M_PI * sd * sd) + gap * gap / (sd * sd))


cdef inline double informative_size(const Mixture* mix, const Split* split) noexcept nogil:
    return INFORMATION_SHARE * mix.n * split.weight * split.share * (1 - split.share)


cdef inline double offset_regression(
    const Mixture* mix, const Column* column, Split* split, bint splitting
) noexcept nogil:
    """Children's coefficients differ as the prior expects, but by less the more rows they would hold."""
    cdef double* whole = split.whole + column.start
    cdef double* first = split.first + column.start
    cdef double* second = split.second + column.start
    cdef int i, last = column.size
    cdef double u = split.share, total, sd, log_first = 0, log_second = 0
    if not splitting:
        log_first, log_second = log(first[last]), log(second[last])
        whole[last] = exp(u * log_first + (1 - u) * log_second)
        for i in range(last):
            whole[i] = u * first[i] + (1 - u) * second[i]
    total = offset(mix, u, LOG_NU_SD, log(whole[last]), &log_first, &log_second, splitting)
    if splitting:
        first[last], second[last] = exp(log_first), exp(log_second)
    for i in range(last):
        sd = 1 / sqrt(whole[last] * (0.5 * column.precision[i] + column.shared * informative_size(mix, split)))
        total += offset(mix, u, sd, whole[i], &first[i], &second[i], splitting)
    return total


cdef inline double offset_categories(
    const Mixture* mix, const Column* column, Split* split, bint splitting
) noexcept nogil:
    """The log of a Gamma(s) draw has a variance near 1/s + 1/s², so rare categories may differ most."""
    cdef double* whole = split.whole + column.start
    cdef double* first = split.first + column.start
    cdef double* second = split.second + column.start
    cdef double u = split.share, total = 0, shape
    cdef int c
    if not splitting:
        for c in range(column.size):
            whole[c] = u * first[c] + (1 - u) * second[c]
    cdef double log_sum = log_sum_exp(whole, column.size)
    for c in range(column.size):
        shape = column.shared + informative_size(mix, split) * exp(whole[c] - log_sum)
        total += offset(mix, u, sqrt(2 * (1 + shape)) / shape, whole[c], &first[c], &second[c], splitting)
    return total
