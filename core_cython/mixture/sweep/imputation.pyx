"""Metropolis steps for the missing values that later columns need as regressors."""

from mixexp.core_cython.mixture.likelihood cimport log_cell_prob
from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, Component
from mixexp.core_cython.mixture.regressors cimport refill_column, simulate, step_of
from mixexp.core_cython.numerics.rng cimport accept, uniform
from mixexp.core_cython.numerics.special cimport FAR


cdef prepare_imputation(Model model, ImputationScratch* scratch):
    scratch.old_ends = model.doubles(2 * model.mix.d)


cdef void impute(Mixture* mix, const ImputationScratch* scratch) noexcept nogil:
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
                redraw(mix, scratch.old_ends, row, j, j + 1, &mix.labels[member], mix.labels[member])
        if incomplete:
            redraw(mix, scratch.old_ends, row, 0, mix.d, &mix.labels[member], draw_component_by_weight(mix))


cdef inline bint is_imputed(const Column* column, Py_ssize_t row) noexcept nogil:
    return column.imputed != NULL and column.imputed[row]


cdef int draw_component_by_weight(const Mixture* mix) noexcept nogil:
    cdef double left = uniform(mix.rng) - mix.components[0].weight
    cdef int k = 0
    while left > 0 and k < mix.m - 1:
        k += 1
        left -= mix.components[k].weight
    return k


cdef void redraw(
    Mixture* mix, double* old_ends, Py_ssize_t row, int first, int stop, int* label, int proposed
) noexcept nogil:
    """Propose a component, and from it the imputed values among columns `first` to `stop`.

    They come from the model itself, so the ratio is the likelihood of the row's other values.
    """
    cdef const Component* component = &mix.components[proposed]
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
