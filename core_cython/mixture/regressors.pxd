from libc.math cimport nextafter

from mixexp.core_cython.mixture.model cimport Column, Component, Mixture, is_missing
from mixexp.core_cython.numerics.special cimport FAR


cdef void fill_regressors(Mixture* mix) noexcept nogil
cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil
cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil


cdef inline double observed_value(const Column* column, Py_ssize_t row) noexcept nogil:
    """A value within the row's interval."""
    cdef double lower = column.lower[row], upper = column.upper[row]
    if lower <= -FAR:
        return upper
    return nextafter(lower, upper) if upper >= FAR else 0.5 * (lower + upper)


cdef inline void refill_column(Mixture* mix, const Column* column, Py_ssize_t row) noexcept nogil:
    if column.terms and not is_missing(column, row):
        set_regressors(mix, column, row, observed_value(column, row))


cdef inline int step_of(const Column* column, double value) noexcept nogil:
    """The number of cuts below the value. The last knot of an interpolated score does not count."""
    cdef int low = 0, high = column.steps + column.knots - 1, middle
    while low < high:
        middle = (low + high) // 2
        if column.cuts[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
