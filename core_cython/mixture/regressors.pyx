"""Turns a column's values into regressors of later columns.

A *value* here is a latent, or a category's number.
"""

from libc.math cimport sqrt

from mixexp.core_cython.mixture.model cimport latent_mean
from mixexp.core_cython.numerics.special cimport signed_quantile


cdef void fill_regressors(Mixture* mix) noexcept nogil:
    """Those of a missing value stay zero; only columns that are missing too may depend on them."""
    cdef Py_ssize_t row
    cdef int j
    for j in range(mix.d):
        for row in range(mix.rows):
            refill_column(mix, &mix.columns[j], row)


cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil:
    cdef double score = score_of(column, value)
    write_regressors(column, &score, 1, mix.regressors + row, mix.stride)


cdef double score_of(const Column* column, double value) noexcept nogil:
    """A category's is the number of its dummy."""
    if column.layout == CATEGORICAL:
        return column.scores[<int> value]
    if column.steps:
        return column.scores[step_of(column, value)]
    if column.knots:
        return interpolated_score(column, value)
    return min(max(value, column.clip_low), column.clip_high)


cdef inline double interpolated_score(const Column* column, double value) noexcept nogil:
    cdef int right = max(step_of(column, value), 1), left = right - 1
    cdef double share = (value - column.cuts[left]) / (column.cuts[right] - column.cuts[left])
    return column.scores[left] + min(max(share, 0.0), 1.0) * (column.scores[right] - column.scores[left])


cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil:
    """The value at quantile u of a column, given the row's regressors. A category needs a fresh table."""
    cdef const double* b = component.theta + column.start
    if column.layout == CATEGORICAL:
        return category_at(component.log_prob + column.table_start, column.size, 0, u)
    return latent_mean(mix, column, b, row) + signed_quantile(u) / sqrt(column.shared * b[column.size])
