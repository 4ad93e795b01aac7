"""Split, merge, resplit, birth and death, judged on the likelihood with allocations and latents integrated out.

A proposal costs one or two components' likelihoods and a pass over the distinct rows. Components have no
order, so the posterior of m + 1 of them carries a factor m + 1 against that of m. Each move and its reverse
share one function for the ratio, written for the direction that adds a component.
"""

from libc cimport math
from libc.math cimport log1p

from mixexp.core_cython.mixture.likelihood cimport evaluate_components, sum_components
from mixexp.core_cython.mixture.model cimport (
    CATEGORICAL,
    Column,
    most_components,
    normalize_weights,
    remove_component,
    reserve,
    swap_components,
)
from mixexp.core_cython.mixture.moves.split_map cimport Split, log_gap_density, merge_parameters, split_parameters
from mixexp.core_cython.mixture.prior cimport (
    cache_prior_constants,
    draw_component,
    log_component_prior,
    log_weights_prior,
)
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.rng cimport accept, below, exponential, gamma, normal, uniform
from mixexp.core_cython.numerics.special cimport LANES, dispatched, dot, log


cdef struct Change:
    # New totals are scale * total + Σ weight * likelihood, over components that come or, negatively, go.
    double scale
    int count
    double[4] weight
    (const double*)[4] likelihood


cdef prepare_collapsed(Model model, CollapsedScratch* scratch):
    scratch.gaps, scratch.closeness = model.doubles(model.mix.width), model.doubles(most_components())


cdef int collapsed_moves(Mixture* mix, CollapsedScratch* scratch, const int* counts, Tries* tries) except -1 nogil:
    """So many of each kind of move, interleaved. Needs fresh likelihoods, and leaves them fresh."""
    cdef int turn, kind, turns = max(counts[SPLIT_MERGE], counts[BIRTH_DEATH], counts[RESPLIT])
    cache_prior_constants(mix)
    for turn in range(turns):
        for kind in range(COLLAPSED_KINDS):
            if (turn + 1) * counts[kind] // turns == turn * counts[kind] // turns:
                continue
            reserve(mix, mix.m + 3)
            tries[kind].proposed += 1
            if propose(mix, scratch, kind):
                tries[kind].accepted += 1
                normalize_weights(mix)
                sum_components(mix)
    return 0


cdef inline bint propose(Mixture* mix, CollapsedScratch* scratch, int kind) noexcept nogil:
    if kind == RESPLIT:
        return mix.m > 1 and resplit(mix, scratch)
    if below(mix.rng, 2):
        return split(mix, scratch) if kind == SPLIT_MERGE else birth(mix)
    return mix.m > 1 and (merge(mix, scratch) if kind == SPLIT_MERGE else death(mix))


cdef bint split(Mixture* mix, CollapsedScratch* scratch) noexcept nogil:
    cdef int m = mix.m, k = below(mix.rng, m)
    cdef Component* whole = &mix.components[k]
    cdef Component* children = &mix.components[m]
    cdef double u = gamma(mix.rng, 2)
    u /= u + gamma(mix.rng, 2)
    cdef Split parts = Split(whole.weight, u, whole.theta, children[0].theta, children[1].theta, scratch.gaps)
    cdef double log_ratio = -log_gap_density(mix, &parts, True)
    log_ratio += split_parameters(mix, &parts)
    share_weight(whole, u, children)
    log_ratio += log_split_ratio(mix, m, k, k, whole, &children[0], &children[1], u)
    evaluate_components(mix, children, 2)
    if not accept(mix.rng, log_ratio + log_gain(mix, 1, children, 2, whole, NULL)):
        return False
    swap_components(mix, k, m + 1)
    mix.m += 1
    return True


cdef inline void share_weight(const Component* whole, double u, Component* children) noexcept nogil:
    children[0].weight, children[0].log_weight = whole.weight * u, whole.log_weight + math.log(u)
    children[1].weight, children[1].log_weight = whole.weight * (1 - u), whole.log_weight + log1p(-u)


cdef double merge_pair(Mixture* mix, int k, int other, Component* whole, double* gaps, Split* parts) noexcept nogil:
    """Fill in the merger of two components. Returns the ratio of the split that undoes it, but for its gaps."""
    cdef const Component* first = &mix.components[k]
    cdef const Component* second = &mix.components[other]
    cdef double u = 1 / (1 + math.exp(second.log_weight - first.log_weight))
    if not 0 < u < 1:
        return math.NAN
    whole.weight, whole.log_weight = first.weight + second.weight, first.log_weight - math.log(u)
    parts[0] = Split(whole.weight, u, whole.theta, first.theta, second.theta, gaps)
    cdef double log_jacobian = merge_parameters(mix, parts)
    return log_jacobian + log_split_ratio(mix, mix.m - 1, k, other, whole, first, second, u)


cdef bint merge(Mixture* mix, CollapsedScratch* scratch) noexcept nogil:
    cdef int m = mix.m, k = below(mix.rng, m)
    cdef int other = draw_neighbour(mix, k, scratch.closeness)
    cdef Component* whole = &mix.components[m]
    cdef Split parts
    cdef double log_ratio = -merge_pair(mix, k, other, whole, scratch.gaps, &parts)
    if math.isnan(log_ratio):
        return False
    log_ratio += log_gap_density(mix, &parts, False)
    evaluate_components(mix, whole, 1)
    if not accept(mix.rng, log_ratio + log_gain(mix, 1, whole, 1, &mix.components[k], &mix.components[other])):
        return False
    swap_components(mix, k, m)
    remove_component(mix, other)
    return True


