"""Each component's likelihood of each distinct row, with the latents integrated out.

Columns' probabilities are multiplied as long as that is safe. With continuous columns, or once a row nears
underflow, their logs are added instead, and each row is scaled by its own `shift`.
"""

from libc cimport math
from libc.math cimport INFINITY, sqrt

from mixexp.core_cython.model cimport BLOCK, BY_ROW, CATEGORICAL, TABLED, block_count, block_size, latent_mean
from mixexp.core_cython.normal cimport interval_probs, signed_tails, tail_differences, take_logs
from mixexp.core_cython.special cimport LANES, dispatched, exp

cdef double LOG_ROOT_TWO_PI = 0.9189385332046727
cdef double SMALLEST_SAFE_TOTAL = 1e-150


cdef void refresh_likelihoods(Mixture* mix) noexcept nogil:
    """Bring every table, likelihood and total up to date with the parameters."""
    cdef Py_ssize_t block, start
    cdef int k
    cdef bint unsafe
    for k in range(mix.m):
        fill_table(mix, &mix.components[k])
    for block in range(block_count(mix.rows)):
        start = block * BLOCK
        for k in range(mix.m):
            _multiply_columns(mix, &mix.components[k], start, block_size(start, mix.rows))
    scale_and_sum(mix)
    if not mix.in_logs:
        _find_small_total(mix, &unsafe)
        if unsafe:
            mix.in_logs = True
            refresh_likelihoods(mix)


cdef void evaluate_component(const Mixture* mix, Component* component) noexcept nogil:
    """The table and likelihood of a proposed component, on the scale of the current ones."""
    cdef Py_ssize_t block, start
    fill_table(mix, component)
    for block in range(block_count(mix.rows)):
        start = block * BLOCK
        _multiply_columns(mix, component, start, block_size(start, mix.rows))
    if mix.in_logs:
        _exponentiate(mix, component.likelihood)


cdef void scale_and_sum(Mixture* mix) noexcept nogil:
    cdef int k
    if mix.in_logs:
        _choose_shifts(mix)
        for k in range(mix.m):
            _exponentiate(mix, mix.components[k].likelihood)
    _sum_components(mix)


cdef void sum_components(Mixture* mix) noexcept nogil:
    _sum_components(mix)


cdef void multiply_columns(const Mixture* mix, Component* component, Py_ssize_t start, int count) noexcept nogil:
    _multiply_columns(mix, component, start, count)


cdef void fill_table(const Mixture* mix, Component* component) noexcept nogil:
    cdef int j
    if mix.edge_count:
        _fill_intervals(mix, component)
    if mix.table_size > mix.edge_count:
        for j in range(mix.d):
            if mix.columns[j].layout == CATEGORICAL:
                fill_categories(&mix.columns[j], component)


cdef dispatched _fill_intervals(const Mixture* mix, Component* component) noexcept nogil:
    """Neighbouring levels share an edge, so a column of L levels costs L + 1 tails."""
    cdef double* z = mix.work
    cdef const Column* column
    cdef double mean, root
    cdef int j, i, count = (mix.edge_count + LANES - 1) // LANES * LANES
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout == TABLED:
            mean, root = component.theta[column.start], sqrt(column.shared * component.theta[column.start + 1])
            for i in range(column.table_start, column.table_start + column.table_size):
                z[i] = (mix.edges[i] - mean) * root
    for i in range(LANES):
        z[mix.edge_count + i] = 0
    signed_tails(z, count, component.tail)
    tail_differences(z, z + 1, component.tail, component.tail + 1, count, component.prob)
    if mix.in_logs:
        take_logs(z, z + 1, component.prob, count, component.log_prob)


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


cdef dispatched _multiply_columns(
    const Mixture* mix, Component* component, Py_ssize_t start, int count
) noexcept nogil:
    """One block of a component's likelihood, or of its log."""
    cdef double[BLOCK] factors
    cdef double* out = component.likelihood + start
    cdef const double* table = component.log_prob if mix.in_logs else component.prob
    cdef const int* cell
    cdef double neutral = 0.0 if mix.in_logs else 1.0
    cdef int j, i
    for i in range(count):
        out[i] = neutral
    for j in range(mix.d):
        if mix.columns[j].layout == BY_ROW:
            if not (mix.columns[j].has_points or mix.columns[j].has_intervals):
                continue
            row_factors(mix, &mix.columns[j], component.theta, start, count, factors)
        else:
            cell = mix.columns[j].cell + start
            for i in range(count):
                factors[i] = table[cell[i]]
        if mix.in_logs:
            for i in range(count):
                out[i] += factors[i]
        else:
            for i in range(count):
                out[i] *= factors[i]


cdef inline void row_factors(
    const Mixture* mix, const Column* column, const double* theta, Py_ssize_t start, int count, double* out
) noexcept nogil:
    cdef double[BLOCK] mean, low, high, low_tail, prob
    cdef const double* b = theta + column.start
    cdef const double* lower = column.lower + start
    cdef const double* upper = column.upper + start
    cdef const double* regressor
    cdef double root = sqrt(column.shared * b[column.size]), log_peak, density
    cdef int i, term
    for i in range(count):
        mean[i] = b[0]
    for term in range(1, column.size):
        regressor = mix.regressors + (term - 1) * mix.stride + start
        for i in range(count):
            mean[i] += b[term] * regressor[i]
    for i in range(count):
        low[i] = (lower[i] - mean[i]) * root
        high[i] = (upper[i] - mean[i]) * root
    if not mix.in_logs:
        interval_probs(low, high, count, low_tail, out)
        return
    if column.has_intervals:
        interval_probs(low, high, count, low_tail, prob)
        take_logs(low, high, prob, count, out)
    else:
        for i in range(count):
            out[i] = 0
    if column.has_points:
        log_peak = math.log(root) - LOG_ROOT_TWO_PI
        for i in range(count):
            density = log_peak - 0.5 * low[i] * low[i]
            out[i] = density if lower[i] == upper[i] else out[i]


cdef double log_cell_prob(const Mixture* mix, const Column* column, const double* theta, Py_ssize_t row) noexcept nogil:
    """The log likelihood of one latent column in one row, up to terms that regressors do not affect."""
    cdef const double* b = theta + column.start
    cdef double mean = latent_mean(mix, column, b, row), root = sqrt(column.shared * b[column.size])
    cdef double low = (column.lower[row] - mean) * root, high = (column.upper[row] - mean) * root
    cdef double low_tail, prob, log_prob
    if column.lower[row] == column.upper[row]:
        return -0.5 * low * low
    interval_probs(&low, &high, 1, &low_tail, &prob)
    take_logs(&low, &high, &prob, 1, &log_prob)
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
