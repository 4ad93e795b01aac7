"""Probabilities of rows under many draws at once.

A *particle* is one component of one draw, together with a simulated value of each regressor that the rows lack. A tile
of particles goes through the rows side by side, column by column. A column is worked out again only if its value
or its regressors differ from those in the row before, so sorted rows share most of their work.
"""

from cython cimport floating
from libc.math cimport exp, sqrt

from mixexp.core_cython.mixture.likelihood cimport log_sum_exp
from mixexp.core_cython.mixture.model cimport BY_ROW, CATEGORICAL, Column, Mixture, Model, is_missing
from mixexp.core_cython.mixture.regressors cimport (
    category_at,
    fill_regressors,
    observed_value,
    score_of,
    write_regressors,
)
from mixexp.core_cython.numerics.log_intervals cimport exponentiate, log_intervals, log_upper_tails
from mixexp.core_cython.numerics.normal cimport signed_quantiles
from mixexp.core_cython.numerics.special cimport FAR, LOG_ROOT_TWO_PI, dispatched, log

import numpy as np

from mixexp.core_cython.numerics.memory import aligned_zeros

cdef enum:
    TILE = 128
    WIDEST = 16  # numbers in a vector, in single precision
    GROUP = 64   # particles whose sums stay in registers


cdef struct Tile:
    int count                # rounded up to whole vectors. Spare places hold what they held before
    (const double*)[TILE] theta
    int runs                 # of particles that belong to one draw
    int[TILE + 1] run_starts
    const int* slots         # for each column, its place among the simulated ones, or -1
    int first_simulated
    # In the precision of the call, with TILE numbers for each index.
    void* parameters         # laid out like theta, with √(h ν) for ν; a categorical column has just log Σ g
    void* extras             # for each column: its simulated residual or dummy, or else the log of its root
    void* x
    void* means
    void* logs               # for each column, then the log weights, then the sum of all


cdef class Particles(Model):
    """`Particles(specs, rows)`, whose methods take a `Swarm` of spec.py."""

    def __init__(self, specs, rows):
        super().__init__(specs, rows)
        fill_regressors(&self.mix)

    cdef lay_out_tables(self, specs, rows):
        """There are none."""
        cdef int j
        for j, spec in enumerate(specs):
            self.mix.columns[j].layout = CATEGORICAL if spec.categories else BY_ROW
            self.mix.columns[j].lower = <double*> self.keep(rows.lower[j])
            self.mix.columns[j].upper = <double*> self.keep(rows.upper[j])

    def log_probs(self, swarm, dtype):
        """The log of the sum over each draw's particles, shape (draw, row)."""
        return self.normals(swarm, dtype, -1)[0]

    def normals(self, swarm, dtype, int column):
        """Those logs, then each particle's own log and its mean of a missing column, shape (row, particle)."""
        kept = np.empty((2, self.mix.rows * (column >= 0), len(swarm.component)), dtype)
        tops, sums = np.full((len(swarm.shared), self.mix.rows), -FAR), np.zeros((len(swarm.shared), self.mix.rows))
        if dtype == np.float32:
            run[float](self, swarm, column, tops, sums, kept)
        else:
            run[double](self, swarm, column, tops, sums, kept)
        with np.errstate(divide="ignore"):
            tops += np.log(sums, out=sums)
        return tops, *kept


cdef run(Particles self, swarm, int kept_column, double[:, ::1] tops, double[:, ::1] sums, floating[:, :, ::1] kept):
    cdef const Mixture* mix = &self.mix
    cdef const double[:, ::1] theta = swarm.theta, shared = swarm.shared, uniforms = swarm.uniforms
    cdef const long long[::1] component = swarm.component, draw = swarm.draw
    cdef const double[::1] log_weight = swarm.log_weight
    cdef int[::1] slots = np.full(mix.d, -1, np.intc)
    cdef int terms = mix.columns[mix.d - 1].first_term + mix.columns[mix.d - 1].terms, i, j, count
    cdef floating[:, ::1] memory = aligned_zeros((mix.width + terms + 3 * mix.d + 2, TILE), np.asarray(kept).dtype)
    cdef floating* logs = &memory[mix.width + terms + 2 * mix.d, 0]
    cdef floating* means = &memory[mix.width + terms + mix.d, 0]
    cdef floating* log_weights = logs + mix.d * TILE
    cdef floating* totals = log_weights + TILE
    cdef Py_ssize_t start = 0, row
    cdef Tile tile
    np.asarray(slots)[swarm.simulated] = np.arange(len(swarm.simulated))
    tile.slots, tile.first_simulated = &slots[0], min(swarm.simulated, default=mix.d)
    tile.parameters, tile.extras = &memory[0, 0], &memory[mix.width, 0]
    tile.x, tile.means, tile.logs = &memory[mix.width + mix.d, 0], means, logs
    with nogil:
        while start < component.shape[0]:
            tile.count, tile.runs = <int> min(component.shape[0] - start, TILE), 0
            for i in range(tile.count):
                tile.theta[i], log_weights[i] = &theta[component[start + i], 0], log_weight[start + i]
                tile.run_starts[tile.runs] = i
                tile.runs += i == 0 or draw[start + i] != draw[start + i - 1]
            tile.run_starts[tile.runs] = tile.count
            for j in range(mix.d):
                load(mix, &tile, j, shared, &draw[start], &uniforms[slots[j], start] if slots[j] >= 0 else NULL, logs)
            count, tile.count = tile.count, (tile.count + WIDEST - 1) // WIDEST * WIDEST
            for row in range(mix.rows):
                _walk(mix, &tile, row, kept_column, logs)
                _add_up(&tile, totals, &draw[start], &tops[0, row], &sums[0, row], mix.rows)
                for i in range(count if kept_column >= 0 else 0):
                    kept[0, row, start + i], kept[1, row, start + i] = totals[i], means[kept_column * TILE + i]
            start += TILE


