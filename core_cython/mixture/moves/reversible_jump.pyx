"""The paper's move for m (Appendix A.2): add or delete a last component, latents held, allocations summed out.

The weights are unnormalised to independent Gamma(a/m) draws. The last component is the point
x = (log weight, then μ_j and log ν_j of each latent column), proposed from the normal approximation at a mode
of its conditional posterior. The search for the mode sees only the other components, which makes the move
reversible. Categories are held at the sample's shares during the search, then proposed from a Dirichlet.
"""

from libc cimport math
from libc.math cimport INFINITY, lgamma, sqrt
from libc.string cimport memcpy, memset

from mixexp.core_cython.mixture.likelihood cimport fill_tables, log_sum_exp
from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, normalize_weights, reserve, swap_components
from mixexp.core_cython.mixture.prior cimport cache_prior_constants, log_column_prior, log_m_prior
from mixexp.core_cython.numerics.linalg cimport cholesky, log_normal_kernel, solve_lower, solve_upper
from mixexp.core_cython.numerics.rng cimport accept, below, log_gamma_draw, normal
from mixexp.core_cython.numerics.special cimport LOG_ROOT_TWO_PI, dispatched, dot, exp, log

cdef enum:
    NEWTON_STEPS = 30
    HALVINGS = 12


cdef prepare_search(Model model, Search* search):
    cdef Py_ssize_t n = model.mix.members
    cdef int j, size = 1
    for j in range(model.mix.d):
        size += 2 * (model.mix.columns[j].layout != CATEGORICAL)
    search.size = size
    search.log_others, search.share, search.weighted = model.doubles(n), model.doubles(n), model.doubles(n)
    search.scores = model.doubles(size * n)
    search.mode, search.point, search.step = model.doubles(size), model.doubles(size), model.doubles(size)
    search.curvature, search.factor = model.doubles(size * size), model.doubles(size * size)


cdef int reversible_jump(Mixture* mix, Search* search, Tries* tries) except -1 nogil:
    """Needs stored latents. Allocations and likelihoods are stale afterwards."""
    cdef bint adding = below(mix.rng, 2)
    cdef int k, m = mix.m if adding else mix.m - 1
    cdef double log_scale = log_gamma_draw(mix.rng, mix.a), sum_log_weights = 0
    tries.proposed += 1
    if m == 0:
        return 0
    reserve(mix, m + 2)
    cache_prior_constants(mix)
    if not adding:
        swap_components(mix, below(mix.rng, mix.m), m)
    for k in range(mix.m):
        mix.components[k].log_weight += log_scale
    for k in range(m):
        sum_log_weights += mix.components[k].log_weight
    cdef double log_ratio = (
        log_m_prior(mix, m + 1) - log_m_prior(mix, m)
        + (mix.a / (m + 1) - mix.a / m) * sum_log_weights
        - (m + 1) * lgamma(mix.a / (m + 1)) + m * lgamma(mix.a / m)
        + log_posterior_over_proposal(mix, search, m, adding)
    )
    if accept(mix.rng, log_ratio if adding else -log_ratio):
        mix.m = m + adding
        tries.accepted += 1
    normalize_weights(mix)
    return 0


cdef double log_posterior_over_proposal(Mixture* mix, Search* search, int others, bint adding) noexcept nogil:
    """For the component after the `others`, which is drawn first if `adding`."""
    cdef Component* last = &mix.components[others]
    cdef int i
    start_search(mix, others, search)
    if not climb(mix, search):
        return math.NAN
    cdef double total = log_categories_ratio(mix, search, last.theta, adding)
    if adding:
        for i in range(search.size):
            search.point[i] = normal(mix.rng)
        solve_upper(search.factor, search.size, search.point)
        for i in range(search.size):
            search.point[i] += search.mode[i]
    else:
        to_point(mix, last, search.point)
    total -= log_normal_kernel(search.factor, search.size, search.mode, 1, search.point)
    search.trial = last
    fill_tables(mix, last, 1)
    return total + search.size * LOG_ROOT_TWO_PI + log_posterior(mix, search, search.point)


