from cython cimport floating
from libc.math cimport exp, nextafter, sqrt

from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, Component, Mixture, is_missing
from mixexp.core_cython.numerics.special cimport FAR


cdef void fill_regressors(Mixture* mix) noexcept nogil
cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil
cdef double score_of(const Column* column, double value) noexcept nogil
cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil


cdef inline double observed_value(const Column* column, Py_ssize_t row) noexcept nogil:
    """A value within the row's interval."""
    cdef double lower = column.lower[row], upper = column.upper[row]
    if lower <= -FAR:
        return upper
    return nextafter(lower, upper) if upper >= FAR else 0.5 * (lower + upper)


cdef inline void refill_column(Mixture* mix, const Column* column, Py_ssize_t row) noexcept nogil:
    if column.terms and not is_missing(column, row):
        set_regressors(mix, column, row, observed_value(column, row))


cdef inline void write_regressors(
    const Column* column, floating* scores, int count, floating* x, Py_ssize_t stride
) noexcept nogil:
    """Dummies, or the first Hermite polynomials of the scores, which are near orthonormal in the sample.

    `x` has the earlier regressors, laid out as (term, row), and gets the column's own. The scores are overwritten.
    """
    cdef floating* out = x + column.first_term * stride
    cdef floating one = 1, slope, offset, low = column.residual_low, high = column.residual_high
    cdef int i, term
    if column.layout == CATEGORICAL:
        for term in range(column.terms):
            for i in range(count):
                out[term * stride + i] = scores[i] == term
        return
    if column.projection != NULL:
        slope, offset = column.projection[0], column.projection[1]
        for i in range(count):
            scores[i] = slope * scores[i] + offset
        for term in range(column.first_term):
            slope = column.projection[2 + term]
            for i in range(count):
                scores[i] += slope * x[term * stride + i]
        for i in range(count):
            scores[i] = min(max(scores[i], low), high)
    for i in range(count):
        out[i] = scores[i]
    for term in range(1, column.terms):
        slope, offset = 1 / sqrt(term + 1.0), sqrt(<double> term)
        for i in range(count):
            out[stride + i] = slope * (scores[i] * out[i] - offset * (out[i - stride] if term > 1 else one))
        out += stride


cdef inline int category_at(const double* log_g, int size, double log_total, double u) noexcept nogil:
    """At quantile u."""
    cdef int category
    for category in range(size - 1):
        u -= exp(log_g[category] - log_total)
        if u <= 0:
            return category
    return size - 1


cdef inline int step_of(const Column* column, double value) noexcept nogil:
    """The number of cuts below the value. The last knot of an interpolated score does not count."""
    cdef int low = 0, high = column.steps + column.knots - 1, middle
    while low < high:
        middle = (low + high) // 2
        if column.cuts[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
