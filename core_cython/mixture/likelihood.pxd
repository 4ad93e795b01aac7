from mixexp.core_cython.mixture.model cimport Column, Component, Mixture, Model


cdef prepare_likelihoods(Model model)
cdef void refresh_likelihoods(Mixture* mix) noexcept nogil
cdef void evaluate_components(const Mixture* mix, Component* components, int count) noexcept nogil
cdef void sum_components(Mixture* mix) noexcept nogil
cdef void fill_tables(const Mixture* mix, Component* components, int count) noexcept nogil
cdef void multiply_columns(const Mixture* mix, Component* components, int count) noexcept nogil
cdef void scale_and_sum(Mixture* mix) noexcept nogil
cdef double log_cell_prob(
    const Mixture* mix, const Column* column, const Component* component, Py_ssize_t row
) noexcept nogil
cdef double log_sum_exp(const double* values, int count) noexcept nogil