cdef void start_search(Mixture* mix, int others, Search* search) noexcept nogil:
    """From the prior's centre, with a tenth of an average weight."""
    cdef Py_ssize_t n = mix.members, member
    cdef Component* trial = &mix.components[others + 1]
    cdef const Column* column
    cdef double* own
    cdef int j, k, c
    for j in range(mix.d):
        column, own = &mix.columns[j], trial.theta + mix.columns[j].start
        if column.layout == CATEGORICAL:
            count_categories(mix, column, NULL, own)
            for c in range(column.size):
                own[c] = math.log(own[c])
        else:
            own[0], own[1] = column.centre[0], column.nu_shape / column.nu_rate
    search.others, search.others_weight, search.trial = others, 0, trial
    for member in range(n):
        search.log_others[member] = -INFINITY
    for k in range(others):
        search.others_weight += math.exp(mix.components[k].log_weight)
        fill_tables(mix, &mix.components[k], 1)
        _log_densities(mix, &mix.components[k], search.share)
        _log_add(search.log_others, search.share, n, search.log_others)
    trial.log_weight = math.log(0.1 * search.others_weight / others)
    fill_tables(mix, trial, 1)
    to_point(mix, trial, search.mode)


cdef bint climb(Mixture* mix, Search* search) noexcept nogil:
    """Newton's method with step halving. Leaves the Cholesky factor of the curvature at the last point."""
    cdef double value = log_posterior(mix, search, search.mode), tried, gain
    cdef int newton_step, i
    for newton_step in range(NEWTON_STEPS + 1):
        _differentiate(mix, search)
        if not damped_cholesky(search):
            return False
        solve_lower(search.factor, search.size, search.step)
        gain = 0
        for i in range(search.size):
            gain += search.step[i] * search.step[i]
        if gain < 1e-3 or newton_step == NEWTON_STEPS:
            break
        solve_upper(search.factor, search.size, search.step)
        for _ in range(HALVINGS):
            for i in range(search.size):
                search.point[i] = search.mode[i] + search.step[i]
                search.step[i] *= 0.5
            tried = log_posterior(mix, search, search.point)
            if tried > value:
                break
        else:
            log_posterior(mix, search, search.mode)
            break
        value = tried
        memcpy(search.mode, search.point, search.size * sizeof(double))
    return True


cdef bint damped_cholesky(Search* search) noexcept nogil:
    """Away from a mode the curvature need not be positive, so its diagonal is raised until it is."""
    cdef int size = search.size, i
    cdef double damping = 0
    for _ in range(40):
        memcpy(search.factor, search.curvature, size * size * sizeof(double))
        for i in range(size):
            search.factor[i * size + i] += damping * math.fabs(search.curvature[i * size + i])
        if cholesky(search.factor, size):
            return True
        damping = 2 * damping + 0.1
    return False


cdef void to_point(const Mixture* mix, const Component* component, double* x) noexcept nogil:
    cdef int j
    x[0] = component.log_weight
    for j in range(mix.d):
        if mix.columns[j].layout != CATEGORICAL:
            x[1], x[2] = component.theta[mix.columns[j].start], math.log(component.theta[mix.columns[j].start + 1])
            x += 2


cdef double log_posterior(Mixture* mix, Search* search, const double* x) noexcept nogil:
    """Moves the trial component to x. Returns its prior times the gain in likelihood, and fills `share`."""
    cdef Component* trial = search.trial
    cdef const Column* column
    cdef double weight = math.exp(x[0]), value = mix.a / (search.others + 1) * x[0] - weight
    cdef Py_ssize_t member
    cdef int j
    trial.log_weight = x[0]
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout != CATEGORICAL:
            trial.theta[column.start], trial.theta[column.start + 1] = x[1], math.exp(x[2])
            value += log_column_prior(column, trial.theta)
            x += 2
    _log_densities(mix, trial, search.share)
    _log_add(search.log_others, search.share, mix.members, search.weighted)
    for member in range(mix.members):
        value += search.weighted[member] - search.log_others[member]
        search.share[member] = exp(search.share[member] - search.weighted[member])
    return value - mix.n * math.log1p(weight / search.others_weight)


