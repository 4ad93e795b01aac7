"""A Markov chain for the mixture: the moves for m, then a sweep, so many times over."""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from mixexp.core_cython.mixture.likelihood cimport prepare_likelihoods, refresh_likelihoods
from mixexp.core_cython.mixture.model cimport CATEGORICAL, Column, Mixture, Model, Tries
from mixexp.core_cython.mixture.moves.collapsed cimport (
    BIRTH_DEATH,
    COLLAPSED_KINDS,
    RESPLIT,
    SPLIT_MERGE,
    CollapsedScratch,
    collapsed_moves,
    prepare_collapsed,
)
from mixexp.core_cython.mixture.moves.gates cimport move_gates
from mixexp.core_cython.mixture.moves.jain_neal cimport JainNealScratch, jain_neal, prepare_jain_neal
from mixexp.core_cython.mixture.moves.reversible_jump cimport Search, prepare_search, reversible_jump
from mixexp.core_cython.mixture.regressors cimport fill_regressors
from mixexp.core_cython.mixture.sweep.allocation cimport (
    AllocationScratch,
    add_or_drop_empty,
    allocate,
    draw_weights,
    prepare_allocation,
)
from mixexp.core_cython.mixture.sweep.conjugate cimport ConjugateScratch, prepare_conjugate, update_by_latents
from mixexp.core_cython.mixture.sweep.imputation cimport impute
from mixexp.core_cython.mixture.sweep.latents cimport store_latents
from mixexp.core_cython.mixture.sweep.level_counts cimport CountScratch, prepare_counts, update_by_counts
from mixexp.core_cython.mixture.sweep.shared_parameters cimport rescale_h, update_categories, update_pooling
from mixexp.core_cython.numerics.rng cimport bitgen_of
from mixexp.core_cython.numerics.special cimport LANES

import numpy as np

# In the sweep on counts, a row seen more often than this is allocated by a multinomial draw.
HEAVY_COUNT = 50


