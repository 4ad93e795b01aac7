from mixexp.core_cython.model cimport Column, Component, Mixture


cdef void fill_regressors(Mixture* mix) noexcept nogil
cdef void set_regressors(Mixture* mix, const Column* column, Py_ssize_t row, double value) noexcept nogil
cdef double simulate(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row, double u
) noexcept nogil
cdef void impute(Mixture* mix) noexcept nogil
