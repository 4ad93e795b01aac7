"""Turns a column's values into regressors of later columns.

A *value* here is a latent, or a category's number.
"""

from libc.math cimport sqrt

from mixexp.core_cython.mixture.model cimport CATEGORICAL, latent_mean
from mixexp.core_cython.numerics.special cimport signed_quantile


cdef void fill_regressors(Mixture* mix) noexcept nogil:
    """Those of a missing value stay zero; only columns that are missing too may depend on them."""
    cdef Py_ssize_t row
    cdef int j
    for j in range(mix.d):
        for row in range(mix.rows):
            refill_column(mix, &mix.columns[j], row)


cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil:
    """Dummies, or the first Hermite polynomials of the score, which are near orthonormal in the sample."""
    cdef double* out = mix.regressors + column.first_term * mix.stride + row
    cdef double score, current, previous = 1
    cdef int term
    if column.layout == CATEGORICAL:
        for term in range(column.terms):
            out[term * mix.stride] = column.scores[<int> value] == term
        return
    if column.steps:
        score = column.scores[step_of(column, value)]
    elif column.knots:
        score = interpolated_score(column, value)
    else:
        score = min(max(value, column.clip_low), column.clip_high)
    if column.projection != NULL:
        score = column.projection[0] * score + column.projection[1]
        for term in range(column.first_term):
            score += column.projection[2 + term] * mix.regressors[term * mix.stride + row]
        score = min(max(score, column.residual_low), column.residual_high)
    current = score
    for term in range(column.terms):
        out[term * mix.stride] = current
        previous, current = current, (score * current - sqrt(term + 1.0) * previous) / sqrt(term + 2.0)


cdef inline double interpolated_score(const Column* column, double value) noexcept nogil:
    cdef int right = max(step_of(column, value), 1), left = right - 1
    cdef double share = (value - column.cuts[left]) / (column.cuts[right] - column.cuts[left])
    return column.scores[left] + min(max(share, 0.0), 1.0) * (column.scores[right] - column.scores[left])


cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil:
    """The value at quantile u of a column, given the row's regressors. A category needs a fresh table."""
    cdef const double* b = component.theta + column.start
    cdef int category = 0
    if column.layout != CATEGORICAL:
        return latent_mean(mix, column, b, row) + signed_quantile(u) / sqrt(column.shared * b[column.size])
    while category < column.size - 1:
        u -= component.prob[column.table_start + category]
        if u <= 0:
            break
        category += 1
    return category
