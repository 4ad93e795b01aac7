"""A Markov chain for the mixture: the moves for m, then a sweep, so many times over."""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from mixexp.core_cython.allocation cimport add_or_drop_empty, allocate, draw_weights
from mixexp.core_cython.collapsed cimport BIRTH_DEATH, RESPLIT, SPLIT_MERGE, collapsed_moves
from mixexp.core_cython.conjugate cimport fill_grams, update_by_latents
from mixexp.core_cython.jain_neal cimport jain_neal
from mixexp.core_cython.latents cimport store_latents
from mixexp.core_cython.level_counts cimport update_by_counts
from mixexp.core_cython.likelihood cimport refresh_likelihoods
from mixexp.core_cython.model cimport BLOCK, CATEGORICAL, Column, Mixture, Model, Tries, table_scratch
from mixexp.core_cython.regressors cimport fill_regressors, impute
from mixexp.core_cython.reversible_jump cimport reversible_jump
from mixexp.core_cython.rng cimport bitgen_of
from mixexp.core_cython.shared cimport rescale_h, update_categories, update_pooling
from mixexp.core_cython.special cimport LANES

import numpy as np

from mixexp.core_cython.spec import MAX_COMPONENTS

# In the sweep on counts, a row seen more often than this is allocated by a multinomial draw.
HEAVY_COUNT = 50


cdef class Chain(Model):
    """`Chain(specs, rows, weight_prior, moves, state, generator)`, with the types of spec.py."""

    cdef object generator
    cdef int[3] collapsed_counts
    cdef int reversible_jumps, jain_neals
    cdef Tries[4] tries  # of the three kinds of collapsed move, or their like, then of the update on counts

    def __init__(self, specs, rows, weight_prior, moves, state, generator):
        cdef Mixture* mix = &self.mix
        super().__init__(specs, rows)
        self.generator = generator
        mix.rng = bitgen_of(generator)
        mix.a, mix.gamma, mix.tau1 = weight_prior
        mix.on_counts = moves.on_counts
        self.reversible_jumps, self.jain_neals = moves.reversible_jumps, moves.jain_neals
        self.collapsed_counts = [moves.split_merges, moves.birth_deaths, moves.resplits]
        mix.gaps = <double*> self.keep(np.zeros(mix.width))
        holds_latents = self.reversible_jumps or self.jain_neals
        if holds_latents and mix.most_coefficients > 1:
            raise ValueError("The moves that hold the latents do not handle regressors.")
        self.list_members(rows.counts, mix.on_counts and not holds_latents)
        # Scratch for the hungriest move: per component, per row, a small matrix, or a table.
        scratch = 3 * (MAX_COMPONENTS + 3) + 4 * mix.stride * mix.on_counts + table_scratch(mix)
        scratch += 2 * (mix.most_coefficients + 2) ** 2 + mix.most_coefficients * BLOCK
        if holds_latents:
            mix.latents = <double*> self.keep(np.zeros((mix.d, mix.members)))
            scratch += (2 * mix.d + 4) * (mix.members + 4 * mix.d + 2) + 2 * mix.width
        mix.work = <double*> self.keep(np.empty(scratch))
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
        mix.member_row = <int*> self.keep(np.zeros(mix.members, np.int32))
        mix.labels = <int*> self.keep(np.zeros(mix.members + LANES, np.int32))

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
            allocate(&self.mix)
            for _ in range(rounds):
                PyErr_CheckSignals()
                with nogil:
                    impute(&self.mix)

    def acceptance(self):
        """The acceptance rate of each Metropolis move that was tried."""
        tries = zip(("split_merge", "birth_death", "resplit", "level_counts"), self.tries)
        return {move: count["accepted"] / count["proposed"] for move, count in tries if count["proposed"]}

    def forget_tries(self):
        memset(self.tries, 0, sizeof(self.tries))

    cdef int move_m_by_latents(self) except -1 nogil:
        cdef Mixture* mix = &self.mix
        cdef int j
        if not (self.reversible_jumps or self.jain_neals):
            return 0
        cdef bint on_counts = mix.on_counts
        refresh_likelihoods(mix)
        allocate(mix)
        store_latents(mix)
        for _ in range(self.reversible_jumps):
            reversible_jump(mix, &self.tries[BIRTH_DEATH])
        if self.jain_neals:
            for _ in range(self.jain_neals):
                jain_neal(mix, &self.tries[SPLIT_MERGE])
            draw_weights(mix)
            fill_grams(mix)
            mix.on_counts = False  # the move has relabelled members and left the tallies behind
            for j in range(mix.d):
                if mix.columns[j].layout == CATEGORICAL:
                    update_categories(mix, &mix.columns[j])
                else:
                    update_by_latents(mix, &mix.columns[j], mix.latents + j * mix.members)
            mix.on_counts = on_counts
        return 0

    cdef int sweep(self) except -1 nogil:
        cdef Mixture* mix = &self.mix
        cdef bint m_moves = self.collapsed_counts[SPLIT_MERGE] or self.collapsed_counts[BIRTH_DEATH]
        cdef Column* column
        cdef int j
        refresh_likelihoods(mix)
        if m_moves or self.collapsed_counts[RESPLIT]:
            collapsed_moves(mix, self.collapsed_counts, self.tries)
        allocate(mix)
        if m_moves:
            add_or_drop_empty(mix)
        draw_weights(mix)
        if mix.on_counts:
            update_by_counts(mix, &self.tries[RESPLIT + 1])
        else:
            fill_grams(mix)
        for j in range(mix.d):
            column = &mix.columns[j]
            if column.layout == CATEGORICAL:
                update_categories(mix, column)
                continue
            if not mix.on_counts:
                update_by_latents(mix, column, NULL)
            rescale_h(mix, column)
            if column.centre_mean != NULL:
                update_pooling(mix, column)
        return 0
