"""The reversible jump that adds or deletes one term, with a piecewise exponential proposal.

With the term taken out, a coefficient t multiplies row i's density by

    (1 + t α_i)² / (1 + t β_i + t² γ_i),    α = p_k p_l / g,    β = 2 c_k p_l / Z,    γ = p_l² / Z.

Whatever shapes the proposal is a function of that reduced state alone, which makes the move reversible.
"""

from libc.math cimport INFINITY, exp, expm1, fabs, log1p, pi, sqrt
from libc.string cimport memcpy

from mixexp.core_cython.polynomial.series cimport BLOCK, total
from mixexp.core_cython.numerics.rng cimport accept, exponential, normal, uniform
from mixexp.core_cython.numerics.special cimport dispatched, log

cdef enum:
    KNOTS = 5
    NEWTON_STEPS = 5

# Without this share of the prior in the proposal, the chain sticks at the zeros of the likelihood.
cdef double PRIOR_SHARE = 0.05
# The screen may be wrong, so it lets at least exp(-SCREEN_LIMIT) of the proposals through.
cdef double SCREEN_LIMIT = 4


cdef struct Line:
    # The posterior along one coefficient.
    Py_ssize_t blocks
    const double* counts
    double* ratios  # α, β and γ, block by block
    double precision  # of the prior


cdef struct Bend:
    double slope
    double curvature  # minus the second derivative


cdef struct Proposal:
    double lower, upper  # the walls
    # Piece j ends at knot j. The first and the last are the tails.
    double knots[KNOTS]
    double heights[KNOTS]  # log density, up to a constant
    double slopes[KNOTS + 1]
    double masses[KNOTS + 1]


cdef dispatched take_out(Series series, int term, double* ratios, Bend* bend) noexcept nogil:
    """Give the log likelihood's bend at t = 0, and fill in α, β and γ unless `ratios` is NULL."""
    cdef double own[3 * BLOCK]
    cdef double slopes[BLOCK]
    cdef double curvatures[BLOCK]
    cdef const float* p_k = &series.y_basis[series.k[term], 0]
    cdef const float* p_l = &series.x_basis[series.x_function[term], 0]
    cdef const double* c = &series.c[series.k[term], 0]
    cdef const double* g = &series.g[0]
    cdef const double* z = &series.z[0]
    cdef const double* counts = &series.counts[0]
    cdef double a = series.a[term], step, reduced_g, reduced_z, both, alpha, beta, gamma
    cdef Py_ssize_t block, i, row
    for i in range(BLOCK):
        slopes[i] = curvatures[i] = 0
    for block in range(series.blocks):
        for i in range(BLOCK):
            row = block * BLOCK + i
            step = a * p_l[row]
            reduced_g, reduced_z = g[row] - step * p_k[row], z[row] - step * (2 * c[row] - step)
            both = p_l[row] / (reduced_g * reduced_z)
            alpha, beta = both * reduced_z * p_k[row], both * reduced_g * 2 * (c[row] - step)
            gamma = both * reduced_g * p_l[row]
            own[i], own[BLOCK + i], own[2 * BLOCK + i] = alpha, beta, gamma
            slopes[i] += counts[row] * (2 * alpha - beta)
            curvatures[i] += counts[row] * (2 * (alpha * alpha + gamma) - beta * beta)
        if ratios != NULL:
            memcpy(ratios + 3 * BLOCK * block, own, sizeof(own))
    bend[0] = Bend(total(slopes, BLOCK), total(curvatures, BLOCK))