cdef class Chain(Model):
    """`Chain(specs, rows, weight_prior, moves, state, generator)`, with the types of spec.py."""

    cdef object generator
    cdef int[COLLAPSED_KINDS] collapsed_counts
    cdef int reversible_jumps, jain_neals, gate_steps
    cdef Tries[COLLAPSED_KINDS] tries  # the other moves for m count as the kind that they resemble
    cdef Tries count_tries, gate_tries
    cdef AllocationScratch allocation
    cdef ConjugateScratch conjugate
    cdef CountScratch counts
    cdef CollapsedScratch collapsed
    cdef Search search
    cdef JainNealScratch restricted_gibbs

    def __init__(self, specs, rows, weight_prior, moves, state, generator):
        cdef Mixture* mix = &self.mix
        super().__init__(specs, rows)
        self.generator = generator
        mix.rng = bitgen_of(generator)
        mix.a, mix.gamma, mix.tau1 = weight_prior
        mix.on_counts = moves.on_counts
        self.reversible_jumps, self.jain_neals = moves.reversible_jumps, moves.jain_neals
        self.collapsed_counts = [moves.split_merges, moves.birth_deaths, moves.resplits]
        holds_latents = self.reversible_jumps or self.jain_neals
        if holds_latents and mix.most_coefficients > 1:
            raise ValueError("The moves that hold the latents do not handle regressors.")
        self.gate_steps = moves.gate_steps
        if mix.has_gates != bool(self.gate_steps) or (mix.has_gates and (holds_latents or mix.on_counts)):
            raise ValueError("Experts, and they alone, take gate steps. They need the sweep on latents.")
        self.list_members(rows.counts.clip(0), mix.on_counts and not holds_latents)
        prepare_likelihoods(self)
        prepare_allocation(self, &self.allocation)
        prepare_conjugate(self, &self.conjugate)
        prepare_collapsed(self, &self.collapsed)
        if mix.on_counts:
            prepare_counts(self, &self.counts)
        if holds_latents:
            mix.latents = self.doubles(mix.d * mix.members)
        if self.reversible_jumps:
            prepare_search(self, &self.search)
        if self.jain_neals:
            prepare_jain_neal(self, &self.restricted_gibbs)
        fill_regressors(mix)
        self.set_state(state)

    cdef list_members(self, counts, bint multinomials):
        """Members in the order of `allocate`'s passes."""
        cdef Mixture* mix = &self.mix
        if (np.diff(counts) > 0).any():
            raise ValueError("Rows must come in falling order of count.")
        mix.heavy_rows = (counts > HEAVY_COUNT).sum() if multinomials else 0
        light = counts[mix.heavy_rows:]
        lengths = len(light) - np.bincount(light).cumsum()
        rows = np.arange(light.sum()) - np.repeat(lengths.cumsum() - lengths, lengths) + mix.heavy_rows
        mix.members = len(rows)
        mix.pass_rows = <int*> self.keep(rows.astype(np.int32))
        mix.member_row = self.ints(mix.members)
        mix.labels = self.ints(mix.members + LANES)

    def advance(self, Py_ssize_t iterations):
        """Run so many iterations and return m after each."""
        trace = np.empty(iterations, np.int32)
        cdef int[::1] m = trace
        cdef Py_ssize_t i
        with nogil:
            for i in range(iterations):
                self.move_m_by_latents()
                self.sweep()
                m[i] = self.mix.m
        return trace

    def settle_imputations(self, int rounds):
        """Bring the starting values of missing regressors in line with the state, which stays as it is."""
        if self.mix.imputes:
            refresh_likelihoods(&self.mix)
            allocate(&self.mix, &self.allocation)
            for _ in range(rounds):
                PyErr_CheckSignals()
                with nogil:
                    impute(&self.mix, &self.allocation.imputation)

    def acceptance(self):
        """The acceptance rate of each Metropolis move that was tried."""
        tries = dict(zip(("split_merge", "birth_death", "resplit"), self.tries))
        tries.update(level_counts=self.count_tries, gate=self.gate_tries)
        return {move: count["accepted"] / count["proposed"] for move, count in tries.items() if count["proposed"]}

    def forget_tries(self):
        memset(self.tries, 0, sizeof(self.tries))
        self.count_tries = self.gate_tries = Tries(0, 0)

    cdef int move_m_by_latents(self) except -1 nogil:
        cdef Mixture* mix = &self.mix
        cdef int j
        if not (self.reversible_jumps or self.jain_neals):
            return 0
        cdef bint on_counts = mix.on_counts
        refresh_likelihoods(mix)
        allocate(mix, &self.allocation)
        store_latents(mix)
        for _ in range(self.reversible_jumps):
            reversible_jump(mix, &self.search, &self.tries[BIRTH_DEATH])
        if self.jain_neals:
            for _ in range(self.jain_neals):
                jain_neal(mix, &self.restricted_gibbs, &self.tries[SPLIT_MERGE])
            draw_weights(mix)
            update_by_latents(mix, &self.conjugate, 0, True)
            mix.on_counts = False  # the move has relabelled members and left the tallies behind
            for j in range(mix.d):
                if mix.columns[j].layout == CATEGORICAL:
                    update_categories(mix, &mix.columns[j])
            mix.on_counts = on_counts
        return 0

    cdef int sweep(self) except -1 nogil:
        cdef Mixture* mix = &self.mix
        cdef bint m_moves = self.collapsed_counts[SPLIT_MERGE] or self.collapsed_counts[BIRTH_DEATH]
        cdef Column* column
        cdef bint is_gate
        cdef int j
        refresh_likelihoods(mix)
        if m_moves or self.collapsed_counts[RESPLIT]:
            collapsed_moves(mix, &self.collapsed, self.collapsed_counts, self.tries)
        if mix.has_gates:
            move_gates(mix, self.gate_steps, &self.gate_tries)
        allocate(mix, &self.allocation)
        if not mix.has_gates:
            if m_moves:
                add_or_drop_empty(mix)
            draw_weights(mix)
        if mix.on_counts:
            update_by_counts(mix, &self.counts, &self.count_tries)
        else:
            update_by_latents(mix, &self.conjugate, mix.d - 1 if mix.has_gates else 0, False)
        for j in range(mix.d):
            column = &mix.columns[j]
            is_gate = mix.has_gates and j < mix.d - 1
            if column.layout == CATEGORICAL:
                if not is_gate:
                    update_categories(mix, column)
                continue
            rescale_h(mix, column)
            if column.centre_mean != NULL:
                update_pooling(mix, column)
        return 0
