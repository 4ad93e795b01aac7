"""One chain for a squared series: Hamiltonian Monte Carlo on the included terms, then reversible jumps.

With L L' the included terms' part of the mass matrix, the momentum is kept as L⁻¹ p, a standard normal.
The constant term comes first and never moves, so the free terms are `active[1:]`.
"""

cimport cython
from libc.math cimport exp, isnan, log, sqrt
from numpy.random cimport bitgen_t

from mixexp.core_cython.numerics.linalg cimport cholesky, solve_lower, solve_upper
from mixexp.core_cython.polynomial.jump cimport toggle
from mixexp.core_cython.polynomial.series cimport Series
from mixexp.core_cython.numerics.rng cimport accept, below, bitgen_of, normal, uniform

import numpy as np

from mixexp.core_cython.numerics.memory import aligned_zeros

cdef enum:
    FEWEST_STEPS = 6
    MOST_STEPS = 18

cdef double TARGET_ACCEPTANCE = 0.8
cdef double FIRST_STEP_SIZE = 0.2


cdef struct StepSize:
    # Dual averaging of the log step size, with the constants of Hoffman and Gelman (2014).
    long long updates
    double shortfall
    double trial
    double average


cdef void adapt(StepSize* size, double acceptance) noexcept nogil:
    size.updates += 1
    size.shortfall += (TARGET_ACCEPTANCE - acceptance - size.shortfall) / (size.updates + 10)
    size.trial = log(FIRST_STEP_SIZE) - sqrt(size.updates) / 0.05 * size.shortfall
    size.average += (size.trial - size.average) * (<double> size.updates) ** -0.75


@cython.final
cdef class Sampler:
    """Each term has a normal prior of this `sd`, and these `log_odds` of being included."""

    cdef Series series
    cdef object generator
    cdef bitgen_t* rng
    cdef const double[::1] sd, log_odds
    cdef const double[:, ::1] mass
    cdef int jumps
    cdef bint factor_is_stale
    cdef StepSize step_size
    cdef double[::1] factor, momentum, force, velocity, start, jump_work
    cdef readonly long long iterations, hmc_accepted, jumps_accepted

    def __init__(self, Series series, sd, log_odds, int jumps, generator):
        self.series, self.sd, self.log_odds, self.jumps = series, sd, log_odds, jumps
        self.generator, self.rng = generator, bitgen_of(generator)
        self.step_size = StepSize(0, 0, log(FIRST_STEP_SIZE), log(FIRST_STEP_SIZE))
        self.factor = np.zeros(series.size * series.size)
        self.momentum, self.force, self.velocity, self.start = np.zeros((4, series.size))
        self.jump_work = aligned_zeros(3 * len(series.counts) if jumps else 0)
        self.set_mass(np.diag(np.asarray(sd) ** -2))

    def set_mass(self, mass):
        """A positive definite matrix over all terms."""
        self.mass, self.factor_is_stale = mass, True

    def advance(self, Py_ssize_t iterations, bint adapting):
        """Returns the number of included terms after each iteration."""
        cdef int[::1] sizes = np.empty(iterations, dtype=np.int32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(iterations):
                self.hamiltonian_move(adapting)
                self.jump_moves(adapting)
                sizes[i] = self.series.active_count
                self.iterations += not adapting
        return np.asarray(sizes)

    cdef void jump_moves(self, bint adapting) noexcept nogil:
        cdef int term, _
        for _ in range(self.jumps):
            term = 1 + below(self.rng, self.series.size - 1)
            if toggle(self.series, term, self.sd[term], self.log_odds[term], &self.jump_work[0], self.rng):
                self.factor_is_stale = True
                self.jumps_accepted += not adapting
        self.series.list_active()

    cdef void hamiltonian_move(self, bint adapting) noexcept nogil:
        cdef int j, free = self.series.active_count - 1
        cdef int* terms = &self.series.active[0] + 1
        if not self.factorise(terms, free):
            return
        for j in range(free):
            self.start[j], self.momentum[j] = self.series.a[terms[j]], normal(self.rng)
        cdef double step = exp(self.step_size.trial if adapting else self.step_size.average)
        cdef double log_ratio = self.leapfrog(terms, free, step * (0.5 + uniform(self.rng)))
        if accept(self.rng, log_ratio):
            self.hmc_accepted += not adapting
        else:
            for j in range(free):
                self.series.a[terms[j]] = self.start[j]
            self.series.evaluate(NULL, True)
        if adapting and free:
            adapt(&self.step_size, 0 if isnan(log_ratio) else exp(min(log_ratio, 0.0)))

    cdef bint factorise(self, const int* terms, int free) noexcept nogil:
        cdef int row, column
        if self.factor_is_stale:
            for row in range(free):
                for column in range(row + 1):
                    self.factor[row * free + column] = self.mass[terms[row], terms[column]]
            self.factor_is_stale = not cholesky(&self.factor[0], free)
        return not self.factor_is_stale

    cdef double leapfrog(self, const int* terms, int free, double step) noexcept nogil:
        """Follow a trajectory, and return the log of its acceptance ratio."""
        cdef int leap, j, leaps = FEWEST_STEPS + below(self.rng, MOST_STEPS - FEWEST_STEPS + 1)
        self.series.evaluate(&self.force[0], False)
        cdef double before = self.energy(terms, free)
        self.kick(terms, free, step / 2)
        for leap in range(leaps):
            for j in range(free):
                self.velocity[j] = self.momentum[j]
            solve_upper(&self.factor[0], free, &self.velocity[0])
            for j in range(free):
                self.series.a[terms[j]] += step * self.velocity[j]
            self.series.evaluate(&self.force[0], leap == leaps - 1)
            self.kick(terms, free, step if leap < leaps - 1 else step / 2)
        return before - self.energy(terms, free)

    cdef void kick(self, const int* terms, int free, double step) noexcept nogil:
        """Push the momentum by the likelihood's gradient, which is in `force`, and the prior's."""
        cdef double* force = &self.force[0] + 1
        cdef int j
        for j in range(free):
            force[j] -= self.series.a[terms[j]] / (self.sd[terms[j]] * self.sd[terms[j]])
        solve_lower(&self.factor[0], free, force)
        for j in range(free):
            self.momentum[j] += step * force[j]

    cdef double energy(self, const int* terms, int free) noexcept nogil:
        cdef double standardised, squares = 0
        cdef int j
        for j in range(free):
            standardised = self.series.a[terms[j]] / self.sd[terms[j]]
            squares += standardised * standardised + self.momentum[j] * self.momentum[j]
        return squares / 2 - self.series.log_likelihood()