cdef dispatched bend_at(const Line* line, double t, Bend* bend) noexcept nogil:
    """Of the log likelihood."""
    cdef double slopes[BLOCK]
    cdef double curvatures[BLOCK]
    cdef const double* ratios
    cdef double gamma, above, below, both, first, second
    cdef Py_ssize_t block, i
    for i in range(BLOCK):
        slopes[i] = curvatures[i] = 0
    for block in range(line.blocks):
        ratios = line.ratios + 3 * BLOCK * block
        for i in range(BLOCK):
            gamma = ratios[2 * BLOCK + i]
            above, below = 1 + t * ratios[i], 1 + t * (ratios[BLOCK + i] + t * gamma)
            both = 1 / (above * below)
            first, second = ratios[i] * below * both, (ratios[BLOCK + i] + 2 * t * gamma) * above * both
            slopes[i] += line.counts[block * BLOCK + i] * (2 * first - second)
            curvatures[i] += line.counts[block * BLOCK + i] * (
                2 * (first * first + gamma * above * both) - second * second)
    bend[0] = Bend(total(slopes, BLOCK), total(curvatures, BLOCK))


cdef dispatched add_gain(const Line* line, double t, double* gain) noexcept nogil:
    """Add the log likelihood at t less that at 0."""
    cdef double sums[BLOCK]
    cdef const double* ratios
    cdef double above, below
    cdef Py_ssize_t block, i
    for i in range(BLOCK):
        sums[i] = 0
    for block in range(line.blocks):
        ratios = line.ratios + 3 * BLOCK * block
        for i in range(BLOCK):
            above, below = 1 + t * ratios[i], 1 + t * (ratios[BLOCK + i] + t * ratios[2 * BLOCK + i])
            sums[i] += line.counts[block * BLOCK + i] * log(above * above / below)
    gain[0] += total(sums, BLOCK)


cdef dispatched find_walls(const Line* line, double* lower, double* upper) noexcept nogil:
    """The zeros of the likelihood nearest to t = 0, which lie at -1 / α."""
    cdef double least[BLOCK]
    cdef double most[BLOCK]
    cdef Py_ssize_t block, i
    for i in range(BLOCK):
        least[i], most[i] = -1e-300, 1e-300
    for block in range(line.blocks):
        for i in range(BLOCK):
            least[i] = min(least[i], line.ratios[3 * BLOCK * block + i])
            most[i] = max(most[i], line.ratios[3 * BLOCK * block + i])
    for i in range(BLOCK):
        least[0], most[0] = min(least[0], least[i]), max(most[0], most[i])
    lower[0], upper[0] = -1 / most[0], -1 / least[0]


cdef inline double log_prior(const Line* line, double t) noexcept nogil:
    return 0.5 * (log(line.precision / (2 * pi)) - line.precision * t * t)


cdef double log_posterior(const Line* line, double t) noexcept nogil:
    cdef double result = log_prior(line, t)
    add_gain(line, t, &result)
    return result


cdef inline Bend with_prior(const Line* line, double t, Bend bend) noexcept nogil:
    return Bend(bend.slope - line.precision * t, max(bend.curvature, 0.0) + line.precision)


cdef Proposal build_proposal(const Line* line, Bend bend) noexcept nogil:
    """Knots on the mode ± 3 sd, short of the walls. `bend` is the posterior's at t = 0."""
    cdef Proposal q
    cdef double step, sd, mode = 0
    cdef int j, _
    find_walls(line, &q.lower, &q.upper)
    for _ in range(NEWTON_STEPS):
        step = min(max(bend.slope / bend.curvature, 0.8 * (q.lower - mode)), 0.8 * (q.upper - mode))
        mode += step
        if step * step * bend.curvature < 0.1:
            break
        bend_at(line, mode, &bend)
        bend = with_prior(line, mode, bend)
    sd = 1 / sqrt(bend.curvature)
    for j in range(KNOTS):
        step = 2.0 * j / (KNOTS - 1) - 1
        q.knots[j] = mode + step * min(3 * sd, 0.9 * (mode - q.lower if step < 0 else q.upper - mode))
        q.heights[j] = log_posterior(line, q.knots[j])
    interpolate(&q, 1 / sd)
    return q


