from mixexp.core_cython.mixture.model cimport Mixture, Model
from mixexp.core_cython.mixture.sweep.imputation cimport ImputationScratch


cdef struct AllocationScratch:
    ImputationScratch imputation
    # Each has an entry for every component.
    int* cursor
    double* share
    double* unlikely_total
    int* likely


cdef prepare_allocation(Model model, AllocationScratch* scratch)
cdef void allocate(Mixture* mix, const AllocationScratch* scratch) noexcept nogil
cdef void sort_members(Mixture* mix, const int* values, int* out, int* cursor) noexcept nogil
cdef void draw_weights(Mixture* mix) noexcept nogil
cdef int add_or_drop_empty(Mixture* mix) except -1 nogil
