"""Each component's likelihood of each distinct row, with the latents integrated out.

Tabled columns' probabilities are multiplied as long as that is safe. With other columns, or once a row nears
underflow, their logs are added instead, and each row is scaled by its own `shift`.
"""

from cython cimport floating
from libc cimport math
from libc.math cimport INFINITY, sqrt

from mixexp.core_cython.mixture.model cimport BY_ROW, CATEGORICAL, TABLED, latent_mean, latent_means
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.log_intervals cimport log_intervals, log_upper_tails
from mixexp.core_cython.numerics.normal cimport signed_tails, tail_differences, take_logs
from mixexp.core_cython.numerics.special cimport FAR, LANES, LOG_ROOT_TWO_PI, dispatched, exp

cdef double SMALLEST_SAFE_TOTAL = 1e-150

cdef enum:
    TILE = 128  # rows whose regressors stay in the first-level cache while every component reads them


cdef prepare_likelihoods(Model model):
    cdef Mixture* mix = &model.mix
    mix.edge_scores = model.doubles(tables_at_a_time(mix) * (mix.edge_count + LANES) + 1)


cdef inline int tables_at_a_time(const Mixture* mix) noexcept nogil:
    return max(1, 2 * BLOCK // (mix.edge_count + LANES))


cdef void refresh_likelihoods(Mixture* mix) noexcept nogil:
    """Bring every table, likelihood and total up to date with the parameters."""
    cdef bint unsafe
    multiply_columns(mix, mix.components, mix.m)
    scale_and_sum(mix)
    if not mix.in_logs:
        _find_small_total(mix, &unsafe)
        if unsafe:
            mix.in_logs = True
            refresh_likelihoods(mix)


cdef void evaluate_components(const Mixture* mix, Component* components, int count) noexcept nogil:
    """The tables and likelihoods of proposed components, on the scale of the current ones."""
    cdef int k
    multiply_columns(mix, components, count)
    for k in range(count if mix.in_logs else 0):
        _exponentiate(mix, components[k].likelihood)


cdef void scale_and_sum(Mixture* mix) noexcept nogil:
    cdef int k
    if mix.in_logs:
        _choose_shifts(mix)
        for k in range(mix.m):
            _exponentiate(mix, mix.components[k].likelihood)
    _sum_components(mix)


cdef void sum_components(Mixture* mix) noexcept nogil:
    _sum_components(mix)


cdef void multiply_columns(const Mixture* mix, Component* components, int count) noexcept nogil:
    """Fill these components' tables, then their likelihoods, or with `in_logs` the logs of those."""
    cdef Py_ssize_t tile
    cdef int k
    fill_tables(mix, components, count)
    for k in range(count):
        look_up(mix, &components[k])
    for tile in range((mix.rows + TILE - 1) // TILE if mix.in_logs else 0):
        for k in range(count):
            _add_columns_by_row(mix, &components[k], tile * TILE, <int> min(mix.rows - tile * TILE, TILE))


cdef void fill_tables(const Mixture* mix, Component* components, int count) noexcept nogil:
    cdef int k, group = tables_at_a_time(mix)
    for k in range((count + group - 1) // group if mix.edge_count else 0):
        _fill_intervals(mix, components + k * group, min(group, count - k * group))
    for k in range(count):
        finish_table(mix, &components[k])


cdef void finish_table(const Mixture* mix, Component* component) noexcept nogil:
    """The cells of categories and of joined columns."""
    cdef int j
    for j in range(mix.d):
        if mix.columns[j].layout == CATEGORICAL:
            fill_categories(&mix.columns[j], component)
    cdef double* table = component.log_prob if mix.in_logs else component.prob
    cdef double* joint = table + mix.table_size - mix.joins
    cdef const int* cells = mix.join_cells
    if mix.in_logs:
        for j in range(mix.joins):
            joint[j] = table[cells[2 * j]] + table[cells[2 * j + 1]]
    else:
        for j in range(mix.joins):
            joint[j] = table[cells[2 * j]] * table[cells[2 * j + 1]]


cdef dispatched _fill_intervals(const Mixture* mix, Component* components, int count) noexcept nogil:
    """Neighbouring levels share an edge, so a column of L levels costs L + 1 tails.

    Each step runs over all the components, since reading a short vector just after writing it is slow.
    """
    cdef double* z
    cdef const Column* column
    cdef const double* own
    cdef const double* edges = mix.edges
    cdef double mean, root
    cdef int j, k, lane, padded = (mix.edge_count + LANES - 1) // LANES * LANES
    cdef Py_ssize_t i
    for k in range(count):
        z = mix.edge_scores + k * padded
        for lane in range(LANES + 1):
            z[mix.edge_count + lane] = 0
        for j in range(mix.d):
            column, own = &mix.columns[j], components[k].theta + mix.columns[j].start
            if column.layout == TABLED:
                mean, root = own[0], sqrt(column.shared * own[1])
                for i in range(column.table_start, column.table_start + column.table_size):
                    z[i] = (edges[i] - mean) * root
    for k in range(count):
        signed_tails(mix.edge_scores + k * padded, padded, components[k].tail)
    for k in range(count):
        z = mix.edge_scores + k * padded
        tail_differences(z, z + 1, components[k].tail, components[k].tail + 1, padded, components[k].prob)
        if mix.in_logs:
            take_logs(z, z + 1, components[k].prob, padded, components[k].log_prob)


cdef void fill_categories(const Column* column, Component* component) noexcept nogil:
    cdef const double* log_g = component.theta + column.start
    cdef double log_total = log_sum_exp(log_g, column.size)
    cdef int c
    # The last cell is for a missing value.
    for c in range(column.size + 1):
        component.log_prob[column.table_start + c] = log_g[c] - log_total if c < column.size else 0.0
        component.prob[column.table_start + c] = exp(component.log_prob[column.table_start + c])


cdef double log_sum_exp(const double* values, int count) noexcept nogil:
    cdef double top = -INFINITY, total = 0
    cdef int i
    for i in range(count):
        top = max(top, values[i])
    for i in range(count):
        total += exp(values[i] - top)
    return top + math.log(total)


cdef void look_up(const Mixture* mix, Component* component) noexcept nogil:
    """The tables' part of the likelihood."""
    cdef const double* table = component.log_prob if mix.in_logs else component.prob
    cdef double* out = component.likelihood
    cdef const int* cell
    cdef const int* other
    cdef double neutral = 0.0 if mix.in_logs else 1.0
    cdef Py_ssize_t i
    cdef int done = 0, lookup
    if mix.lookups > 1 and not mix.in_logs:
        cell, other, done = mix.lookup_cells[0], mix.lookup_cells[1], 2
        for i in range(mix.rows):
            out[i] = table[cell[i]] * table[other[i]]
    else:
        for i in range(mix.rows):
            out[i] = neutral
    for lookup in range(done, mix.lookups):
        cell = mix.lookup_cells[lookup]
        if mix.in_logs:
            for i in range(mix.rows):
                out[i] += table[cell[i]]
        else:
            for i in range(mix.rows):
                out[i] *= table[cell[i]]


cdef dispatched _add_columns_by_row(
    const Mixture* mix, Component* component, Py_ssize_t start, int count
) noexcept nogil:
    cdef double[TILE] mean
    cdef double* out = component.likelihood + start
    cdef const Column* column
    cdef const double* b
    cdef int j
    for j in range(mix.d):
        column, b = &mix.columns[j], component.theta + mix.columns[j].start
        if column.layout == BY_ROW and (column.has_points or column.has_intervals):
            latent_means(b, column.size, mix.regressors + start, mix.stride, count, mean)
            add_logs(mix, column, start, count, mean, sqrt(column.shared * b[column.size]), out)


cdef inline void add_logs(
    const Mixture* mix, const Column* column, Py_ssize_t start, int count, const double* mean, double root, double* out
) noexcept nogil:
    if mix.in_single:
        add_logs_in[float](column, start, count, mean, root, out, 0)
    else:
        add_logs_in[double](column, start, count, mean, root, out, 0)


cdef inline void add_logs_in(
    const Column* column, Py_ssize_t start, int count, const double* mean, double root, double* out, floating zero
) noexcept nogil:
    cdef floating[TILE] near, width, logs
    cdef const double* lower = column.lower + start
    cdef const double* upper = column.upper + start
    cdef double log_peak = math.log(root) - LOG_ROOT_TWO_PI if column.has_points else 0.0, z
    cdef int i
    if column.has_intervals:
        for i in range(count):
            near[i] = max(lower[i] - mean[i], mean[i] - upper[i]) * root
        if column.is_one_sided:
            log_upper_tails(&near[0], count, &logs[0])
        else:
            for i in range(count):
                width[i] = min((upper[i] - lower[i]) * root, FAR)
            log_intervals(&near[0], &width[0], count, &logs[0])
    else:
        for i in range(count):
            logs[i] = zero
    if not column.has_points:
        for i in range(count):
            out[i] += logs[i]
        return
    for i in range(count):
        z = (lower[i] - mean[i]) * root
        out[i] += log_peak - 0.5 * z * z if lower[i] == upper[i] else logs[i]


cdef double log_cell_prob(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row
) noexcept nogil:
    """The log likelihood of one value. A category needs a fresh table."""
    if column.layout == CATEGORICAL:
        return component.log_prob[column.cell[row]]
    cdef const double* b = component.theta + column.start
    cdef double mean = latent_mean(mix, column, b, row), log_prob = 0
    add_logs(mix, column, row, 1, &mean, sqrt(column.shared * b[column.size]), &log_prob)
    return log_prob


cdef dispatched _choose_shifts(Mixture* mix) noexcept nogil:
    cdef double* shift = mix.shift
    cdef const double* log_likelihood
    cdef double log_weight
    cdef Py_ssize_t row
    cdef int k
    for row in range(mix.rows):
        shift[row] = -INFINITY
    for k in range(mix.m):
        # The floor keeps a likelihood over exp(shift) finite, however small its weight.
        log_likelihood, log_weight = mix.components[k].likelihood, max(mix.components[k].log_weight, -300.0)
        for row in range(mix.rows):
            shift[row] = max(shift[row], log_likelihood[row] + log_weight)


cdef dispatched _exponentiate(const Mixture* mix, double* likelihood) noexcept nogil:
    cdef const double* shift = mix.shift
    cdef Py_ssize_t row
    for row in range(mix.rows):
        likelihood[row] = exp(likelihood[row] - shift[row])


cdef dispatched _sum_components(Mixture* mix) noexcept nogil:
    cdef double* total
    cdef const double* likelihood
    cdef double weight
    cdef Py_ssize_t block, start
    cdef int k, i, count
    for block in range(block_count(mix.stride)):
        start = block * BLOCK
        total, count = mix.total + start, block_size(start, mix.stride)
        for i in range(count):
            total[i] = 0
        for k in range(mix.m):
            likelihood, weight = mix.components[k].likelihood + start, mix.components[k].weight
            for i in range(count):
                total[i] += weight * likelihood[i]


cdef dispatched _find_small_total(const Mixture* mix, bint* found) noexcept nogil:
    cdef long long small = 0
    cdef double limit = SMALLEST_SAFE_TOTAL
    cdef Py_ssize_t row
    for row in range(mix.rows):
        small += mix.total[row] < limit
    found[0] = small > 0
