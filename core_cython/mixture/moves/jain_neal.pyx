"""Jain and Neal's (2004) split-merge move on the partition, given h and the latents.

α, m, μ, ν and the category probabilities are all integrated out. m is then drawn given the partition, and the
caller must draw the others before anything uses them.
"""

from libc.math cimport INFINITY, exp, fabs, lgamma, log, log1p
from libc.string cimport memcpy, memset

from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, most_components, reserve
from mixexp.core_cython.mixture.prior cimport draw_component, log_group_factor, log_m_prior
from mixexp.core_cython.mixture.sweep.allocation cimport sort_members
from mixexp.core_cython.numerics.rng cimport accept, below, uniform

cdef enum:
    LAUNCH_SCANS = 3


cdef prepare_jain_neal(Model model, JainNealScratch* scratch):
    cdef Py_ssize_t n = model.mix.members, side
    scratch.pair.member, scratch.pair.side = model.ints(n), model.ints(n)
    for side in range(2):
        scratch.pair.groups[side] = Group(0, 0, 0, model.doubles(model.mix.width), model.doubles(model.mix.d))
    scratch.cursor = model.ints(most_components())
    scratch.place, scratch.source, scratch.copy = model.ints(n), model.ints(n), model.doubles(n)


cdef int jain_neal(Mixture* mix, JainNealScratch* scratch, Tries* tries) except -1 nogil:
    """Needs stored latents, and keeps them in step with the members."""
    cdef int k, occupied = label_groups(mix)
    tries.proposed += 1
    reserve(mix, occupied + 1)
    if mix.members > 1 and split_or_merge(mix, scratch.pair, occupied):
        tries.accepted += 1
        mix.m = occupied + 1
        regroup(mix, scratch)
        occupied = label_groups(mix)
    cdef int m = draw_m(mix, occupied)
    reserve(mix, m)
    mix.m = m
    regroup(mix, scratch)
    # The conjugate draws that follow take steps from some starting value.
    for k in range(m):
        draw_component(mix, mix.components[k].theta)
    return 0


cdef int label_groups(Mixture* mix) noexcept nogil:
    """Number the occupied groups from 0, in `labels` and in the components' sizes. Returns how many there are."""
    cdef Py_ssize_t member
    cdef int k, occupied = 0
    for k in range(mix.m):
        if mix.components[k].stop > mix.components[k].first:
            for member in range(mix.components[k].first, mix.components[k].stop):
                mix.labels[member] = occupied
            mix.components[occupied].size = mix.components[k].stop - mix.components[k].first
            occupied += 1
    return occupied


cdef void regroup(Mixture* mix, const JainNealScratch* scratch) noexcept nogil:
    """Sort the members and their latents by their new labels."""
    cdef Py_ssize_t n = mix.members, member
    cdef double* copy = scratch.copy
    cdef int* place = scratch.place
    cdef int* source = scratch.source
    cdef int j
    for member in range(n):
        place[member] = <int> member
    sort_members(mix, place, source, scratch.cursor)
    memcpy(place, mix.member_row, n * sizeof(int))
    for member in range(n):
        mix.member_row[member] = place[source[member]]
    for j in range(mix.d):
        memcpy(copy, mix.latents + j * n, n * sizeof(double))
        for member in range(n):
            mix.latents[j * n + member] = copy[source[member]]


cdef bint split_or_merge(Mixture* mix, Pair pair, int occupied) noexcept nogil:
    cdef int* labels = mix.labels
    cdef int first = below(mix.rng, <int> mix.members), second = below(mix.rng, <int> mix.members - 1)
    second += second >= first
    cdef int kept = labels[first], other = labels[second]
    cdef bint splitting = kept == other
    cdef Py_ssize_t i
    launch(mix, first, second, &pair)
    for _ in range(LAUNCH_SCANS):
        restricted_scan(mix, &pair, -1)
    cdef double log_proposal = restricted_scan(mix, &pair, -1 if splitting else other)
    cdef double log_ratio = pair.groups[0].log_marginal + pair.groups[1].log_marginal - log_proposal
    cdef double first_size = pair.groups[0].size, second_size = pair.groups[1].size
    for i in range(pair.count):
        if pair.side[i]:
            move_member(mix, &pair.groups[0], pair.member[i], 1)
    log_ratio -= log_marginal(mix, &pair.groups[0])

    cdef int added = occupied if splitting else other
    log_ratio += log_partition_with(mix, occupied + splitting, kept, first_size, added, second_size)
    log_ratio -= log_partition_with(mix, occupied + splitting, kept, first_size + second_size, added, 0)
    if not accept(mix.rng, log_ratio if splitting else -log_ratio):
        mix.components[kept].size = first_size + splitting * second_size
        mix.components[added].size = (not splitting) * second_size
        return False
    for i in range(pair.count):
        labels[pair.member[i]] = added if splitting and pair.side[i] else kept
    return True


