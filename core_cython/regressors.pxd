from libc.math cimport nextafter

from mixexp.core_cython.model cimport Column, Component, Mixture


cdef void fill_regressors(Mixture* mix) noexcept nogil
cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil
cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil
cdef void impute(Mixture* mix) noexcept nogil


cdef inline double observed_value(const Column* column, Py_ssize_t row) noexcept nogil:
    """A value within the row's interval."""
    cdef double lower = column.lower[row], upper = column.upper[row]
    if lower <= -1e30:
        return upper
    return nextafter(lower, upper) if upper >= 1e30 else 0.5 * (lower + upper)
