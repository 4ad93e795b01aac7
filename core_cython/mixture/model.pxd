"""The mixture as the samplers see it. spec.py explains the symbols."""

from numpy.random cimport bitgen_t

from mixexp.core_cython.numerics.special cimport FAR


cdef enum Layout:
    TABLED       # intervals without regressors: a probability per level, looked up by each row
    BY_ROW       # points, regressors or very many levels: worked out for each row
    CATEGORICAL


cdef struct Column:
    Layout layout
    bint has_points
    bint has_intervals
    bint is_one_sided       # every interval is unbounded, as a binary column's are
    double* lower
    double* upper
    unsigned char* imputed  # NULL if none is
    int* cell               # each row's place in a component's table
    int table_start
    int table_size
    int start               # of its share of theta
    int size                # coefficients, or categories

    double shared           # h, or κ
    double shared_shape
    double shared_rate
    double nu_shape
    double nu_rate
    double* centre
    double* precision
    double log_constant     # of one component's prior density

    const double* centre_mean  # NULL unless components are pooled
    const double* centre_precision
    const double* precision_rate
    double precision_shape
    double slope_scale

    int first_term          # as a regressor of later columns
    int terms
    int steps               # of a discrete column's score
    int knots               # of an interpolated score
    const double* cuts
    const double* scores
    double clip_low
    double clip_high
    double floor
    const double* projection  # NULL for none
    double residual_low
    double residual_high


cdef struct Component:
    double log_weight
    double weight
    double size         # observations allocated to it
    Py_ssize_t first    # its members are first, ..., stop - 1
    Py_ssize_t stop
    double* theta
    double* tail        # signed normal tail at each edge of the table
    double* prob        # probability of each cell of the table
    double* log_prob
    double* likelihood  # of each distinct row, over exp(shift)
    double* tally       # observations of each distinct row allocated to it, in the sweep on counts
    double* gram        # lower triangle of Σ x x' over its members, x = (1, regressors)
    double* moments     # laid out like theta: Σ z x, then Σ z², of each column's standardised residuals


cdef struct Mixture:
    bitgen_t* rng
    double a
    double gamma
    double tau1
    double n

    int d
    Column* columns
    int width               # of theta
    int most_coefficients
    int edge_count
    int table_size
    const double* edges     # of all tabled columns
    double* edge_scores     # their standardised values, for the components whose tables are being filled
    int joins               # the table's last cells, each the product of two earlier ones
    const int* join_cells   # (join, 2)
    int lookups
    const int** lookup_cells  # a row's likelihood is the product of these cells and its BY_ROW columns

    Py_ssize_t rows
    Py_ssize_t stride       # rows, padded to whole vectors
    const double* counts
    double* regressors      # (term, row)

    int m
    int capacity            # slots beyond m hold proposals
    Component* components

    bint in_logs            # whether columns' probabilities are added as logs rather than multiplied
    bint in_single          # whether intervals that are worked out by row have single precision
    double* shift           # keeps each row's likelihoods in range
    double* total           # Σ_k α_k likelihood_k

    bint has_gates
    bint imputes
    bint on_counts
    Py_ssize_t heavy_rows   # so frequent that they are allocated by a multinomial draw
    Py_ssize_t members      # observations that are allocated one by one
    const int* pass_rows    # their rows, in the order in which they are allocated
    int* labels
    int* member_row         # their rows, component by component
    double* latents         # (column, member), for the moves that hold them fixed


cdef struct Tries:
    long long proposed
    long long accepted


cdef class Model:
    cdef Mixture mix
    cdef list arrays

    cdef void* keep(self, array) except? NULL
    cdef double* doubles(self, Py_ssize_t count) except? NULL
    cdef int* ints(self, Py_ssize_t count) except? NULL
    cdef describe_prior(self, int j, spec)
    cdef describe_regressor(self, int j, regressor)
    cdef lay_out_tables(self, specs, rows)
    cdef join_tables(self, list groups)


cdef int most_components() except -1
cdef int reserve(Mixture* mix, int slots) except -1 nogil
cdef void normalize_weights(Mixture* mix) noexcept nogil


cdef inline void swap_components(Mixture* mix, int first, int second) noexcept nogil:
    mix.components[first], mix.components[second] = mix.components[second], mix.components[first]


cdef inline void remove_component(Mixture* mix, int k) noexcept nogil:
    """The last component takes its place."""
    mix.m -= 1
    swap_components(mix, k, mix.m)


cdef inline bint is_missing(const Column* column, Py_ssize_t row) noexcept nogil:
    return column.lower[row] <= -FAR and column.upper[row] >= FAR


cdef inline double latent_mean(
    const Mixture* mix, const Column* column, const double* b, Py_ssize_t row
) noexcept nogil:
    cdef double mean = b[0]
    cdef int term
    for term in range(1, column.size):
        mean += b[term] * mix.regressors[(term - 1) * mix.stride + row]
    return mean


cdef inline void latent_means(
    const double* b, int size, const double* x, Py_ssize_t stride, int count, double* mean
) noexcept nogil:
    """For rows side by side, whose regressors `x` are laid out as (term, row). Four terms share each store."""
    cdef double b1, b2, b3, b4
    cdef int i, term = 1
    for i in range(count):
        mean[i] = b[0]
    while term + 4 <= size:
        b1, b2, b3, b4 = b[term], b[term + 1], b[term + 2], b[term + 3]
        for i in range(count):
            mean[i] += (b1 * x[i] + b2 * x[stride + i]) + (b3 * x[2 * stride + i] + b4 * x[3 * stride + i])
        term, x = term + 4, x + 4 * stride
    for term in range(term, size):
        for i in range(count):
            mean[i] += b[term] * x[i]
        x += stride


cdef inline (int, int) members_in_block(const Component* component, Py_ssize_t start, int count) noexcept nogil:
    """The component's range within a block of members. It may be empty or reversed."""
    return <int> (max(component.first, start) - start), <int> (min(component.stop, start + count) - start)
