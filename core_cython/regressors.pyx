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
    cdef int j
    for j in range(mix.d):
        for row in range(mix.rows):
            refill_column(mix, &mix.columns[j], row)


cdef inline void refill_column(Mixture* mix, const Column* column, Py_ssize_t row) noexcept nogil:
    if column.terms and not is_missing(column, row):
        set_regressors(mix, column, row, observed_value(column, row))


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
    """Metropolis steps for the missing regressors and `labels` of their rows, with latents integrated out.

    Each value is redrawn alone, and then all together with the component. Without that last step, rows that were
    filled in wrongly would gather in components of their own and stay there.
    """
    cdef Py_ssize_t member, row
    cdef int j
    cdef bint incomplete
    for member in range(mix.members if mix.imputes else 0):
        row, incomplete = mix.pass_rows[member], False
        for j in range(mix.d):
            if is_imputed(&mix.columns[j], row):
                incomplete = True
                redraw(mix, row, j, j + 1, &mix.labels[member], mix.labels[member])
        if incomplete:
            redraw(mix, row, 0, mix.d, &mix.labels[member], draw_component_by_weight(mix))


cdef inline bint is_imputed(const Column* column, Py_ssize_t row) noexcept nogil:
    return column.imputed != NULL and column.imputed[row]


cdef int draw_component_by_weight(const Mixture* mix) noexcept nogil:
    cdef double left = uniform(mix.rng) - mix.components[0].weight
    cdef int k = 0
    while left > 0 and k < mix.m - 1:
        k += 1
        left -= mix.components[k].weight
    return k


cdef void redraw(Mixture* mix, Py_ssize_t row, int first, int stop, int* label, int proposed) noexcept nogil:
    """Propose a component, and from it the imputed values among columns `first` to `stop`.

    They come from the model itself, so the ratio is the likelihood of the row's other values.
    """
    cdef const Component* component = &mix.components[proposed]
    cdef double* old_ends = mix.work
    cdef double before = log_kept_values(mix, row, first, stop, &mix.components[label[0]])
    cdef Column* column
    cdef int j
    for j in range(first, mix.d):
        column = &mix.columns[j]
        if j < stop and is_imputed(column, row):
            old_ends[2 * j], old_ends[2 * j + 1] = column.lower[row], column.upper[row]
            set_outcome(column, row, simulate(mix, column, component, row, uniform(mix.rng)))
        refill_column(mix, column, row)
    if accept(mix.rng, log_kept_values(mix, row, first, stop, component) - before):
        label[0] = proposed
        return
    for j in range(first, mix.d):
        column = &mix.columns[j]
        if j < stop and is_imputed(column, row):
            set_ends(column, row, old_ends[2 * j], old_ends[2 * j + 1])
        refill_column(mix, column, row)


cdef double log_kept_values(
    const Mixture* mix, Py_ssize_t row, int first, int stop, const Component* component
) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(first, mix.d):
        if not (j < stop and is_imputed(&mix.columns[j], row)):
            total += log_cell_prob(mix, &mix.columns[j], component, row)
    return total


cdef void set_outcome(Column* column, Py_ssize_t row, double value) noexcept nogil:
    """Record what would have been observed of this value."""
    cdef int step, last = column.steps - 1
    if column.layout != CATEGORICAL and column.steps:
        step = step_of(column, value)
        set_ends(column, row, column.cuts[step - 1] if step else -FAR, column.cuts[step] if step < last else FAR)
    elif value <= column.floor:
        set_ends(column, row, -FAR, column.floor)
    else:
        set_ends(column, row, value, value)


cdef inline void set_ends(Column* column, Py_ssize_t row, double lower, double upper) noexcept nogil:
    column.lower[row], column.upper[row] = lower, upper
    if column.layout == CATEGORICAL:
        column.cell[row] = column.table_start + <int> lower
