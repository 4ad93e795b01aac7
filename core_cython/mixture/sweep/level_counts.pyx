"""Updates (b, ν) from each component's counts of rows, with no latents, so the cost does not grow with n.

In η = (b √ν, √ν) the log posterior is concave, and close to quadratic once the counts are large. The
Metropolis proposal is a share of the Newton step, plus the noise that would leave a normal target invariant.
"""

from libc cimport math
from libc.math cimport sqrt
from libc.string cimport memset

from mixexp.core_cython.mixture.model cimport CATEGORICAL, TABLED, Column, Component, is_missing, latent_mean
from mixexp.core_cython.mixture.prior cimport draw_column
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.linalg cimport cholesky, log_normal_kernel, solve_lower, solve_upper
from mixexp.core_cython.numerics.normal cimport interval_probs, take_logs
from mixexp.core_cython.numerics.rng cimport accept, normal, uniform
from mixexp.core_cython.numerics.special cimport LOG_ROOT_TWO_PI, dispatched, exp


cdef prepare_counts(Model model, CountScratch* scratch):
    cdef Py_ssize_t rows = model.mix.stride, size = model.mix.most_coefficients + 1
    scratch.held, scratch.histogram = model.ints(rows), model.doubles(model.mix.table_size)
    scratch.cells = Cells(0, model.doubles(rows), model.doubles(rows), model.doubles(rows), model.ints(rows))
    scratch.here = Expansion(0, model.doubles(size), model.doubles(size), model.doubles(size * size))
    scratch.there = Expansion(0, model.doubles(size), model.doubles(size), model.doubles(size * size))


cdef void update_by_counts(Mixture* mix, CountScratch* scratch, Tries* tries) noexcept nogil:
    cdef int* held = scratch.held
    cdef Component* component
    cdef Column* column
    cdef Py_ssize_t row, held_count
    cdef int k, j
    for k in range(mix.m):
        component, held_count = &mix.components[k], 0
        for row in range(mix.rows):
            held[held_count] = <int> row
            held_count += component.tally[row] > 0
        for j in range(mix.d):
            column = &mix.columns[j]
            if column.layout == CATEGORICAL:
                continue
            if held_count == 0:
                draw_column(mix, column, component.theta)
                continue
            if column.layout == TABLED:
                gather_levels(mix, column, component.tally, held, held_count, scratch.histogram, &scratch.cells)
            else:
                gather_rows(column, component.tally, held, held_count, &scratch.cells)
            tries.proposed += 1
            tries.accepted += newton_metropolis(mix, scratch, column, component.theta + column.start)


cdef void gather_levels(
    const Mixture* mix, const Column* column, const double* tally, const int* held, Py_ssize_t held_count,
    double* histogram, Cells* cells,
) noexcept nogil:
    cdef Py_ssize_t i
    memset(histogram + column.table_start, 0, column.table_size * sizeof(double))
    for i in range(held_count):
        histogram[column.cell[held[i]]] += tally[held[i]]
    cells.count = 0
    for i in range(column.table_start, column.table_start + column.table_size):
        if histogram[i] > 0:
            append_cell(cells, mix.edges[i], mix.edges[i + 1], histogram[i], 0)


cdef void gather_rows(
    const Column* column, const double* tally, const int* held, Py_ssize_t held_count, Cells* cells
) noexcept nogil:
    cdef Py_ssize_t i
    cells.count = 0
    for i in range(held_count):
        if not is_missing(column, held[i]):
            append_cell(cells, column.lower[held[i]], column.upper[held[i]], tally[held[i]], held[i])


cdef inline void append_cell(Cells* cells, double lower, double upper, double weight, int row) noexcept nogil:
    cells.lower[cells.count], cells.upper[cells.count] = lower, upper
    cells.weight[cells.count], cells.row[cells.count] = weight, row
    cells.count += 1


cdef bint newton_metropolis(Mixture* mix, const CountScratch* scratch, const Column* column, double* b) noexcept nogil:
    cdef int last = column.size, size = last + 1, i
    cdef const Cells* cells = &scratch.cells
    cdef Expansion here = scratch.here, there = scratch.there
    # Short steps keep a component moving where its few counts make the posterior far from normal.
    cdef double share = min(1.0, 2 * uniform(mix.rng)) ** 2
    cdef double variance = share * (2 - share)
    here.point[last] = sqrt(b[last])
    for i in range(last):
        here.point[i] = b[i] * here.point[last]
    if not propose_from(mix, column, cells, share, &here):
        return False
    for i in range(size):
        there.point[i] = sqrt(variance) * normal(mix.rng)
    solve_upper(here.curvature, size, there.point)
    for i in range(size):
        there.point[i] += here.gradient[i]
    if there.point[last] <= 0 or not propose_from(mix, column, cells, share, &there):
        return False
    cdef double forward = log_normal_kernel(here.curvature, size, here.gradient, variance, there.point)
    cdef double backward = log_normal_kernel(there.curvature, size, there.gradient, variance, here.point)
    if not accept(mix.rng, there.value - here.value + backward - forward):
        return False
    b[last] = there.point[last] * there.point[last]
    for i in range(last):
        b[i] = there.point[i] / there.point[last]
    return True


