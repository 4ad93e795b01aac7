"""Draws each observation's component with its latents integrated out, and the weights given the result."""

from libc.math cimport log
from libc.stdint cimport int64_t
from libc.string cimport memset

from mixexp.core_cython.mixture.model cimport Component, most_components, normalize_weights, remove_component, reserve
from mixexp.core_cython.mixture.prior cimport draw_component, log_group_factor, log_m_prior
from mixexp.core_cython.mixture.sweep.imputation cimport impute, prepare_imputation
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.normal cimport fill_uniforms
from mixexp.core_cython.numerics.rng cimport accept, below, binomial, binomial_t, log_gamma_draw, uniform
from mixexp.core_cython.numerics.special cimport LANES, dispatched

# Below this expected count, drawing observations one by one is cheaper than a binomial draw.
cdef double WORTH_A_BINOMIAL = 6.0


cdef prepare_allocation(Model model, AllocationScratch* scratch):
    prepare_imputation(model, &scratch.imputation)
    scratch.cursor, scratch.likely = model.ints(most_components()), model.ints(most_components())
    scratch.share, scratch.unlikely_total = model.doubles(most_components()), model.doubles(most_components())


cdef void allocate(Mixture* mix, const AllocationScratch* scratch) noexcept nogil:
    """Needs fresh likelihoods. Gives each component its members and its size, and on counts its tally.

    Missing regressors are redrawn on the way.
    """
    cdef Py_ssize_t member, row
    cdef Component* component
    cdef int k
    _allocate_members(mix)
    impute(mix, &scratch.imputation)
    sort_members(mix, mix.pass_rows, mix.member_row, scratch.cursor)
    if not mix.on_counts:
        return
    for k in range(mix.m):
        component = &mix.components[k]
        memset(component.tally, 0, mix.rows * sizeof(double))
        for member in range(component.first, component.stop):
            component.tally[mix.member_row[member]] += 1
    for row in range(mix.heavy_rows):
        _allocate_heavy_row(mix, scratch, row)


cdef dispatched _allocate_members(Mixture* mix) noexcept nogil:
    """Pass p takes one observation from each row with a count above p.

    Rows come in falling order of count, so each pass reads a contiguous stretch of the likelihoods.
    """
    cdef Py_ssize_t stop = mix.rows, member = 0, block, start
    cdef double passes = 0
    cdef int count
    while stop > mix.heavy_rows:
        while stop > mix.heavy_rows and mix.counts[stop - 1] <= passes:
            stop -= 1
        for block in range(block_count(stop - mix.heavy_rows)):
            start = mix.heavy_rows + block * BLOCK
            count = block_size(start, stop)
            allocate_block(mix, start, count, mix.labels + member)
            member += count
        passes += 1


