from mixexp.core_cython.mixture.model cimport Mixture, Model, Tries


cdef struct Cells:
    # What one component holds of one column.
    Py_ssize_t count
    double* lower
    double* upper
    double* weight
    int* row


cdef struct Expansion:
    # The log posterior to second order at a point.
    double value
    double* point
    double* gradient
    double* curvature


cdef struct CountScratch:
    int* held          # the rows of which a component holds observations
    double* histogram  # over a table's cells
    Cells cells
    Expansion here
    Expansion there


cdef prepare_counts(Model model, CountScratch* scratch)
cdef void update_by_counts(Mixture* mix, CountScratch* scratch, Tries* tries) noexcept nogil