cdef dispatched _differentiate(const Mixture* mix, Search* search) noexcept nogil:
    """The gradient into `step` and the negative Hessian into `curvature`, at the trial component."""
    cdef Py_ssize_t n = mix.members, member
    cdef int size = search.size, j, i = 1, other
    cdef double* gradient = search.step
    cdef double* curvature = search.curvature
    cdef const Column* column
    cdef double weight = math.exp(search.trial.log_weight), mu, nu, residual, pull, penalty
    cdef double fraction = weight / (weight + search.others_weight)
    for member in range(n):
        search.scores[member] = 1
    gradient[0] = dot(search.share, search.scores, n)
    memset(curvature, 0, size * size * sizeof(double))
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout == CATEGORICAL:
            continue
        mu, nu = search.trial.theta[column.start], search.trial.theta[column.start + 1]
        for member in range(n):
            residual = mix.latents[j * n + member] - mu
            search.scores[i * n + member] = column.shared * nu * residual
            search.scores[(i + 1) * n + member] = 0.5 - 0.5 * column.shared * nu * residual * residual
        gradient[i] = dot(search.share, search.scores + i * n, n)
        gradient[i + 1] = dot(search.share, search.scores + (i + 1) * n, n)
        pull = nu * column.precision[0] * (mu - column.centre[0])
        penalty = nu * column.nu_rate + 0.5 * pull * (mu - column.centre[0])
        curvature[i * size + i] = nu * (column.shared * gradient[0] + column.precision[0])
        curvature[(i + 1) * size + i] = pull - gradient[i]
        curvature[(i + 1) * size + i + 1] = 0.5 * gradient[0] - gradient[i + 1] + penalty
        gradient[i] -= pull
        gradient[i + 1] += column.nu_shape + 0.5 - penalty
        i += 2
    gradient[0] += mix.a / (search.others + 1) - weight - mix.n * fraction
    curvature[0] = weight + mix.n * fraction * (1 - fraction)
    # Not knowing the allocations takes away Σ share (1 - share) score score'.
    for i in range(size):
        for member in range(n):
            search.weighted[member] = search.share[member] * (1 - search.share[member]) * search.scores[i * n + member]
        for other in range(i + 1):
            curvature[i * size + other] -= dot(search.weighted, search.scores + other * n, n)


cdef double log_categories_ratio(Mixture* mix, const Search* search, double* theta, bint adding) noexcept nogil:
    """Prior over proposal of the category probabilities, proposed from Dirichlet(κ + the mode's counts)."""
    cdef const Column* column
    cdef double* shapes
    cdef double* log_g
    cdef double total = 0, log_sum, shape_sum
    cdef int j, c
    for j in range(mix.d):
        column = &mix.columns[j]
        if column.layout != CATEGORICAL:
            continue
        shapes, log_g = search.trial.theta + column.start, theta + column.start
        count_categories(mix, column, search.share, shapes)
        if adding:
            for c in range(column.size):
                log_g[c] = log_gamma_draw(mix.rng, shapes[c])
            log_sum = log_sum_exp(log_g, column.size) - log_gamma_draw(mix.rng, column.size * column.shared)
            for c in range(column.size):
                log_g[c] -= log_sum
        log_sum, shape_sum = log_sum_exp(log_g, column.size), 0
        for c in range(column.size):
            total += (column.shared - shapes[c]) * (log_g[c] - log_sum) + lgamma(shapes[c]) - lgamma(column.shared)
            shape_sum += shapes[c]
        total += lgamma(column.size * column.shared) - lgamma(shape_sum)
    return total


cdef void count_categories(const Mixture* mix, const Column* column, const double* share, double* out) noexcept nogil:
    """κ plus each category's members, weighted by `share` unless that is NULL."""
    cdef Py_ssize_t member
    cdef int c
    for c in range(column.size):
        out[c] = column.shared
    for member in range(mix.members):
        c = column.cell[mix.member_row[member]] - column.table_start
        if c < column.size:
            out[c] += 1.0 if share == NULL else share[member]


cdef dispatched _log_densities(const Mixture* mix, const Component* component, double* out) noexcept nogil:
    """Log weight plus log density of each member's latents, less what all components share."""
    cdef const Column* column
    cdef const double* latents
    cdef double mu, tau, log_peak
    cdef Py_ssize_t member
    cdef int j
    for member in range(mix.members):
        out[member] = component.log_weight
    for j in range(mix.d):
        column, latents = &mix.columns[j], mix.latents + j * mix.members
        if column.layout == CATEGORICAL:
            for member in range(mix.members):
                out[member] += component.log_prob[column.cell[mix.member_row[member]]]
            continue
        mu, tau = component.theta[column.start], column.shared * component.theta[column.start + 1]
        log_peak = math.log(sqrt(tau))
        for member in range(mix.members):
            out[member] += log_peak - 0.5 * tau * (latents[member] - mu) * (latents[member] - mu)


cdef dispatched _log_add(const double* first, const double* second, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = max(first[i], second[i]) + log(1 + exp(-math.fabs(first[i] - second[i])))
