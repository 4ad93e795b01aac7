"""Split, merge, birth and death, judged on the likelihood with allocations and latents integrated out.

A proposal costs one or two components' likelihoods and a pass over the distinct rows. Components have no
order, so the posterior of m + 1 of them carries a factor m + 1 against that of m. Each move and its reverse
share one function for the ratio, written for the direction that adds a component.
"""

from libc cimport math
from libc.math cimport log1p

from mixexp.core_cython.likelihood cimport evaluate_components, sum_components
from mixexp.core_cython.model cimport (
    BLOCK,
    CATEGORICAL,
    Column,
    Component,
    block_count,
    block_size,
    normalize_weights,
    remove_component,
    reserve,
    swap_components,
)
from mixexp.core_cython.prior cimport cache_prior_constants, draw_component, log_component_prior, log_weights_prior
from mixexp.core_cython.rng cimport accept, below, exponential, gamma, uniform
from mixexp.core_cython.special cimport LANES, dispatched, lane_sum, log
from mixexp.core_cython.split_map cimport Split, merge_parameters, split_parameters


cdef struct Change:
    # New totals are scale * total + Σ weight * likelihood, over components that come or, negatively, go.
    double scale
    double[3] weight
    (const double*)[3] likelihood


cdef int collapsed_moves(Mixture* mix, int split_merges, int birth_deaths, Tries* splits, Tries* births) except -1 nogil:
    """Needs fresh likelihoods, and leaves them fresh."""
    cdef int move, moves = split_merges + birth_deaths
    cdef bint adding, accepted
    cdef Tries* tries
    cache_prior_constants(mix)
    for move in range(moves):
        reserve(mix, mix.m + 2)
        adding = below(mix.rng, 2)
        # Births are spread evenly among the splits.
        if (move + 1) * birth_deaths // moves > move * birth_deaths // moves:
            tries, accepted = births, birth(mix) if adding else mix.m > 1 and death(mix)
        else:
            tries, accepted = splits, split(mix) if adding else mix.m > 1 and merge(mix)
        tries.proposed += 1
        if accepted:
            tries.accepted += 1
            normalize_weights(mix)
            sum_components(mix)
    return 0


cdef bint split(Mixture* mix) noexcept nogil:
    cdef int m = mix.m, k = below(mix.rng, m)
    cdef Component* whole = &mix.components[k]
    cdef Component* first = &mix.components[m]
    cdef Component* second = &mix.components[m + 1]
    cdef double u = gamma(mix.rng, 2)
    u /= u + gamma(mix.rng, 2)
    cdef Split parts = Split(whole.weight, u, whole.theta, first.theta, second.theta)
    cdef double log_ratio = split_parameters(mix, &parts)
    first.log_weight, second.log_weight = whole.log_weight + math.log(u), whole.log_weight + log1p(-u)
    log_ratio += log_split_ratio(mix, m, k, k, whole, first, second, &parts)
    evaluate_components(mix, first, 2)
    if not accept(mix.rng, log_ratio + log_split_gain(mix, &parts, whole, first, second, 1)):
        return False
    swap_components(mix, k, m + 1)
    mix.m += 1
    return True


cdef bint merge(Mixture* mix) noexcept nogil:
    cdef int m = mix.m, k = below(mix.rng, m)
    cdef int other = draw_neighbour(mix, k)
    cdef Component* whole = &mix.components[m]
    cdef Component* first = &mix.components[k]
    cdef Component* second = &mix.components[other]
    cdef double u = 1 / (1 + math.exp(second.log_weight - first.log_weight))
    if not 0 < u < 1:
        return False
    whole.log_weight = first.log_weight - math.log(u)
    cdef Split parts = Split(first.weight + second.weight, u, whole.theta, first.theta, second.theta)
    cdef double log_ratio = -merge_parameters(mix, &parts)
    log_ratio -= log_split_ratio(mix, m - 1, k, other, whole, first, second, &parts)
    evaluate_components(mix, whole, 1)
    if not accept(mix.rng, log_ratio + log_split_gain(mix, &parts, whole, first, second, -1)):
        return False
    swap_components(mix, k, m)
    remove_component(mix, other)
    return True


cdef double log_split_ratio(
    const Mixture* mix, int m, int skip, int also_skip,
    const Component* whole, const Component* first, const Component* second, const Split* parts,
) noexcept nogil:
    """The prior and proposal terms of going from m components to m + 1. Two indices mark those that change."""
    cdef double others = 0, pair = closeness(mix, first.theta, second.theta)
    cdef double near_first = pair, near_second = pair, u = parts.share
    cdef int k
    for k in range(mix.m):
        if k != skip and k != also_skip:
            others += mix.components[k].log_weight
            near_first += closeness(mix, first.theta, mix.components[k].theta)
            near_second += closeness(mix, second.theta, mix.components[k].theta)
    cdef double prior = (
        log_weights_prior(mix, m + 1, others + first.log_weight + second.log_weight)
        - log_weights_prior(mix, m, others + whole.log_weight)
        + log_component_prior(mix, first.theta)
        + log_component_prior(mix, second.theta)
        - log_component_prior(mix, whole.theta)
    )
    # The merge picks this pair with chance (pair / near_first + pair / near_second) / (m + 1). The split picks
    # one of m, draws u from Beta(2, 2), and reaches the pair in either order. The weights' Jacobian is the whole's.
    return prior + whole.log_weight + math.log(m * (pair / near_first + pair / near_second) / (12 * u * (1 - u)))


