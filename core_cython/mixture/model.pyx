"""Lays a mixture and its rows out in memory, and copies states in and out."""

cimport numpy as cnp
from libc.math cimport exp, log
from libc.stdlib cimport calloc, free, realloc

from mixexp.core_cython.numerics.special cimport LANES

import numpy as np

from mixexp.core_cython.mixture.spec import MAX_COMPONENTS, ChainState, TooManyComponents
from mixexp.core_cython.numerics.memory import aligned_zeros

cnp.import_array()

# A column with more cells than this would cost more memory than it saves time.
MAX_CELLS = 4096
# Rounding moves a log likelihood by under 1e-6 times the root of the sum of squared counts.
MOST_FOR_SINGLE = 1e4


cdef class Model:
    """Owns the memory behind a `Mixture`."""

    def __init__(self, specs, rows):
        cdef Mixture* mix = &self.mix
        cdef int j, terms = 0
        self.arrays = []
        mix.d, mix.rows = rows.lower.shape
        mix.stride = (mix.rows // LANES + 2) * LANES
        mix.n = rows.counts.clip(0).sum()
        mix.in_single = np.linalg.norm(rows.counts) < MOST_FOR_SINGLE
        mix.has_gates = (rows.counts < 0).any()
        mix.counts = <double*> self.keep(np.concatenate([rows.counts, np.zeros(mix.stride - mix.rows)]))
        mix.columns = <Column*> self.keep(np.zeros(mix.d * sizeof(Column), np.uint8))
        mix.shift = self.doubles(mix.stride)
        mix.total = self.doubles(mix.stride)
        mix.most_coefficients = max([spec.coefficients for spec in specs])
        for j, spec in enumerate(specs):
            mix.columns[j].start = mix.width
            mix.columns[j].first_term = terms
            mix.width += spec.width
            terms += spec.regressor.terms
            self.describe_prior(j, spec)
            self.describe_regressor(j, spec.regressor)
        mix.regressors = <double*> self.keep(aligned_zeros((terms, mix.stride)))
        self.lay_out_tables(specs, rows)

    def __dealloc__(self):
        cdef int k
        for k in range(self.mix.capacity):
            free(self.mix.components[k].theta)
        free(self.mix.components)

    cdef void* keep(self, array) except? NULL:
        array = np.ascontiguousarray(array)
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)

    cdef double* doubles(self, Py_ssize_t count) except? NULL:
        """Zeros in an allocation of their own, so that AddressSanitizer sees any overrun."""
        return <double*> self.keep(np.zeros(count))

    cdef int* ints(self, Py_ssize_t count) except? NULL:
        return <int*> self.keep(np.zeros(count, np.intc))

    cdef describe_prior(self, int j, spec):
        cdef Column* column = &self.mix.columns[j]
        column.size = spec.categories or spec.coefficients
        column.shared_shape, column.shared_rate = spec.shared_prior
        column.nu_shape, column.nu_rate = spec.nu_prior
        column.centre = self.doubles(spec.width)
        column.precision = self.doubles(spec.width)
        if spec.pooling is not None:
            column.centre_mean = <double*> self.keep(spec.pooling.centre_mean)
            column.centre_precision = <double*> self.keep(spec.pooling.centre_precision)
            column.precision_rate = <double*> self.keep(spec.pooling.precision_rate)
            column.precision_shape = spec.pooling.precision_shape

    cdef describe_regressor(self, int j, regressor):
        cdef Column* column = &self.mix.columns[j]
        column.terms = regressor.terms
        if len(regressor.cuts) == len(regressor.scores):
            column.knots = len(regressor.scores)
        else:
            column.steps = len(regressor.scores)
        column.cuts = <double*> self.keep(regressor.cuts)
        column.scores = <double*> self.keep(regressor.scores)
        column.clip_low, column.clip_high = regressor.clip
        column.floor = regressor.floor
        if len(regressor.projection):
            column.projection = <double*> self.keep(regressor.projection)
            column.residual_low, column.residual_high = regressor.residual_clip

    cdef lay_out_tables(self, specs, rows):
        """Choose each column's layout. A component's table has the edges first and the categories last."""
        cdef Mixture* mix = &self.mix
        cdef Column* column
        cdef int j
        edges, groups = [np.empty(0)], []
        for j in sorted(range(mix.d), key=lambda position: specs[position].categories > 0):
            column, spec, lower, upper = &mix.columns[j], specs[j], rows.lower[j], rows.upper[j]
            missing = (lower <= -FAR) & (upper >= FAR)
            changes = rows.imputed is not None and rows.imputed[j].any()
            if changes:
                lower, upper, mix.imputes = lower.copy(), upper.copy(), True
                column.imputed = <unsigned char*> self.keep(rows.imputed[j])
            column.lower, column.upper = <double*> self.keep(lower), <double*> self.keep(upper)
            column.table_start = mix.table_size
            if spec.categories:
                column.layout, column.table_size = CATEGORICAL, spec.categories + 1
                cells = np.where(missing, spec.categories, lower)
            else:
                column.layout = BY_ROW
                is_point = lower == upper
                column.has_points = is_point.any() or (changes and column.steps == 0)
                may_get_intervals = changes and (column.steps > 0 or column.floor > -FAR)
                column.has_intervals = (~is_point & ~missing).any() or may_get_intervals
                column.is_one_sided = not changes and ((lower <= -FAR) | (upper >= FAR) | is_point).all()
                if column.has_points or changes or spec.coefficients > 1:
                    continue
                own = np.unique(np.concatenate([lower[~missing], upper[~missing]]))
                cells = np.where(missing, len(own), np.searchsorted(own, lower))
                own = np.concatenate([own, [-FAR, FAR] if missing.any() else []])
                # Intervals that overlap, as steps and levels can in a query, share no table.
                if len(own) > MAX_CELLS or (own[cells + 1] != upper).any():
                    continue
                column.layout, column.table_size = TABLED, len(own)
                mix.edge_count += len(own)
                edges.append(own)
            cells = cells.astype(np.int32) + column.table_start
            column.cell = <int*> self.keep(cells)
            groups.append((MAX_CELLS + 1 if changes else column.table_size, cells))
            mix.table_size += column.table_size
        mix.in_logs = any([mix.columns[j].layout == BY_ROW for j in range(mix.d)])
        mix.edges = <double*> self.keep(np.concatenate(edges))
        self.join_tables(groups)

    cdef join_tables(self, list groups):
        """Give pairs of columns joint cells while rows share them, which spares each row a look-up.

        A group is a number of cells and each row's cell. Imputed columns come with too many to be joined.
        """
        cdef Mixture* mix = &self.mix
        joins = [np.empty((0, 2), np.int32)]
        while len(groups) > 2:
            groups.sort(key=lambda group: group[0])
            if groups[1][0] > MAX_CELLS:
                break
            keys = groups[0][1].astype(np.int64) * mix.table_size + groups[1][1]
            pairs, cells = np.unique(keys, return_inverse=True)
            if len(pairs) > min(MAX_CELLS, mix.rows * 3 // 4):
                break
            joins.append(np.column_stack(np.divmod(pairs, mix.table_size)).astype(np.int32))
            groups[:2] = [(len(pairs), cells.astype(np.int32) + mix.table_size)]
            mix.table_size += len(pairs)
            mix.joins += len(pairs)
        mix.join_cells = <int*> self.keep(np.concatenate(joins))
        mix.lookups = len(groups)
        addresses = [<size_t> self.keep(cells) for _, cells in groups]
        mix.lookup_cells = <const int**> self.keep(np.array(addresses, np.uintp))

    def set_state(self, state):
        cdef Mixture* mix = &self.mix
        cdef const double[:] log_alpha = state.log_alpha, shared = state.shared
        cdef const double[:] centre = state.centre, precision = state.precision, slope_scale = state.slope_scale
        cdef const double[:, :] theta = state.theta
        cdef Column* column
        cdef int k, j, i
        if theta.shape[0] != log_alpha.shape[0] or theta.shape[1] != mix.width or shared.shape[0] != mix.d:
            raise ValueError("The state does not fit the columns.")
        reserve(mix, log_alpha.shape[0])
        mix.m = log_alpha.shape[0]
        for k in range(mix.m):
            mix.components[k].log_weight = log_alpha[k]
            for i in range(mix.width):
                mix.components[k].theta[i] = theta[k, i]
        for j in range(mix.d):
            column = &mix.columns[j]
            column.shared, column.slope_scale = shared[j], slope_scale[j]
            for i in range(column.size):
                column.centre[i], column.precision[i] = centre[column.start + i], precision[column.start + i]
        normalize_weights(mix)

    def get_state(self):
        cdef Mixture* mix = &self.mix
        state = ChainState(
            np.empty(mix.m), np.empty((mix.m, mix.width)), np.empty(mix.d),
            np.zeros(mix.width), np.zeros(mix.width), np.empty(mix.d),
        )
        cdef double[::1] log_alpha = state.log_alpha, shared = state.shared
        cdef double[::1] centre = state.centre, precision = state.precision, slope_scale = state.slope_scale
        cdef double[:, ::1] theta = state.theta
        cdef Column* column
        cdef int k, j, i
        for k in range(mix.m):
            log_alpha[k] = mix.components[k].log_weight
            for i in range(mix.width):
                theta[k, i] = mix.components[k].theta[i]
        for j in range(mix.d):
            column = &mix.columns[j]
            shared[j], slope_scale[j] = column.shared, column.slope_scale
            for i in range(column.size):
                centre[column.start + i], precision[column.start + i] = column.centre[i], column.precision[i]
        return state


cdef int most_components() except -1:
    """With the three that a proposal may add."""
    return MAX_COMPONENTS + 3


cdef int reserve(Mixture* mix, int slots) except -1 nogil:
    """Make sure of so many components' memory. Pointers to components are stale afterwards."""
    if slots <= mix.capacity:
        return 0
    with gil:
        if slots > most_components():
            raise TooManyComponents
        grown = <Component*> realloc(mix.components, slots * sizeof(Component))
        if grown == NULL:
            raise MemoryError
        mix.components = grown
        while mix.capacity < slots:
            allocate_component(mix, &mix.components[mix.capacity])
            mix.capacity += 1
    return 0


cdef int allocate_component(const Mixture* mix, Component* component) except -1:
    cdef Py_ssize_t table = mix.table_size + LANES, coefficients = mix.most_coefficients
    cdef Py_ssize_t tally = mix.stride if mix.on_counts else 0
    cdef Py_ssize_t size = 2 * mix.width + 3 * table + mix.stride + tally + coefficients * coefficients
    component.theta = <double*> calloc(size + LANES, sizeof(double))
    if component.theta == NULL:
        raise MemoryError
    # On a cache line's boundary, where vector loads are twice as fast.
    component.likelihood = <double*> ((<size_t> (component.theta + mix.width) + 63) // 64 * 64)
    component.tally = component.likelihood + mix.stride
    component.tail = component.tally + tally
    component.prob = component.tail + table
    component.log_prob = component.prob + table
    component.gram = component.log_prob + table
    component.moments = component.gram + coefficients * coefficients
    component.log_weight = component.weight = component.size = 0
    return 0


cdef void normalize_weights(Mixture* mix) noexcept nogil:
    """Scale exp(log_weight) to sum to one, and fill in `weight`."""
    cdef double top = mix.components[0].log_weight, total = 0
    cdef int k
    for k in range(mix.m):
        top = max(top, mix.components[k].log_weight)
    for k in range(mix.m):
        mix.components[k].weight = exp(mix.components[k].log_weight - top)
        total += mix.components[k].weight
    top += log(total)
    for k in range(mix.m):
        mix.components[k].weight /= total
        mix.components[k].log_weight -= top
