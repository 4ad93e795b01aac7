"""Regressors, and simulated rows or parts of rows, through the sampler's own likelihood."""

from mixexp.core_cython.mixture.likelihood cimport (
    fill_tables,
    multiply_columns,
    prepare_likelihoods,
    scale_and_sum,
)
from mixexp.core_cython.mixture.model cimport Column, Component, Mixture, Model, is_missing
from mixexp.core_cython.mixture.regressors cimport fill_regressors, observed_value, set_regressors, simulate
from mixexp.core_cython.numerics.special cimport dispatched, log

import numpy as np


cdef class Predictor(Model):
    """`Predictor(specs, rows)`; call `set_state` before each use."""

    def __init__(self, specs, rows):
        super().__init__(specs, rows)
        prepare_likelihoods(self)
        fill_regressors(&self.mix)

    def regressors(self):
        """Shape (row, term)."""
        cdef const Column* last = &self.mix.columns[self.mix.d - 1]
        cdef Py_ssize_t term, row
        result = np.empty((self.mix.rows, last.first_term + last.terms))
        cdef double[:, ::1] out = result
        for term in range(out.shape[1]):
            for row in range(out.shape[0]):
                out[row, term] = self.mix.regressors[term * self.mix.stride + row]
        return result

    def fill_in(self, const double[:, ::1] uniforms, columns):
        """Each component fills in the missing regressors and these columns of each row, at the row's uniforms.

        Returns the log probability of each row, each component's share of it, and what was simulated.
        The shapes are (row), (component, row) and (column, component, row).
        """
        cdef Mixture* mix = &self.mix
        cdef int[::1] slots = np.full(mix.d, -1, dtype=np.intc)
        cdef double[::1] out = np.empty(mix.rows)
        cdef double[:, ::1] shares = np.empty((mix.m, mix.rows))
        cdef double[:, :, ::1] values = np.zeros((len(columns), mix.m, mix.rows))
        cdef Py_ssize_t row
        cdef int k
        np.asarray(slots)[columns] = np.arange(len(columns))
        with nogil:
            _fill_in_and_sum(mix, uniforms, &slots[0], &values[0, 0, 0], mix.m * mix.rows)
            _write_log_totals(mix, &out[0])
            for k in range(mix.m):
                for row in range(mix.rows):
                    shares[k, row] = mix.components[k].weight * mix.components[k].likelihood[row] / mix.total[row]
        return np.asarray(out), np.asarray(shares), np.asarray(values)

    def simulate(self, const long long[::1] components, double[:, ::1] values):
        """Replace uniforms, shape (row, column), by the latents or categories of rows from these components."""
        cdef Mixture* mix = &self.mix
        cdef Py_ssize_t row
        cdef int j
        fill_tables(mix, mix.components, mix.m)
        for row in range(components.shape[0]):
            for j in range(mix.d):
                values[row, j] = simulate(mix, &mix.columns[j], &mix.components[components[row]], 0, values[row, j])
                if mix.columns[j].terms:
                    set_regressors(mix, &mix.columns[j], 0, values[row, j])


cdef void _fill_in_and_sum(
    Mixture* mix, const double[:, ::1] uniforms, const int* slots, double* values, Py_ssize_t slot_size
) noexcept nogil:
    """Missing columns with a slot are simulated too, even if they are not regressors, and kept in `values`."""
    cdef Component* component
    cdef const Column* column
    cdef Py_ssize_t row
    cdef double value
    cdef bint is_kept
    cdef int k, j
    mix.in_logs = True
    for k in range(mix.m):
        component = &mix.components[k]
        fill_tables(mix, component, 1)
        for j in range(mix.d):
            column, is_kept = &mix.columns[j], slots[j] >= 0
            for row in range(mix.rows if column.terms or is_kept else 0):
                if is_missing(column, row):
                    value = simulate(mix, column, component, row, uniforms[row, j])
                    if column.terms:
                        set_regressors(mix, column, row, value)
                    if is_kept:
                        values[slots[j] * slot_size + k * mix.rows + row] = value
                elif column.projection != NULL:
                    set_regressors(mix, column, row, observed_value(column, row))
        multiply_columns(mix, component, 1)
    scale_and_sum(mix)


cdef dispatched _write_log_totals(const Mixture* mix, double* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(mix.rows):
        out[row] = log(mix.total[row]) + mix.shift[row]
