"""Draws the latents given the allocations, as standardised residuals z = (latent - mean) √(h ν).

A missing value's latent is drawn on the whole line, which leaves the posterior as it is.
"""

from libc.math cimport sqrt

from mixexp.core_cython.mixture.model cimport CATEGORICAL, TABLED, latent_means, members_in_block
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.normal cimport far_truncated, fill_uniforms, interval_probs, is_far, signed_quantiles
from mixexp.core_cython.numerics.special cimport dispatched


cdef void draw_residuals(
    Mixture* mix, const Column* column, const double* x, Py_ssize_t start, int count, double* z
) noexcept nogil:
    """For one block of members, whose regressors `x` are SPAN apart.

    A tabled column needs the tables that the allocations were drawn from.
    """
    cdef double[BLOCK] v, low, high
    cdef int i
    if column.layout == TABLED:
        look_up_positions(mix, column, start, count, v)
        if not signed_quantiles(v, count, z):
            return
        _standardize(mix, column, x, start, count, low, high)
    else:
        _standardize(mix, column, x, start, count, low, high)
        if not column.has_intervals and all_points(low, high, count):
            for i in range(count):
                z[i] = low[i]
            return
        work_out_positions(mix, low, high, count, v)
        signed_quantiles(v, count, z)
    for i in range(count):
        if low[i] == high[i]:
            z[i] = low[i]
        elif is_far(v[i]):
            z[i] = far_truncated(mix.rng, low[i], high[i])


cdef inline void look_up_positions(
    Mixture* mix, const Column* column, Py_ssize_t start, int count, double* v
) noexcept nogil:
    """A uniform point of each member's interval, on the scale of the signed tail."""
    cdef const int* rows = mix.member_row + start
    cdef const int* cells = column.cell
    cdef const double* tail
    cdef const double* prob
    cdef int k, i, first, stop, cell
    fill_uniforms(mix.rng, count, v)
    for k in range(mix.m):
        tail, prob = mix.components[k].tail, mix.components[k].prob
        first, stop = members_in_block(&mix.components[k], start, count)
        for i in range(first, stop):
            cell = cells[rows[i]]
            v[i] = tail[cell] + v[i] * prob[cell]


cdef inline void work_out_positions(
    Mixture* mix, const double* low, const double* high, int count, double* v
) noexcept nogil:
    cdef double[BLOCK] low_tail, prob
    cdef int i
    interval_probs(low, high, count, low_tail, prob)
    fill_uniforms(mix.rng, count, v)
    for i in range(count):
        v[i] = low_tail[i] + v[i] * prob[i]


cdef inline bint all_points(const double* low, const double* high, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        if low[i] != high[i]:
            return False
    return True


cdef dispatched _standardize(
    const Mixture* mix, const Column* column, const double* x, Py_ssize_t start, int count, double* low, double* high
) noexcept nogil:
    cdef const int* rows = mix.member_row + start
    cdef const double* b
    cdef double mean, root
    cdef int k, i, first, stop
    for k in range(mix.m):
        b = mix.components[k].theta + column.start
        root = sqrt(column.shared * b[column.size])
        first, stop = members_in_block(&mix.components[k], start, count)
        latent_means(b, column.size, x + first, SPAN, stop - first, low + first)
        for i in range(first, stop):
            mean = low[i]
            low[i], high[i] = (column.lower[rows[i]] - mean) * root, (column.upper[rows[i]] - mean) * root


cdef void stored_residuals(const Mixture* mix, int j, Py_ssize_t start, int count, double* z) noexcept nogil:
    cdef const double* latents = mix.latents + j * mix.members + start
    cdef const double* own
    cdef int k, i, first, stop
    for k in range(mix.m):
        own = mix.components[k].theta + mix.columns[j].start
        first, stop = members_in_block(&mix.components[k], start, count)
        for i in range(first, stop):
            z[i] = (latents[i] - own[0]) * sqrt(mix.columns[j].shared * own[1])


cdef void store_latents(Mixture* mix) noexcept nogil:
    """Draw all latents into `mix.latents`, for the moves that hold them fixed. No column has regressors."""
    cdef const Column* column
    cdef const double* own
    cdef double* latents
    cdef Py_ssize_t block, start, member
    cdef int j, k
    for j in range(mix.d):
        column, latents = &mix.columns[j], mix.latents + j * mix.members
        if column.layout == CATEGORICAL:
            continue
        for block in range(block_count(mix.members)):
            start = block * BLOCK
            draw_residuals(mix, column, NULL, start, block_size(start, mix.members), latents + start)
        for k in range(mix.m):
            own = mix.components[k].theta + column.start
            for member in range(mix.components[k].first, mix.components[k].stop):
                latents[member] = own[0] + latents[member] / sqrt(column.shared * own[1])