cdef void load(
    const Mixture* mix, Tile* tile, int j, const double[:, ::1] shared, const long long* draw, const double* uniforms,
    floating* _precision,
) noexcept nogil:
    """One column's share of the tile."""
    cdef const Column* column = &mix.columns[j]
    cdef floating* own = <floating*> tile.parameters + column.start * TILE
    cdef floating* extras = <floating*> tile.extras + j * TILE
    cdef double[TILE] z
    cdef const double* b
    cdef double root = 0, log_total = 0
    cdef int i, term
    if uniforms != NULL and column.layout != CATEGORICAL:
        signed_quantiles(uniforms, tile.count, z)
    for i in range(tile.count):
        b = tile.theta[i] + column.start
        if column.layout == CATEGORICAL:
            if i == 0 or tile.theta[i] != tile.theta[i - 1]:
                log_total = log_sum_exp(b, column.size)
            own[i] = log_total
            if uniforms != NULL:
                extras[i] = column.scores[category_at(b, column.size, log_total, uniforms[i])]
            continue
        root = sqrt(shared[draw[i], j] * b[column.size])
        for term in range(column.size):
            own[term * TILE + i] = b[term]
        own[column.size * TILE + i] = root
        extras[i] = z[i] / root if uniforms != NULL else log(root) - LOG_ROOT_TWO_PI


cdef dispatched _walk(
    const Mixture* mix, const Tile* tile, Py_ssize_t row, int kept_column, floating* logs
) noexcept nogil:
    """Bring the tile from the row before to this one."""
    cdef const floating* parameters = <floating*> tile.parameters
    cdef floating* totals = logs + (mix.d + 1) * TILE
    cdef floating* mean
    cdef const Column* column
    cdef bint is_observed, is_new, was_missing, is_stale = row == 0  # stale once a regressor has changed
    cdef int j, i, count = tile.count
    for i in range(count):
        totals[i] = logs[mix.d * TILE + i]
    for j in range(mix.d):
        column, mean = &mix.columns[j], <floating*> tile.means + j * TILE
        is_observed = not is_missing(column, row)
        is_new = is_stale or column.lower[row] != column.lower[row - 1] or column.upper[row] != column.upper[row - 1]
        if is_new and (is_observed or tile.slots[j] >= 0 or j == kept_column):
            was_missing = row == 0 or is_missing(column, row - 1)
            if column.layout != CATEGORICAL and (is_stale or was_missing):
                fill_means(parameters + column.start * TILE, column.size, <floating*> tile.x, count, mean)
            if is_observed:
                fill_logs(tile, column, j, row, mean, logs + j * TILE)
            if column.terms and (is_stale or was_missing or score_at(column, row) != score_at(column, row - 1)):
                fill_terms(mix, tile, j, row, mean)
                is_stale = True
        for i in range(count if is_observed else 0):
            totals[i] += logs[j * TILE + i]


cdef inline double score_at(const Column* column, Py_ssize_t row) noexcept nogil:
    return score_of(column, observed_value(column, row))


