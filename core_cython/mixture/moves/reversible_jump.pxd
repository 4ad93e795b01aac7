from mixexp.core_cython.mixture.model cimport Component, Mixture, Model, Tries


cdef struct Search:
    int others            # components that both states share
    int size              # of x
    double others_weight
    Component* trial
    double* log_others    # each member's unnormalised density under the others
    double* share         # each member's chance of belonging to the trial component
    double* weighted
    double* scores        # (coordinate, member): gradient of the member's log density under the trial component
    double* mode
    double* point
    double* step
    double* curvature
    double* factor


cdef prepare_search(Model model, Search* search)
cdef int reversible_jump(Mixture* mix, Search* search, Tries* tries) except -1 nogil