cdef void interpolate(Proposal* q, double least_decay) noexcept nogil:
    """Join the knots by lines in the log density, add tails that decay, and scale to a mass of one."""
    cdef double width, rise, mass, top = -INFINITY
    cdef int j
    for j in range(KNOTS):
        top = max(top, q.heights[j])
    for j in range(1, KNOTS):
        width, rise = q.knots[j] - q.knots[j - 1], q.heights[j] - q.heights[j - 1]
        q.slopes[j] = rise / width
        q.masses[j] = exp(max(q.heights[j], q.heights[j - 1]) - top) * -expm1(-fabs(rise)) / fabs(q.slopes[j])
    q.slopes[0], q.slopes[KNOTS] = max(q.slopes[1], least_decay), min(q.slopes[KNOTS - 1], -least_decay)
    q.masses[0] = exp(q.heights[0] - top) / q.slopes[0]
    q.masses[KNOTS] = exp(q.heights[KNOTS - 1] - top) / -q.slopes[KNOTS]
    mass = total(q.masses, KNOTS + 1)
    for j in range(KNOTS + 1):
        q.masses[j] /= mass
    for j in range(KNOTS):
        q.heights[j] -= top + log(mass)


cdef double draw(const Line* line, const Proposal* q, bitgen_t* rng) noexcept nogil:
    if uniform(rng) < PRIOR_SHARE:
        return normal(rng) / sqrt(line.precision)
    cdef double left = uniform(rng), fall
    cdef int j = 0
    while j < KNOTS and left > q.masses[j]:
        left -= q.masses[j]
        j += 1
    if j == 0 or j == KNOTS:
        fall = exponential(rng)
    else:
        fall = -log1p(uniform(rng) * expm1(-fabs(q.heights[j] - q.heights[j - 1])))
    # The log density falls by that much from the piece's higher end.
    return q.knots[j if j < KNOTS and (j == 0 or q.slopes[j] > 0) else j - 1] - fall / q.slopes[j]


cdef double log_proposal(const Line* line, const Proposal* q, double t) noexcept nogil:
    cdef int knot, j = 0
    while j < KNOTS and t > q.knots[j]:
        j += 1
    knot = min(j, KNOTS - 1)
    cdef double fitted = log(1 - PRIOR_SHARE) + q.heights[knot] + q.slopes[j] * (t - q.knots[knot])
    cdef double prior = log(PRIOR_SHARE) + log_prior(line, t)
    return max(fitted, prior) + log1p(exp(-fabs(fitted - prior)))


cdef bint toggle(Series series, int term, double sd, double log_odds, double* work, bitgen_t* rng) noexcept nogil:
    """Propose to add or delete the term, and say whether that was accepted. `work` holds 3 numbers a row.

    Most proposals are hopeless. A Laplace approximation of the odds screens them after one pass over the
    rows, and is divided out of the final ratio (delayed acceptance, Christen and Fox 2005).
    """
    cdef Line line = Line(series.blocks, &series.counts[0], work, 1 / (sd * sd))
    cdef bint adding = not series.included[term]
    cdef double screen, t, sign = 1 if adding else -1
    cdef Bend bend
    take_out(series, term, NULL, &bend)
    bend = with_prior(&line, 0, bend)
    screen = log_odds + 0.5 * (bend.slope * bend.slope / bend.curvature - log(bend.curvature * sd * sd))
    screen = min(max(screen, -SCREEN_LIMIT), SCREEN_LIMIT)
    if not accept(rng, sign * screen):
        return False

    take_out(series, term, work, &bend)
    cdef Proposal q = build_proposal(&line, with_prior(&line, 0, bend))
    t = draw(&line, &q, rng) if adding else series.a[term]
    if series.positive and not q.lower < t < q.upper:
        return False
    if not accept(rng, sign * (log_posterior(&line, t) + log_odds - log_proposal(&line, &q, t) - screen)):
        return False
    series.set_coefficient(term, t if adding else 0)
    series.included[term] = adding
    return True