cdef void launch(Mixture* mix, int first, int second, Pair* pair) noexcept nogil:
    """Gather the members of the anchors' groups and deal them at random to the two sides."""
    cdef const int* labels = mix.labels
    cdef int member, other, side
    cdef Py_ssize_t i
    for side in range(2):
        memset(pair.groups[side].sums, 0, mix.width * sizeof(double))
        memset(pair.groups[side].seen, 0, mix.d * sizeof(double))
        pair.groups[side].size = pair.groups[side].log_categories = 0
    pair.member[0], pair.member[1], pair.count = first, second, 2
    for member in range(mix.members):
        if member != first and member != second and labels[member] in (labels[first], labels[second]):
            pair.member[pair.count] = member
            pair.count += 1
    # Members are stored group by group. The scans' order must not tell which state the move started from.
    for i in range(3, pair.count):
        other = 2 + below(mix.rng, <int> i - 1)
        pair.member[i], pair.member[other] = pair.member[other], pair.member[i]
    for i in range(pair.count):
        pair.side[i] = <int> i if i < 2 else below(mix.rng, 2)
        move_member(mix, &pair.groups[pair.side[i]], pair.member[i], 1)
    for side in range(2):
        pair.groups[side].log_marginal = log_marginal(mix, &pair.groups[side])


cdef double restricted_scan(Mixture* mix, Pair* pair, int forced) noexcept nogil:
    """One Gibbs scan between the sides, and its log probability.

    With `forced` >= 0 nothing is drawn: members with that label go to the second side, the rest to the first.
    """
    cdef Group* home
    cdef Group* away
    cdef double total = 0, home_without, away_with, log_odds, log_leave
    cdef Py_ssize_t i
    cdef int member
    cdef bint leaves
    for i in range(2, pair.count):
        member, home, away = pair.member[i], &pair.groups[pair.side[i]], &pair.groups[1 - pair.side[i]]
        move_member(mix, home, member, -1)
        move_member(mix, away, member, 1)
        home_without, away_with = log_marginal(mix, home), log_marginal(mix, away)
        log_odds = log((away.size - 1) / home.size) + away_with + home_without - away.log_marginal - home.log_marginal
        log_leave = min(log_odds, 0.0) - log1p(exp(-fabs(log_odds)))
        if forced < 0:
            leaves = uniform(mix.rng) < exp(log_leave)
        else:
            leaves = (mix.labels[member] == forced) != pair.side[i]
        if leaves:
            total += log_leave
            pair.side[i] = 1 - pair.side[i]
            home.log_marginal, away.log_marginal = home_without, away_with
        else:
            total += log_leave - log_odds
            move_member(mix, away, member, -1)
            move_member(mix, home, member, 1)
    return total


cdef void move_member(const Mixture* mix, Group* group, int member, double sign) noexcept nogil:
    """Add the member to the group, or with a negative sign take it out."""
    cdef const Column* column
    cdef double* sums
    cdef double y, leaving = sign < 0
    cdef int j, c
    group.size += sign
    for j in range(mix.d):
        column, sums = &mix.columns[j], group.sums + mix.columns[j].start
        if column.layout != CATEGORICAL:
            y = mix.latents[j * mix.members + member] - column.centre[0]
            sums[0] += sign * y
            sums[1] += sign * y * y
            continue
        c = column.cell[mix.member_row[member]] - column.table_start
        if c < column.size:
            y = (column.shared + (sums[c] - leaving)) / (column.size * column.shared + (group.seen[j] - leaving))
            group.log_categories += sign * log(y)
            sums[c] += sign
            group.seen[j] += sign


cdef double log_marginal(const Mixture* mix, const Group* group) noexcept nogil:
    """The group's marginal likelihood, less the factor that each member brings to any group."""
    cdef const Column* column
    cdef const double* sums
    cdef double total = group.log_categories, h, precision, shape, rate
    cdef int j
    for j in range(mix.d):
        column, sums = &mix.columns[j], group.sums + mix.columns[j].start
        if column.layout != CATEGORICAL:
            h = column.shared
            precision, shape = column.precision[0] + h * group.size, column.nu_shape + 0.5 * group.size
            rate = column.nu_rate + 0.5 * h * (sums[1] - h * sums[0] * sums[0] / precision)
            total += 0.5 * log(column.precision[0] / precision) + lgamma(shape) - shape * log(rate)
            total += column.nu_shape * log(column.nu_rate) - lgamma(column.nu_shape)
    return total


cdef double log_partition_with(
    Mixture* mix, int labels, int first, double first_size, int second, double second_size
) noexcept nogil:
    """The log probability of the partition once two of its groups have these sizes."""
    mix.components[first].size, mix.components[second].size = first_size, second_size
    cdef int last
    return sum_over_m(mix, labels, INFINITY, &last)


cdef int draw_m(Mixture* mix, int occupied) noexcept nogil:
    cdef int m
    cdef double log_total = sum_over_m(mix, occupied, INFINITY, &m)
    sum_over_m(mix, occupied, log_total + log(uniform(mix.rng)), &m)
    return m


cdef double sum_over_m(const Mixture* mix, int labels, double stop_at, int* last) noexcept nogil:
    """log Σ_m Π(m) m! / (m - t)! Π_k Γ(a/m + n_k) / Γ(a/m), over m from the number t of occupied groups.

    The sum ends, at m = `last`, when it reaches `stop_at` or its terms are falling and lost in rounding.
    """
    cdef double total = -INFINITY, term, previous = -INFINITY
    cdef int k, occupied = 0
    for k in range(labels):
        occupied += mix.components[k].size > 0
    cdef int m = occupied
    while True:
        term = log_m_prior(mix, m) + lgamma(m + 1) - lgamma(m - occupied + 1)
        for k in range(labels):
            term += log_group_factor(mix, m, mix.components[k].size)
        total = max(total, term) + log1p(exp(-fabs(total - term)))
        if total >= stop_at or (term < previous and term < total - 36):
            last[0] = m
            return total
        previous, m = term, m + 1
