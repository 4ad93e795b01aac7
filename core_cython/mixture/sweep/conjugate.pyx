"""The Gibbs blocks of the latent columns given their latents: (b, ν) of each component, then h."""

from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, Component, members_in_block
from mixexp.core_cython.mixture.sweep.latents cimport SPAN, draw_residuals, stored_residuals
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.linalg cimport cholesky, solve_lower, solve_upper
from mixexp.core_cython.numerics.rng cimport accept, gamma, normal
from mixexp.core_cython.numerics.special cimport LANES, ZEROS, dispatched, lane, lane_sum, take_roots

import numpy as np

from mixexp.core_cython.numerics.memory import aligned_zeros

cdef double[16] MASK = [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]


cdef prepare_conjugate(Model model, ConjugateScratch* scratch):
    cdef int size = model.mix.most_coefficients
    scratch.terms = <double*> model.keep(np.ones((size, SPAN)))
    scratch.factor = <vector*> model.keep(aligned_zeros((size * (size + 2) + 1, LANES)))
    scratch.step, scratch.noise = scratch.factor + size * size, scratch.factor + size * (size + 1)


cdef void update_by_latents(Mixture* mix, const ConjugateScratch* scratch, int first, bint stored) noexcept nogil:
    """For the columns from `first` on. Their latents are drawn afresh, unless they are `stored`."""
    cdef Py_ssize_t block
    cdef double squares
    cdef int j, k, group, size = mix.most_coefficients
    for k in range(mix.m):
        # Each column's regressors begin those of the next, so one Gram matrix per component serves all.
        memset(mix.components[k].gram, 0, (size * size + mix.width) * sizeof(double))  # and the moments after it
        mix.components[k].gram[0] = mix.components[k].size
    for block in range(block_count(mix.members)):
        _add_block(mix, scratch.terms, first, stored, block * BLOCK, block_size(block * BLOCK, mix.members))
    for j in range(first, mix.d):
        if mix.columns[j].layout != CATEGORICAL:
            squares = 0
            for group in range((mix.m + LANES - 1) // LANES):
                _draw_coefficients(mix, scratch, &mix.columns[j], group * LANES, &squares)
            draw_h(mix, &mix.columns[j], squares)


cdef dispatched _add_block(
    Mixture* mix, double* x, int first_column, bint stored, Py_ssize_t start, int count
) noexcept nogil:
    """Add a block of members to their components' Gram matrices and moments."""
    cdef double[SPAN] z
    cdef const int* rows = mix.member_row + start
    cdef const Column* column
    cdef double* sums
    cdef int size = mix.most_coefficients, j, k, i, term, other, first, stop
    for term in range(1, size):
        for i in range(count):
            x[term * SPAN + i] = mix.regressors[(term - 1) * mix.stride + rows[i]]
    for k in range(mix.m if size > 1 else 0):
        sums = mix.components[k].gram
        first, stop = members_in_block(&mix.components[k], start, count)
        for term in range(1, size if first < stop else 0):
            for other in range(term + 1):
                sums[term * size + other] += dot_over(x + term * SPAN, x + other * SPAN, first, stop)
    memset(z + count, 0, LANES * sizeof(double))
    for j in range(first_column, mix.d):
        column = &mix.columns[j]
        if column.layout == CATEGORICAL:
            continue
        if stored:
            stored_residuals(mix, j, start, count, z)
        else:
            draw_residuals(mix, column, x + SPAN, start, count, z)
        for k in range(mix.m):
            sums = mix.components[k].moments + column.start
            first, stop = members_in_block(&mix.components[k], start, count)
            if first < stop:
                sums[0] += dot_over(z, x, first, stop)
                sums[column.size] += dot_over(z, z, first, stop)
                for term in range(1, column.size):
                    sums[term] += dot_over(z, x + term * SPAN, first, stop)


cdef inline double dot_over(const double* x, const double* y, int first, int stop) noexcept nogil:
    """The last vector overlaps members of the next component, which a mask leaves out."""
    cdef int i, whole = (stop - first) // LANES
    cdef const vector* left = <const vector*> (x + first)
    cdef const vector* right = <const vector*> (y + first)
    cdef vector sums = left[whole] * right[whole] * (<vector*> &MASK[LANES - (stop - first) % LANES])[0]
    for i in range(whole):
        sums = sums + left[i] * right[i]
    return lane_sum(lane(&sums))


cdef dispatched _draw_coefficients(
    Mixture* mix, const ConjugateScratch* scratch, const Column* column, int first, double* total
) noexcept nogil:
    cdef int count = min(mix.m - first, LANES)
    if column.size == 1:  # the literal lets the compiler drop every loop
        total[0] += draw_coefficients(mix, scratch, column, mix.components + first, count, 1)
    else:
        total[0] += draw_coefficients(mix, scratch, column, mix.components + first, count, column.size)


cdef inline double draw_coefficients(
    Mixture* mix, const ConjugateScratch* scratch, const Column* column, Component* components, int count, int size
) noexcept nogil:
    """The normal-Gamma draws of up to LANES components, as steps from their b. Returns Σ ν (latent - new mean)²."""
    cdef vector* factor = scratch.factor
    cdef vector* step = scratch.step
    cdef vector* noise = scratch.noise
    cdef vector nu, squares, gap, cross
    cdef (double*)[LANES] b, moments, gram
    cdef double h = column.shared, total = 0
    cdef int i, k, other, stride = mix.most_coefficients
    for k in range(LANES):
        i = min(k, count - 1)  # spare lanes repeat the last component
        b[k], moments[k] = components[i].theta + column.start, components[i].moments + column.start
        gram[k] = components[i].gram
        lane(noise + size)[k] = gamma(mix.rng, column.nu_shape + 0.5 * components[k].size) if k < count else 1.0
        for i in range(size):
            lane(noise + i)[k] = normal(mix.rng) if k < count else 0.0

    # Sums of residuals in the latents' own units: h Σ e², and in `step` the score of b.
    gather(b, size, &nu)
    gather(moments, size, &squares)
    squares /= nu
    cdef vector unexplained = squares, to_score = (ZEROS + h) / nu
    take_roots(&to_score)
    for i in range(size):
        for other in range(i + 1):
            gather(gram, i * stride + other, &cross)
            factor[i * size + other] = h * cross
        factor[i * size + i] += column.precision[i]
        gather(b, i, &gap)
        gather(moments, i, &cross)
        gap = column.centre[i] - gap
        step[i] = column.precision[i] * gap + to_score * cross
        unexplained += column.precision[i] * gap * gap
    cholesky(factor, size)
    solve_lower(factor, size, step)
    for i in range(size):
        unexplained -= step[i] * step[i]
    for k in range(LANES):
        lane(&unexplained)[k] = max(lane(&unexplained)[k], 0.0)
    cdef vector variance = (column.nu_rate + 0.5 * unexplained) / noise[size]
    cdef vector spread = variance, after = squares
    take_roots(&spread)
    # With s the step and L L' = h X'X + precision, h Σ (e - x s)² = h Σ e² + |L's|² - s'(precision s + 2 h X'e).
    for i in range(size):
        step[i] += spread * noise[i]
        after += step[i] * step[i]
    solve_upper(factor, size, step)
    for i in range(size):
        gather(moments, i, &cross)
        after -= step[i] * (column.precision[i] * step[i] + 2.0 * to_score * cross)
    for k in range(count):
        # The factor fails only by rounding, when columns are exact functions of one another; b and ν then stay.
        if isfinite(lane(&after)[k]):
            for i in range(size):
                b[k][i] += lane(step + i)[k]
            b[k][size], lane(&squares)[k] = 1 / lane(&variance)[k], max(lane(&after)[k], 0.0)
        total += b[k][size] * lane(&squares)[k]
    return total / h


cdef inline void gather(double** arrays, int place, vector* values) noexcept nogil:
    cdef int k
    for k in range(LANES):
        lane(values)[k] = arrays[k][place]


cdef void draw_h(Mixture* mix, Column* column, double squares) noexcept nogil:
    """An exact draw of r = √h, whose density is r^(shape + n - 1) exp(-rate r - squares r² / 2).

    The Gamma envelope touches it at the mode, and at least 7 draws in 10 are accepted.
    """
    cdef double shape = column.shared_shape + mix.n, rate = column.shared_rate, root
    cdef double mode = 2 * shape / (rate + sqrt(rate * rate + 4 * squares * shape))
    # Bounded, so that a NaN cannot hang the chain; a hundred rejections have a chance of 1e-53.
    for _ in range(100):
        root = gamma(mix.rng, shape) / (rate + mode * squares)
        if accept(mix.rng, -0.5 * squares * (root - mode) * (root - mode)):
            column.shared = root * root
            return
