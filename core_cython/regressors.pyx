"""Turns a column's values into regressors of later columns, and imputes those that are missing.

A *value* here is a latent, or a category's number.
"""

from libc.math cimport sqrt

from mixexp.core_cython.likelihood cimport log_cell_prob
from mixexp.core_cython.model cimport CATEGORICAL, is_missing, latent_mean
from mixexp.core_cython.rng cimport accept, uniform
from mixexp.core_cython.special cimport signed_quantile

cdef double FAR = 1e30


cdef void fill_regressors(Mixture* mix) noexcept nogil:
    """Those of a missing value stay zero; only columns that are missing too may depend on them."""
    cdef Py_ssize_t row
    for row in range(mix.rows if mix.columns[mix.d - 1].first_term + mix.columns[mix.d - 1].terms else 0):
        refill_row(mix, row, 0)


cdef void refill_row(Mixture* mix, Py_ssize_t row, int first) noexcept nogil:
    cdef int j
    for j in range(first, mix.d):
        if mix.columns[j].terms and not is_missing(&mix.columns[j], row):
            set_regressors(mix, &mix.columns[j], row, observed_value(&mix.columns[j], row))


cdef inline int step_of(const Column* column, double value) noexcept nogil:
    """The number of cuts below the value."""
    cdef int low = 0, high = column.steps - 1, middle
    while low < high:
        middle = (low + high) // 2
        if column.cuts[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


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


cdef void impute(Mixture* mix) noexcept nogil:
    """A Metropolis step for each missing regressor, given its row's component, with latents integrated out.

    The proposal is the column's own distribution, so the ratio is the likelihood of the later columns.
    """
    cdef Py_ssize_t member
    cdef int j, k
    for j in range(mix.d):
        for k in range(0 if mix.columns[j].imputed == NULL else mix.m):
            for member in range(mix.components[k].first, mix.components[k].stop):
                if mix.columns[j].imputed[mix.member_row[member]]:
                    impute_value(mix, j, &mix.components[k], mix.member_row[member])


cdef void impute_value(Mixture* mix, int j, const Component* component, Py_ssize_t row) noexcept nogil:
    cdef Column* column = &mix.columns[j]
    cdef double before = log_later_columns(mix, j, component, row)
    cdef double value = simulate(mix, column, component, row, uniform(mix.rng))
    cdef double lower = column.lower[row], upper = column.upper[row]
    set_outcome(column, row, value)
    refill_row(mix, row, j)
    if not accept(mix.rng, log_later_columns(mix, j, component, row) - before):
        column.lower[row], column.upper[row] = lower, upper
        refill_row(mix, row, j)
    elif column.layout == CATEGORICAL:
        column.cell[row] = column.table_start + <int> value


cdef double log_later_columns(const Mixture* mix, int first, const Component* component, Py_ssize_t row) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(first + 1, mix.d):
        if mix.columns[j].layout != CATEGORICAL:
            total += log_cell_prob(mix, &mix.columns[j], component.theta, row)
    return total


cdef void set_outcome(Column* column, Py_ssize_t row, double value) noexcept nogil:
    """Record what would have been observed of this value."""
    cdef int step
    column.lower[row] = column.upper[row] = value
    if column.layout == CATEGORICAL:
        return
    if column.steps:
        step = step_of(column, value)
        column.lower[row] = column.cuts[step - 1] if step else -FAR
        column.upper[row] = column.cuts[step] if step < column.steps - 1 else FAR
    elif value <= column.floor:
        column.lower[row], column.upper[row] = -FAR, column.floor