cdef inline void allocate_block(const Mixture* mix, Py_ssize_t start, int count, int* chosen) noexcept nogil:
    """Writes whole vectors, so up to LANES - 1 entries beyond `count`."""
    cdef double[BLOCK + LANES] left, passed
    cdef const double* first
    cdef const double* second
    cdef double first_weight, second_weight, between
    cdef int i, pair, last = mix.m - 1, padded = (count + LANES - 1) // LANES * LANES
    fill_uniforms(mix.rng, count, left)
    for i in range(LANES):
        left[count + i] = 0
    for i in range(padded):
        left[i] *= mix.total[start + i]
        passed[i] = 0
    # Two components at a time halve the traffic to memory.
    for pair in range(mix.m // 2):
        first, first_weight = mix.components[2 * pair].likelihood + start, mix.components[2 * pair].weight
        second, second_weight = mix.components[2 * pair + 1].likelihood + start, mix.components[2 * pair + 1].weight
        for i in range(padded):
            between = left[i] - first_weight * first[i]
            left[i] = between - second_weight * second[i]
            passed[i] += (1.0 if between > 0 else 0.0) + (1.0 if left[i] > 0 else 0.0)
    for i in range(padded):
        chosen[i] = min(<int> passed[i], last)


cdef void sort_members(Mixture* mix, const int* values, int* out, int* cursor) noexcept nogil:
    """A counting sort of one value per member by `mix.labels`, which sets each component's range and size."""
    cdef const int* labels = mix.labels
    cdef Component* component
    cdef Py_ssize_t member
    cdef int k, first = 0
    memset(cursor, 0, mix.m * sizeof(int))
    for member in range(mix.members):
        cursor[labels[member]] += 1
    for k in range(mix.m):
        component = &mix.components[k]
        component.first, component.stop, component.size = first, first + cursor[k], cursor[k]
        cursor[k], first = first, first + cursor[k]
    for member in range(mix.members):
        k = labels[member]
        first = cursor[k]
        out[first], cursor[k] = values[member], first + 1


cdef dispatched _allocate_heavy_row(Mixture* mix, const AllocationScratch* scratch, Py_ssize_t row) noexcept nogil:
    """A multinomial draw: binomials for the likely components, and single draws among the rest."""
    cdef double* share = scratch.share
    cdef double* unlikely_total = scratch.unlikely_total
    cdef int* likely = scratch.likely
    cdef int64_t left = <int64_t> mix.counts[row], drawn
    cdef double least = WORTH_A_BINOMIAL * mix.total[row] / left, rest = 0, value
    cdef int k, i, likely_count = 0
    cdef binomial_t cache
    cache.has_binomial = 0
    for k in range(mix.m):
        value = mix.components[k].weight * mix.components[k].likelihood[row]
        share[k], likely[likely_count] = value, k
        likely_count += value >= least
        rest += 0.0 if value >= least else value
        unlikely_total[k] = rest
    # Summed from the end, so that each conditional probability is a ratio without cancellation.
    value = rest
    for i in range(likely_count - 1, -1, -1):
        value += share[likely[i]]
        share[likely[i]] /= value
    for i in range(likely_count):
        drawn = binomial(mix.rng, share[likely[i]], left, &cache)
        add_to_tally(mix, likely[i], row, drawn)
        left -= drawn
    for _ in range(left):
        add_to_tally(mix, count_below(unlikely_total, mix.m - 1, uniform(mix.rng) * rest), row, 1)


cdef inline int count_below(const double* values, int count, double limit) noexcept nogil:
    cdef long long found = 0
    cdef int i
    for i in range(count):
        found += values[i] < limit
    return <int> found


cdef inline void add_to_tally(Mixture* mix, int k, Py_ssize_t row, double count) noexcept nogil:
    mix.components[k].tally[row] += count
    mix.components[k].size += count


cdef void draw_weights(Mixture* mix) noexcept nogil:
    cdef int k
    for k in range(mix.m):
        mix.components[k].log_weight = log_gamma_draw(mix.rng, mix.a / mix.m + mix.components[k].size)
    normalize_weights(mix)


cdef int add_or_drop_empty(Mixture* mix) except -1 nogil:
    """A Metropolis step for m given the partition, with α integrated out. The weights must be drawn next.

    When a/m is small, empty components have weights too tiny for any birth to propose, and this moves m.
    """
    cdef int k, empty = -1, occupied = 0, m = mix.m
    cdef int proposed = m + 2 * below(mix.rng, 2) - 1
    for k in range(m):
        occupied += mix.components[k].size > 0
    if proposed < occupied or mix.a > 2 * occupied:
        return 0
    cdef int larger = max(m, proposed)
    cdef double log_ratio = log_m_prior(mix, proposed) - log_m_prior(mix, m)
    log_ratio += (proposed - m) * log(larger / <double> (larger - occupied))
    for k in range(m):
        if mix.components[k].size > 0:
            log_ratio += log_group_factor(mix, proposed, mix.components[k].size)
            log_ratio -= log_group_factor(mix, m, mix.components[k].size)
    if not accept(mix.rng, log_ratio):
        return 0
    if proposed > m:
        reserve(mix, proposed)
        draw_component(mix, mix.components[m].theta)
        mix.components[m].size = mix.components[m].first = mix.components[m].stop = 0
        if mix.on_counts:
            memset(mix.components[m].tally, 0, mix.rows * sizeof(double))
        mix.m = proposed
        return 0
    # Which empty one goes must not depend on its place or its parameters.
    for _ in range(1 + below(mix.rng, m - occupied)):
        empty += 1
        while mix.components[empty].size > 0:
            empty += 1
    remove_component(mix, empty)
    return 0
