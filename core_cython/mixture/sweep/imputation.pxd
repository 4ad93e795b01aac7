from mixexp.core_cython.mixture.model cimport Mixture, Model


cdef struct ImputationScratch:
    double* old_ends  # of each column's interval, to undo a proposal


cdef prepare_imputation(Model model, ImputationScratch* scratch)
cdef void impute(Mixture* mix, const ImputationScratch* scratch) noexcept nogil