cdef inline void fill_terms(
    const Mixture* mix, const Tile* tile, int j, Py_ssize_t row, const floating* mean
) noexcept nogil:
    """The column's regressors, which differ between particles only if they rest on a simulated value."""
    cdef floating[TILE] scores
    cdef floating* x = <floating*> tile.x
    cdef const Column* column = &mix.columns[j]
    cdef int term
    if tile.slots[j] >= 0:
        fill_scores(column, mean, <floating*> tile.extras + j * TILE, tile.count, &scores[0])
    elif column.projection != NULL and j > tile.first_simulated:
        fill(&scores[0], tile.count, score_at(column, row))
    else:
        for term in range(column.first_term, column.first_term + column.terms):
            fill(x + term * TILE, tile.count, mix.regressors[term * mix.stride + row])
        return
    write_regressors(column, &scores[0], tile.count, x, TILE)


cdef inline void fill(floating* out, int count, double value) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = <floating> value


cdef inline void fill_means(const floating* b, int size, const floating* x, int count, floating* mean) noexcept nogil:
    cdef floating[GROUP] sums
    cdef int i, term
    for _ in range((count + GROUP - 1) // GROUP):
        for i in range(GROUP):
            sums[i] = b[i]
        for term in range(1, size):
            for i in range(GROUP):
                sums[i] += b[term * TILE + i] * x[(term - 1) * TILE + i]
        for i in range(GROUP):
            mean[i] = sums[i]
        b, x, mean = b + GROUP, x + GROUP, mean + GROUP


cdef inline void fill_logs(
    const Tile* tile, const Column* column, int j, Py_ssize_t row, const floating* mean, floating* out
) noexcept nogil:
    """Each particle's log probability of the row's value."""
    cdef floating[TILE] near, width
    cdef const floating* own = <floating*> tile.parameters + column.start * TILE
    cdef const floating* root = own + column.size * TILE
    cdef const floating* log_peak = <floating*> tile.extras + j * TILE
    cdef floating lower = column.lower[row], upper = column.upper[row], span = column.upper[row] - column.lower[row]
    cdef int i, count = tile.count
    if column.layout == CATEGORICAL:
        for i in range(tile.run_starts[tile.runs]):
            out[i] = tile.theta[i][column.start + <int> column.lower[row]] - own[i]
        return
    for i in range(count):
        near[i] = max(lower - mean[i], mean[i] - upper) * root[i]
    if span == 0:
        for i in range(count):
            out[i] = log_peak[i] - <floating> 0.5 * near[i] * near[i]
    elif column.lower[row] <= -FAR or column.upper[row] >= FAR:
        log_upper_tails(&near[0], count, out)
    else:
        for i in range(count):
            width[i] = span * root[i]
        log_intervals(&near[0], &width[0], count, out)


cdef inline void fill_scores(
    const Column* column, const floating* mean, const floating* simulated, int count, floating* scores
) noexcept nogil:
    """What `score_of` gives, by a pass for each cut, which is quicker than a search for each particle."""
    cdef floating[TILE] latents
    cdef floating low = column.clip_low, high = column.clip_high, score, slope
    cdef int i, cut
    if column.layout == CATEGORICAL:
        for i in range(count):
            scores[i] = simulated[i]
        return
    for i in range(count):
        latents[i] = mean[i] + simulated[i]
        scores[i] = min(max(latents[i], low), high)
    if column.steps or column.knots:
        fill(scores, count, column.scores[0])
    for cut in range(column.knots or column.steps - 1):
        low, score, slope = column.cuts[cut], column.scores[cut if column.knots else cut + 1], 0
        if cut < column.knots - 1:
            slope = (column.scores[cut + 1] - column.scores[cut]) / (column.cuts[cut + 1] - column.cuts[cut])
        for i in range(count):
            scores[i] = score + slope * (latents[i] - low) if latents[i] > low else scores[i]


cdef dispatched _add_up(
    const Tile* tile, const floating* logs, const long long* draw, double* tops, double* sums, Py_ssize_t stride
) noexcept nogil:
    """Add the particles to their draws, each of which holds a sum and the log of that sum's unit."""
    cdef floating[TILE] terms
    cdef floating top
    cdef double total
    cdef Py_ssize_t place
    cdef int run, i
    for run in range(tile.runs):
        place = draw[tile.run_starts[run]] * stride
        top = tops[place]
        for i in range(tile.run_starts[run], tile.run_starts[run + 1]):
            top = max(top, logs[i])
        for i in range(tile.run_starts[run], tile.run_starts[run + 1]):
            terms[i] = logs[i] - top
        if sums[place]:
            sums[place] *= exp(tops[place] - top)
        tops[place] = top
    exponentiate(&terms[0], tile.run_starts[tile.runs])
    for run in range(tile.runs):
        total = 0
        for i in range(tile.run_starts[run], tile.run_starts[run + 1]):
            total += terms[i]
        sums[draw[tile.run_starts[run]] * stride] += total
