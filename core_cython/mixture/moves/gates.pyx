"""Metropolis steps on experts' weights and gates, with allocations and latents integrated out.

The likelihood is divided by that of the gates, so nothing is conjugate to them. Steps come in many sizes, since
a gate that matters is pinned down to 1/√n, and an idle one only by its prior.
"""

from libc.math cimport exp, expm1, log, log1p, pow, sqrt
from libc.string cimport memcpy

from mixexp.core_cython.mixture.likelihood cimport evaluate_components, refresh_likelihoods, sum_components
from mixexp.core_cython.mixture.model cimport (
    CATEGORICAL,
    Column,
    Component,
    normalize_weights,
    reserve,
    swap_components,
)
from mixexp.core_cython.mixture.moves.collapsed cimport log_gain
from mixexp.core_cython.mixture.prior cimport cache_prior_constants, log_component_prior
from mixexp.core_cython.numerics.rng cimport accept, below, normal, uniform


cdef int move_gates(Mixture* mix, int steps, Tries* tries) except -1 nogil:
    """So many steps for each component, and one for what they share. Needs fresh likelihoods, and leaves them so."""
    cdef int k
    reserve(mix, mix.m + 1)
    if mix.d > 1:
        step_shared(mix, &mix.columns[below(mix.rng, mix.d - 1)])
    cache_prior_constants(mix)
    for k in range(mix.m):
        step_weight(mix, k)
        for _ in range(steps if mix.d > 1 else 0):
            tries.proposed += 1
            tries.accepted += step_gate(mix, k, &mix.columns[below(mix.rng, mix.d - 1)])
    return 0


cdef inline double step_size(const Mixture* mix) noexcept nogil:
    return 2 * pow(1 + mix.n, -0.4 * uniform(mix.rng))


cdef void step_weight(Mixture* mix, int k) noexcept nogil:
    """α_k → r α_k, and then all are scaled to sum to one. On the log ratios, the Dirichlet density is Π α^(a/m)."""
    cdef Component* component = &mix.components[k]
    cdef Component added = component[0]
    cdef double log_r = 2 * step_size(mix) * normal(mix.rng)
    added.weight *= expm1(log_r)
    cdef double log_ratio = mix.a / mix.m * log_r - mix.a * log1p(added.weight)
    if accept(mix.rng, log_ratio + log_gain(mix, 1, &added, 1, NULL, NULL)):
        component.log_weight += log_r
        normalize_weights(mix)
        sum_components(mix)


cdef bint step_gate(Mixture* mix, int k, const Column* column) noexcept nogil:
    """A random walk in μ, in log ν, or in every log g."""
    cdef Component* old = &mix.components[k]
    cdef Component* new = &mix.components[mix.m]
    cdef double* own = new.theta + column.start
    cdef double step = step_size(mix)
    cdef int c
    memcpy(new.theta, old.theta, mix.width * sizeof(double))
    new.weight, new.log_weight = old.weight, old.log_weight
    if column.layout == CATEGORICAL:
        for c in range(column.size):
            own[c] += step * normal(mix.rng) / sqrt(<double> column.size)
    elif below(mix.rng, 3):
        own[0] += 2 * step * normal(mix.rng) / sqrt(own[1] * (column.shared + column.precision[0]))
    else:
        own[1] *= exp(step * normal(mix.rng))
    evaluate_components(mix, new, 1)
    cdef double log_ratio = log_component_prior(mix, new.theta) - log_component_prior(mix, old.theta)
    if not accept(mix.rng, log_ratio + log_gain(mix, 1, new, 1, old, NULL)):
        return False
    swap_components(mix, k, mix.m)
    sum_components(mix)
    return True


cdef void step_shared(Mixture* mix, Column* column) noexcept nogil:
    """A random walk in log h or log κ. A gate whose h falls to zero plays no part."""
    cdef double old = column.shared, before = log_posterior(mix, column)
    column.shared *= exp(step_size(mix) * normal(mix.rng))
    refresh_likelihoods(mix)
    if not accept(mix.rng, log_posterior(mix, column) - before):
        column.shared = old
        refresh_likelihoods(mix)


cdef double log_posterior(Mixture* mix, const Column* column) noexcept nogil:
    """The terms that depend on the log of a column's shared parameter."""
    cdef double value = column.shared if column.layout == CATEGORICAL else sqrt(column.shared)
    cdef double total = column.shared_shape * log(value) - column.shared_rate * value
    cdef Py_ssize_t row
    cdef int k
    cache_prior_constants(mix)
    for k in range(mix.m):
        total += log_component_prior(mix, mix.components[k].theta)
    for row in range(mix.rows):
        total += mix.counts[row] * (log(mix.total[row]) + mix.shift[row])
    return total
