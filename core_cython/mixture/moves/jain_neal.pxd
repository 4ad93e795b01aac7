from mixexp.core_cython.mixture.model cimport Mixture, Model, Tries


cdef struct Group:
    double size
    double log_categories  # the categorical columns' marginal likelihood, kept up as members come and go
    double log_marginal
    double* sums           # laid out like theta: Σ y and Σ y² about the prior's centre, or category counts
    double* seen           # values observed in each categorical column


cdef struct Pair:
    # The members of the one or two groups in play. The first two are the anchors, one on each side.
    Py_ssize_t count
    int* member
    int* side
    Group[2] groups


cdef struct JainNealScratch:
    Pair pair
    # For sorting the members.
    int* cursor
    int* place
    int* source
    double* copy


cdef prepare_jain_neal(Model model, JainNealScratch* scratch)
cdef int jain_neal(Mixture* mix, JainNealScratch* scratch, Tries* tries) except -1 nogil
