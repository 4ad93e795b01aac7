"""The reversible map between two components and their merger plus the gaps between them.

Without regressors it keeps a column's mean and variance, as in Richardson and Green (1997): the gaps are the
distance x between the children's means, in units of their pooled standard deviation over √(u (1 - u)), and
the difference of their log ν. Otherwise it keeps the weighted mean of b, log ν or log g, and the gaps are plain
differences. Both directions return the log Jacobian of the split, on the scale of (b, log ν, log g).
"""

from libc.math cimport M_PI, exp, log, sqrt

from mixexp.core_cython.mixture.likelihood cimport log_sum_exp
from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column
from mixexp.core_cython.numerics.rng cimport exponential, normal

cdef double DISTANCE_SCALE = 0.6  # x is this times Student's t with 4 degrees of freedom
cdef double LOG_NU_SD = 0.8
cdef double INFORMATION = 0.3  # how fast the other gaps shrink as the children grow


cdef inline bint keeps_moments(const Column* column) noexcept nogil:
    return column.layout != CATEGORICAL and column.size == 1


cdef double split_parameters(const Mixture* mix, const Split* split) noexcept nogil:
    """The children, from the whole and the gaps."""
    cdef const Column* column
    cdef double u = split.share, ratio, within, reach
    cdef Product jacobian = Product(1, 0)
    cdef int j, i, nu
    for j in range(mix.d):
        column, i, nu = &mix.columns[j], mix.columns[j].start, mix.columns[j].start + mix.columns[j].size
        if keeps_moments(column):
            within, ratio = split.whole[nu] * (1 + split.gaps[i] * split.gaps[i]), exp(split.gaps[nu])
            reach = 1 / sqrt(column.shared * within * u * (1 - u))
            part(split, i, split.gaps[i] * reach)
            split.second[nu] = within * (u * ratio + 1 - u)
            split.first[nu] = split.second[nu] / ratio
            multiply(&jacobian, reach)
            continue
        for i in range(column.start, nu):
            part(split, i, split.gaps[i])
        if column.layout != CATEGORICAL:
            split.first[nu] = split.whole[nu] * exp((u - 1) * split.gaps[nu])
            split.second[nu] = split.whole[nu] * exp(u * split.gaps[nu])
    return log_of(&jacobian)


cdef inline void part(const Split* split, int i, double gap) noexcept nogil:
    split.first[i], split.second[i] = split.whole[i] - (1 - split.share) * gap, split.whole[i] + split.share * gap


cdef double merge_parameters(const Mixture* mix, const Split* split) noexcept nogil:
    """The whole and the gaps, from the children."""
    cdef const Column* column
    cdef double u = split.share, within, reach
    cdef Product jacobian = Product(1, 0)
    cdef int j, i, nu
    for j in range(mix.d):
        column, nu = &mix.columns[j], mix.columns[j].start + mix.columns[j].size
        for i in range(column.start, nu):
            split.gaps[i] = split.second[i] - split.first[i]
            split.whole[i] = split.first[i] + (1 - u) * split.gaps[i]
        if column.layout == CATEGORICAL:
            continue
        split.gaps[nu] = log(split.second[nu] / split.first[nu])
        if not keeps_moments(column):
            split.whole[nu] = split.first[nu] * exp((1 - u) * split.gaps[nu])
            continue
        within, i = 1 / (u / split.first[nu] + (1 - u) / split.second[nu]), column.start
        reach = 1 / sqrt(column.shared * within * u * (1 - u))
        split.gaps[i] /= reach
        split.whole[nu] = within / (1 + split.gaps[i] * split.gaps[i])
        multiply(&jacobian, reach)
    return log_of(&jacobian)


cdef double log_gap_density(const Mixture* mix, const Split* split, bint draw) noexcept nogil:
    """The log density with which a split proposes these gaps, which are first drawn if `draw`.

    It is the same with the children swapped. The more rows they would hold, the less they may differ; since the
    means are kept, a gap changes the likelihood only to second order, and so shrinks like n^(-1/4).
    """
    cdef const Column* column
    cdef Product density = Product(1, 0)
    cdef double information = INFORMATION * sqrt(mix.n * split.weight) * split.share * (1 - split.share)
    cdef double log_sum, shape
    cdef int j, i, nu
    for j in range(mix.d):
        column, nu = &mix.columns[j], mix.columns[j].start + mix.columns[j].size
        if column.layout == CATEGORICAL:
            # The log of a Gamma(s) draw has a variance near 1/s + 1/s², so rare categories may differ most.
            log_sum = log_sum_exp(split.whole + column.start, column.size)
            for i in range(column.start, nu):
                shape = column.shared + information * exp(split.whole[i] - log_sum)
                normal_gap(mix, 0.5 * shape * shape / (1 + shape), draw, &split.gaps[i], &density)
        elif keeps_moments(column):
            student_gap(mix, draw, &split.gaps[column.start], &density)
            normal_gap(mix, 1 / (LOG_NU_SD * LOG_NU_SD), draw, &split.gaps[nu], &density)
        else:
            for i in range(column.size):
                shape = split.whole[nu] * (0.5 * column.precision[i] + column.shared * information)
                normal_gap(mix, shape, draw, &split.gaps[column.start + i], &density)
            normal_gap(mix, 0.5 * column.nu_shape + 5 * information, draw, &split.gaps[nu], &density)
    return log_of(&density)


cdef inline void normal_gap(
    const Mixture* mix, double precision, bint draw, double* gap, Product* density
) noexcept nogil:
    if draw:
        gap[0] = normal(mix.rng) / sqrt(precision)
    multiply(density, sqrt(precision / (2 * M_PI)))
    density.log_part -= 0.5 * precision * gap[0] * gap[0]


cdef inline void student_gap(const Mixture* mix, bint draw, double* gap, Product* density) noexcept nogil:
    cdef double spread
    if draw:
        spread = exponential(mix.rng)
        spread += exponential(mix.rng)
        gap[0] = DISTANCE_SCALE * normal(mix.rng) / sqrt(0.5 * spread)
    spread = 1 + gap[0] * gap[0] / (4 * DISTANCE_SCALE * DISTANCE_SCALE)
    multiply(density, 0.375 / (DISTANCE_SCALE * spread * spread * sqrt(spread)))


cdef struct Product:
    # Many factors for the price of one logarithm.
    double linear_part
    double log_part


cdef inline void multiply(Product* product, double factor) noexcept nogil:
    product.linear_part *= factor
    if not 1e-100 < product.linear_part < 1e100:
        product[0] = Product(1, log_of(product))


cdef inline double log_of(const Product* product) noexcept nogil:
    return product.log_part + log(product.linear_part)
