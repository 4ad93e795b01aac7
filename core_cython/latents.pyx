"""Draws the latents given the allocations, as standardised residuals z = (latent - mean) √(h ν).

A missing value's latent is drawn on the whole line, which leaves the posterior as it is.
"""

from libc.math cimport sqrt

from mixexp.core_cython.model cimport BLOCK, CATEGORICAL, TABLED, Component, block_count, block_size, latent_mean
from mixexp.core_cython.normal cimport far_truncated, fill_uniforms, interval_probs, is_far, signed_quantiles


cdef void draw_residuals(Mixture* mix, const Column* column, Py_ssize_t start, int count, double* z) noexcept nogil:
    """For one block of members. A tabled column needs the tables that the allocations were drawn from."""
    cdef double[BLOCK] v, low, high
    cdef int i
    if column.layout == TABLED:
        look_up_positions(mix, column, start, count, v)
        if not signed_quantiles(v, count, z):
            return
        standardize(mix, column, start, count, low, high)
    else:
        standardize(mix, column, start, count, low, high)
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
    cdef const int* labels = mix.member_component + start
    cdef const int* cells = column.cell
    cdef const Component* components = mix.components
    cdef int i, cell
    fill_uniforms(mix.rng, count, v)
    for i in range(count):
        cell = cells[rows[i]]
        v[i] = components[labels[i]].tail[cell] + v[i] * components[labels[i]].prob[cell]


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


cdef void standardize(
    const Mixture* mix, const Column* column, Py_ssize_t start, int count, double* low, double* high
) noexcept nogil:
    cdef double* roots = mix.work
    cdef double mean
    cdef int i, k, row
    for k in range(mix.m):
        roots[k] = sqrt(column.shared * mix.components[k].theta[column.start + column.size])
    for i in range(count):
        row, k = mix.member_row[start + i], mix.member_component[start + i]
        mean = latent_mean(mix, column, mix.components[k].theta + column.start, row)
        low[i] = (column.lower[row] - mean) * roots[k]
        high[i] = (column.upper[row] - mean) * roots[k]


cdef void store_latents(Mixture* mix) noexcept nogil:
    """Draw all latents into `mix.latents`, for the moves that hold them fixed. No column has regressors."""
    cdef const Column* column
    cdef const double* own
    cdef double* latents
    cdef Py_ssize_t block, start, member
    cdef int j
    for j in range(mix.d):
        column, latents = &mix.columns[j], mix.latents + j * mix.members
        if column.layout == CATEGORICAL:
            continue
        for block in range(block_count(mix.members)):
            start = block * BLOCK
            draw_residuals(mix, column, start, block_size(start, mix.members), latents + start)
        for member in range(mix.members):
            own = mix.components[mix.member_component[member]].theta + column.start
            latents[member] = own[0] + latents[member] / sqrt(column.shared * own[1])