cdef bint propose_from(
    const Mixture* mix, const Column* column, const Cells* cells, double share, Expansion* at
) noexcept nogil:
    """Leaves the proposal's mean in `gradient`, and the Cholesky factor in `curvature`."""
    cdef int size = column.size + 1, i
    cdef Py_ssize_t block, start
    expand_prior(column, at)
    for block in range(block_count(cells.count)):
        start = block * BLOCK
        _add_cells(mix, column, cells, start, block_size(start, cells.count), at)
    if not cholesky(at.curvature, size):
        return False
    solve_lower(at.curvature, size, at.gradient)
    solve_upper(at.curvature, size, at.gradient)
    for i in range(size):
        at.gradient[i] = at.point[i] + share * at.gradient[i]
    return True


cdef void expand_prior(const Column* column, Expansion* at) noexcept nogil:
    """With r = √ν, the prior of η is r^(2 shape - 1) exp(-rate r² - Σ precision (η_l - centre_l r)² / 2)."""
    cdef int last = column.size, size = last + 1, i
    cdef double root = at.point[last], power = 2 * column.nu_shape - 1, gap
    memset(at.curvature, 0, size * size * sizeof(double))
    at.value = power * math.log(root) - column.nu_rate * root * root
    at.gradient[last] = power / root - 2 * column.nu_rate * root
    at.curvature[size * size - 1] = max(power, 0.0) / (root * root) + 2 * column.nu_rate
    for i in range(last):
        gap = at.point[i] - column.centre[i] * root
        at.value -= 0.5 * column.precision[i] * gap * gap
        at.gradient[i] = -column.precision[i] * gap
        at.gradient[last] += column.precision[i] * gap * column.centre[i]
        at.curvature[i * size + i] = column.precision[i]
        at.curvature[last * size + i] = -column.precision[i] * column.centre[i]
        at.curvature[size * size - 1] += column.precision[i] * column.centre[i] * column.centre[i]


cdef dispatched _add_cells(
    const Mixture* mix, const Column* column, const Cells* cells, Py_ssize_t start, int count, Expansion* at
) noexcept nogil:
    """A cell's ends are √h (r edge - η·x) in standard units, so it depends on η through η·x and r alone."""
    cdef double[BLOCK] low, high, low_tail, prob, log_prob, at_low, at_high
    cdef const double* lower = cells.lower + start
    cdef const double* upper = cells.upper + start
    cdef int last = column.size, size = last + 1, i
    cdef double h = column.shared, root_h = sqrt(h), root = at.point[last], log_root = math.log(root)
    cdef double mean, weight, by_mean, by_root, bend_low, bend_high, mean_mean, mean_root, root_root
    for i in range(count):
        mean = latent_mean(mix, column, at.point, cells.row[start + i])
        low[i], high[i] = root_h * (root * lower[i] - mean), root_h * (root * upper[i] - mean)
    interval_probs(low, high, count, low_tail, prob)
    take_logs(low, high, prob, count, log_prob)
    for i in range(count):
        at_low[i] = exp(-0.5 * low[i] * low[i] - LOG_ROOT_TWO_PI - log_prob[i])
        at_high[i] = exp(-0.5 * high[i] * high[i] - LOG_ROOT_TWO_PI - log_prob[i])
    for i in range(count):
        weight = cells.weight[start + i]
        if lower[i] == upper[i]:
            at.value += weight * (log_root - 0.5 * low[i] * low[i])
            by_mean, by_root = -low[i], 1 / (root_h * root) - low[i] * lower[i]
            mean_mean, mean_root, root_root = 1, lower[i], 1 / (h * root * root) + lower[i] * lower[i]
        else:
            at.value += weight * log_prob[i]
            by_mean, by_root = at_high[i] - at_low[i], upper[i] * at_high[i] - lower[i] * at_low[i]
            bend_low, bend_high = low[i] * at_low[i], high[i] * at_high[i]
            mean_mean = by_mean * by_mean + bend_high - bend_low
            mean_root = by_mean * by_root + upper[i] * bend_high - lower[i] * bend_low
            root_root = by_root * by_root + upper[i] * upper[i] * bend_high - lower[i] * lower[i] * bend_low
        at.gradient[last] += weight * root_h * by_root
        at.curvature[size * size - 1] += weight * h * root_root
        add_through_mean(
            mix, last, cells.row[start + i], -weight * root_h * by_mean, weight * h * mean_mean,
            -weight * h * mean_root, at,
        )


cdef inline void add_through_mean(
    const Mixture* mix, int last, int row, double slope, double mean_mean, double mean_root, Expansion* at
) noexcept nogil:
    """The chain rule from η·x to the coefficients."""
    cdef int size = last + 1, i, other
    cdef double x
    for i in range(last):
        x = mix.regressors[(i - 1) * mix.stride + row] if i else 1.0
        at.gradient[i] += slope * x
        at.curvature[last * size + i] += mean_root * x
        at.curvature[i * size] += mean_mean * x
        for other in range(1, i + 1):
            at.curvature[i * size + other] += mean_mean * x * mix.regressors[(other - 1) * mix.stride + row]