cdef inline double closeness(const Mixture* mix, const double* first, const double* second) noexcept nogil:
    cdef const Column* column
    cdef double distance = 1, gap
    cdef int j
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout != CATEGORICAL:
            gap = first[column.start] - second[column.start]
            distance += column.shared * gap * gap
    return 1 / (distance * distance)


cdef int draw_neighbour(const Mixture* mix, int k) noexcept nogil:
    cdef double* cumulative = mix.work
    cdef double total = 0
    cdef int other, chosen = 0
    for other in range(mix.m):
        if other != k:
            total += closeness(mix, mix.components[k].theta, mix.components[other].theta)
        cumulative[other] = total
    total *= uniform(mix.rng)
    for other in range(mix.m - 1):
        chosen += cumulative[other] < total
    return chosen


cdef double log_split_gain(
    const Mixture* mix, const Split* parts, const Component* whole, const Component* first, const Component* second,
    double sign,
) noexcept nogil:
    """The change in log likelihood from splitting, or with a negative sign from merging."""
    cdef double weight = sign * parts.weight, gain
    cdef Change change = Change(
        1, [-weight, weight * parts.share, weight * (1 - parts.share)],
        [whole.likelihood, first.likelihood, second.likelihood],
    )
    _log_gain(mix, &change, &gain)
    return gain


cdef bint birth(Mixture* mix) noexcept nogil:
    cdef int k, m = mix.m
    cdef Component* born = &mix.components[m]
    cdef double log_rest = -exponential(mix.rng) / birth_shape(mix, m)
    cdef double weight = -math.expm1(log_rest), others = 0
    for k in range(m):
        others += mix.components[k].log_weight
    draw_component(mix, born.theta)
    evaluate_components(mix, born, 1)
    cdef double log_ratio = log_birth_ratio(mix, m, others, math.log(weight), log_rest)
    if not accept(mix.rng, log_ratio + log_single_gain(mix, 1 - weight, weight, born)):
        return False
    born.log_weight = math.log(weight) - log_rest
    mix.m += 1
    return True


cdef bint death(Mixture* mix) noexcept nogil:
    cdef int k, dying = below(mix.rng, mix.m)
    cdef const Component* component = &mix.components[dying]
    cdef double log_rest = log1p(-component.weight), others = 0, scale = 1 / (1 - component.weight)
    for k in range(mix.m):
        if k != dying:
            others += mix.components[k].log_weight - log_rest
    cdef double log_ratio = -log_birth_ratio(mix, mix.m - 1, others, component.log_weight, log_rest)
    if not accept(mix.rng, log_ratio + log_single_gain(mix, scale, -scale * component.weight, component)):
        return False
    remove_component(mix, dying)
    return True


cdef inline double birth_shape(const Mixture* mix, int m) noexcept nogil:
    """A new weight is Beta(1, this): a draw from the prior can claim only a few dozen observations."""
    return 4 * m + mix.n / 50


cdef double log_birth_ratio(
    const Mixture* mix, int m, double sum_log_weights, double log_weight, double log_rest
) noexcept nogil:
    """From m components to m + 1. The newborn's prior cancels its proposal, and m + 1 the choice of a death."""
    cdef double shape = birth_shape(mix, m)
    return (
        log_weights_prior(mix, m + 1, sum_log_weights + m * log_rest + log_weight)
        - log_weights_prior(mix, m, sum_log_weights)
        + (m - 1) * log_rest
        - (math.log(shape) + (shape - 1) * log_rest)
    )


cdef double log_single_gain(const Mixture* mix, double scale, double weight, const Component* component) noexcept nogil:
    cdef const double* likelihood = component.likelihood
    cdef Change change = Change(scale, [weight, 0, 0], [likelihood, likelihood, likelihood])
    cdef double gain
    _log_gain(mix, &change, &gain)
    return gain


cdef dispatched _log_gain(const Mixture* mix, const Change* change, double* gain) noexcept nogil:
    """Σ count log(new total / total). A total that rounding has taken to zero or below counts as e^-709."""
    cdef double[BLOCK] terms
    cdef double[LANES] sums
    cdef const double* total
    cdef double changed
    cdef Py_ssize_t block, start
    cdef int i, lane, count
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(block_count(mix.rows)):
        start = block * BLOCK
        total, count = mix.total + start, (block_size(start, mix.rows) + LANES - 1) // LANES * LANES
        for i in range(count):
            changed = change.scale + (
                change.weight[0] * change.likelihood[0][start + i]
                + change.weight[1] * change.likelihood[1][start + i]
                + change.weight[2] * change.likelihood[2][start + i]
            ) / total[i]
            terms[i] = mix.counts[start + i] * log(changed if changed > 0 else 0.0)
        for i in range(count // LANES):
            for lane in range(LANES):
                sums[lane] += terms[i * LANES + lane]
    gain[0] = lane_sum(sums)
