"""The Gibbs blocks of one latent column given its latents: (b, ν) of each component, then h."""

from libc.math cimport sqrt
from libc.string cimport memset

from mixexp.core_cython.latents cimport draw_residuals
from mixexp.core_cython.linalg cimport cholesky, solve_lower, solve_upper
from mixexp.core_cython.model cimport BLOCK, Component, block_count, block_size
from mixexp.core_cython.prior cimport distance_from_centre
from mixexp.core_cython.rng cimport accept, gamma, normal


cdef void fill_grams(Mixture* mix) noexcept nogil:
    """Each column's regressors begin those of the next, so one Gram matrix per component serves all."""
    cdef int size = mix.most_coefficients, k, i, other
    cdef double* x = mix.work
    cdef double* gram
    cdef Py_ssize_t member
    for k in range(mix.m):
        memset(mix.components[k].gram, 0, size * size * sizeof(double))
        mix.components[k].gram[0] = mix.components[k].size
    if size == 1:
        return
    x[0] = 1
    for member in range(mix.members):
        gram = mix.components[mix.member_component[member]].gram
        for i in range(1, size):
            x[i] = mix.regressors[(i - 1) * mix.stride + mix.member_row[member]]
            for other in range(i + 1):
                gram[i * size + other] += x[i] * x[other]


cdef void update_by_latents(Mixture* mix, Column* column, const double* stored) noexcept nogil:
    """Draws the latents first, unless `stored` holds them. Needs `fill_grams`."""
    cdef double[BLOCK] z
    cdef double squares = 0
    cdef const double* own
    cdef Py_ssize_t block, start
    cdef int k, i, count
    for k in range(mix.m):
        for i in range(column.size + 1):
            mix.components[k].moments[i] = 0
    for block in range(block_count(mix.members)):
        start = block * BLOCK
        count = block_size(start, mix.members)
        if stored == NULL:
            draw_residuals(mix, column, start, count, z)
        else:
            for i in range(count):
                own = mix.components[mix.member_component[start + i]].theta + column.start
                z[i] = (stored[start + i] - own[0]) * sqrt(column.shared * own[1])
        add_moments(mix, column, start, count, z)
    for k in range(mix.m):
        if column.size == 1:  # the literal lets the compiler drop every loop
            squares += draw_coefficients(mix, column, &mix.components[k], 1)
        else:
            squares += draw_coefficients(mix, column, &mix.components[k], column.size)
    draw_h(mix, column, squares)


cdef inline void add_moments(
    Mixture* mix, const Column* column, Py_ssize_t start, int count, const double* z
) noexcept nogil:
    cdef const int* labels = mix.member_component + start
    cdef const int* rows = mix.member_row + start
    cdef const Component* components = mix.components
    cdef const double* regressor
    cdef double* moments
    cdef double value
    cdef int i, term
    for i in range(count):
        moments, value = components[labels[i]].moments, z[i]
        moments[0] += value * value
        moments[1] += value
    for term in range(1, column.size):
        regressor = mix.regressors + (term - 1) * mix.stride
        for i in range(count):
            components[labels[i]].moments[1 + term] += z[i] * regressor[rows[i]]


cdef inline double draw_coefficients(Mixture* mix, const Column* column, Component* component, int size) noexcept nogil:
    """The normal-Gamma draw, as a step from the current b. Returns ν Σ (latent - new mean)²."""
    cdef double* b = component.theta + column.start
    cdef double* factor = mix.work
    cdef double* step = factor + size * size
    cdef const double* gram = component.gram
    cdef const double* cross = component.moments + 1
    cdef double h = column.shared, sd = 1 / sqrt(h * b[size])
    cdef double squares = sd * sd * component.moments[0]
    cdef double unexplained = h * squares + distance_from_centre(column, b, size), nu, noise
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
    nu = gamma(mix.rng, column.nu_shape + 0.5 * component.size) / (column.nu_rate + 0.5 * max(unexplained, 0.0))
    noise = 1 / sqrt(nu)
    for i in range(size):
        step[i] += noise * normal(mix.rng)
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
