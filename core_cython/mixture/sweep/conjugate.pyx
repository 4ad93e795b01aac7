"""The Gibbs blocks of one latent column given its latents: (b, ν) of each component, then h."""

from libc.math cimport sqrt
from libc.string cimport memset

from mixexp.core_cython.mixture.model cimport Component, members_in_block
from mixexp.core_cython.mixture.prior cimport distance_from_centre
from mixexp.core_cython.mixture.sweep.latents cimport draw_residuals
from mixexp.core_cython.numerics.blocks cimport BLOCK, block_count, block_size
from mixexp.core_cython.numerics.linalg cimport cholesky, solve_lower, solve_upper
from mixexp.core_cython.numerics.rng cimport accept, gamma, normal
from mixexp.core_cython.numerics.special cimport LANES, dispatched, dot, lane_sum, vector

cdef double[16] MASK = [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]


cdef prepare_conjugate(Model model, ConjugateScratch* scratch):
    cdef int size = model.mix.most_coefficients
    scratch.terms = model.doubles(size * BLOCK)
    scratch.factor, scratch.step = model.doubles(size * size), model.doubles(size)


cdef void fill_grams(Mixture* mix, const ConjugateScratch* scratch) noexcept nogil:
    """Each column's regressors begin those of the next, so one Gram matrix per component serves all."""
    cdef int size = mix.most_coefficients, k, count
    cdef Component* component
    cdef Py_ssize_t block, start
    for k in range(mix.m):
        component = &mix.components[k]
        if size > 1:
            memset(component.gram, 0, size * size * sizeof(double))
            for block in range(block_count(component.stop - component.first)):
                start = component.first + block * BLOCK
                count = block_size(start, component.stop)
                _add_to_gram(mix, scratch.terms, mix.member_row + start, count, component.gram)
        component.gram[0] = component.size


cdef dispatched _add_to_gram(
    const Mixture* mix, double* terms, const int* rows, int count, double* gram
) noexcept nogil:
    cdef int size = mix.most_coefficients, term, other, i, padded = (count + LANES - 1) // LANES * LANES
    cdef const double* regressor
    cdef double* x
    for i in range(padded):
        terms[i] = i < count
    for term in range(1, size):
        regressor, x = mix.regressors + (term - 1) * mix.stride, terms + term * padded
        for i in range(count):
            x[i] = regressor[rows[i]]
        for i in range(count, padded):
            x[i] = 0
        for other in range(term + 1):
            gram[term * size + other] += dot(x, terms + other * padded, padded)


cdef void update_by_latents(
    Mixture* mix, const ConjugateScratch* scratch, Column* column, const double* stored
) noexcept nogil:
    """Draws the latents first, unless `stored` holds them. Needs `fill_grams`."""
    cdef double[BLOCK + LANES] z
    cdef double squares = 0
    cdef const double* own
    cdef double* noise
    cdef Py_ssize_t block, start
    cdef int k, i, count, first, stop
    for k in range(mix.m):
        for i in range(column.size + 1):
            mix.components[k].moments[i] = 0
    for block in range(block_count(mix.members)):
        start = block * BLOCK
        count = block_size(start, mix.members)
        if stored == NULL:
            draw_residuals(mix, column, start, count, z)
        else:
            for k in range(mix.m):
                own = mix.components[k].theta + column.start
                first, stop = members_in_block(&mix.components[k], start, count)
                for i in range(first, stop):
                    z[i] = (stored[start + i] - own[0]) * sqrt(column.shared * own[1])
        _add_moments(mix, column, start, count, z)
    # Drawn apart from the arithmetic, so that the processor can overlap the components' square roots.
    for k in range(mix.m):
        noise = mix.components[k].noise
        noise[column.size] = gamma(mix.rng, column.nu_shape + 0.5 * mix.components[k].size)
        for i in range(column.size):
            noise[i] = normal(mix.rng)
    for k in range(mix.m):
        if column.size == 1:  # the literal lets the compiler drop every loop
            squares += draw_coefficients(mix, scratch, column, &mix.components[k], 1)
        else:
            squares += draw_coefficients(mix, scratch, column, &mix.components[k], column.size)
    draw_h(mix, column, squares)


cdef dispatched _add_moments(
    Mixture* mix, const Column* column, Py_ssize_t start, int count, double* z
) noexcept nogil:
    """`z` must have room for LANES more entries."""
    cdef vector squares, sums, values
    cdef const int* rows = mix.member_row + start
    cdef const double* regressor
    cdef double* moments
    cdef double value
    cdef Py_ssize_t i, first, stop
    cdef int k, term
    memset(z + count, 0, LANES * sizeof(double))
    for k in range(mix.m):
        moments = mix.components[k].moments
        first, stop = members_in_block(&mix.components[k], start, count)
        if stop <= first:
            continue
        # The last vector overlaps members of the next component, or zeros, which the mask leaves out.
        i = (stop - first) % LANES
        sums = (<vector*> (z + stop - i))[0] * (<vector*> &MASK[LANES - i])[0]
        squares = sums * sums
        for i in range((stop - first) // LANES):
            values = (<vector*> (z + first))[i]
            squares, sums = squares + values * values, sums + values
        moments[0] += lane_sum(<double*> &squares)
        moments[1] += lane_sum(<double*> &sums)
        for term in range(1, column.size):
            regressor, value = mix.regressors + (term - 1) * mix.stride, 0
            for i in range(first, stop):
                value += z[i] * regressor[rows[i]]
            moments[1 + term] += value


cdef inline double draw_coefficients(
    Mixture* mix, const ConjugateScratch* scratch, const Column* column, Component* component, int size
) noexcept nogil:
    """The normal-Gamma draw, as a step from the current b. Returns ν Σ (latent - new mean)²."""
    cdef double* b = component.theta + column.start
    cdef double* factor = scratch.factor
    cdef double* step = scratch.step
    cdef const double* gram = component.gram
    cdef const double* cross = component.moments + 1
    cdef double h = column.shared, sd = 1 / sqrt(h * b[size])
    cdef double squares = sd * sd * component.moments[0]
    cdef double unexplained = h * squares + distance_from_centre(column, b, size)
    cdef int i, other, stride = mix.most_coefficients
    for i in range(size):
        for other in range(i + 1):
            factor[i * size + other] = h * gram[i * stride + other]
        factor[i * size + i] += column.precision[i]
        step[i] = column.precision[i] * (column.centre[i] - b[i]) + h * sd * cross[i]
    # It fails only by rounding, when columns are exact functions of one another; b and ν then stay.
    if not cholesky(factor, size):
        return b[size] * squares
    solve_lower(factor, size, step)
    for i in range(size):
        unexplained -= step[i] * step[i]
    cdef double rate = column.nu_rate + 0.5 * max(unexplained, 0.0)
    cdef double nu = component.noise[size] / rate, spread = sqrt(rate * (1 / component.noise[size]))
    for i in range(size):
        step[i] += spread * component.noise[i]
    solve_upper(factor, size, step)
    for i in range(size):
        b[i] += step[i]
        squares += step[i] * (step[i] * gram[i * stride + i] - 2 * sd * cross[i])
        for other in range(i):
            squares += 2 * step[i] * step[other] * gram[i * stride + other]
    b[size] = nu
    return nu * max(squares, 0.0)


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