cdef bint resplit(Mixture* mix, CollapsedScratch* scratch) noexcept nogil:
    """Merge two neighbours and split them again, after a random step in their shares or in one column's gaps.

    Overlapping components can trade weight and shape almost freely, but the sweep does so in steps of 1/√n.
    """
    cdef int m = mix.m, k = below(mix.rng, m)
    cdef int other = draw_neighbour(mix, k, scratch.closeness), i
    cdef Component* children = &mix.components[m]
    cdef Component* whole = &mix.components[m + 2]
    cdef const Column* column = &mix.columns[below(mix.rng, mix.d)]
    cdef Split parts
    cdef double log_ratio = -merge_pair(mix, k, other, whole, scratch.gaps, &parts)
    if math.isnan(log_ratio):
        return False
    # Steps of many sizes, since how freely a pair can move depends on its overlap.
    cdef double u = parts.share, step = 0.7 * math.pow(1 + mix.n * whole.weight, -0.3 * uniform(mix.rng))
    if below(mix.rng, 2):
        parts.share = 1 / (1 + (1 - u) / u * math.exp(4 * step * normal(mix.rng)))
        if not 0 < parts.share < 1:
            return False
        # Once for the step on the logit scale, once to undo the Beta(2, 2) density in the split ratios.
        log_ratio += 2 * math.log(parts.share * (1 - parts.share) / (u * (1 - u)))
    else:
        for i in range(column.size + (column.layout != CATEGORICAL)):
            parts.gaps[column.start + i] += step * normal(mix.rng) / math.sqrt(column.size)
    parts.first, parts.second = children[0].theta, children[1].theta
    log_ratio += split_parameters(mix, &parts)
    share_weight(whole, parts.share, children)
    log_ratio += log_split_ratio(mix, m - 1, k, other, whole, &children[0], &children[1], parts.share)
    evaluate_components(mix, children, 2)
    if not accept(mix.rng, log_ratio + log_gain(mix, 1, children, 2, &mix.components[k], &mix.components[other])):
        return False
    swap_components(mix, k, m)
    swap_components(mix, other, m + 1)
    return True


cdef double log_split_ratio(
    const Mixture* mix, int m, int skip, int also_skip,
    const Component* whole, const Component* first, const Component* second, double u,
) noexcept nogil:
    """The prior and proposal terms of going from m components to m + 1. Two indices mark those that change."""
    cdef double others = 0, pair = closeness(mix, first.theta, second.theta)
    cdef double near_first = pair, near_second = pair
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


cdef int draw_neighbour(const Mixture* mix, int k, double* cumulative) noexcept nogil:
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
    born.weight = weight / (1 - weight)
    if not accept(mix.rng, log_ratio + log_gain(mix, 1 - weight, born, 1, NULL, NULL)):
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
    if not accept(mix.rng, log_ratio + log_gain(mix, scale, NULL, 0, component, NULL)):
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


cdef double log_gain(
    const Mixture* mix, double scale, const Component* coming, int count, const Component* going,
    const Component* also_going,
) noexcept nogil:
    """The change in log likelihood when components come and go, and all weights are then scaled."""
    cdef Change change
    cdef double gain
    cdef int k
    change.scale, change.count = scale, 0
    for k in range(count):
        add_term(&change, &coming[k], scale)
    add_term(&change, going, -scale)
    add_term(&change, also_going, -scale)
    _log_gain(mix, &change, &gain)
    return gain


cdef inline void add_term(Change* change, const Component* component, double sign) noexcept nogil:
    if component != NULL:
        change.weight[change.count], change.likelihood[change.count] = sign * component.weight, component.likelihood
        change.count += 1


cdef dispatched _log_gain(const Mixture* mix, const Change* change, double* gain) noexcept nogil:
    """Σ count log(new total / total). A fall so steep that it is lost in rounding counts as e^-709.

    With gates such a fall could count as a gain, so it is refused, and so is the rise that would undo it.
    """
    cdef double[BLOCK] terms
    cdef const double* likelihood
    cdef Py_ssize_t block, start
    cdef int i, term, count, too_steep = 0
    gain[0] = 0
    for block in range(block_count(mix.rows)):
        start = block * BLOCK
        count = (block_size(start, mix.rows) + LANES - 1) // LANES * LANES
        for i in range(count):
            terms[i] = change.weight[0] * change.likelihood[0][start + i]
        for term in range(1, change.count):
            likelihood = change.likelihood[term] + start
            for i in range(count):
                terms[i] += change.weight[term] * likelihood[i]
        for i in range(count):
            terms[i] = change.scale + terms[i] / mix.total[start + i]
        if mix.has_gates:
            for i in range(block_size(start, mix.rows)):
                too_steep += not 1e-12 < terms[i] < 1e12
        for i in range(count):
            terms[i] = log(terms[i] if terms[i] > 1e-13 else 0.0)
        gain[0] += dot(mix.counts + start, terms, count)
    if too_steep:
        gain[0] = math.NAN
