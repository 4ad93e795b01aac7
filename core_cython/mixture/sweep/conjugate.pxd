from mixexp.core_cython.mixture.model cimport Mixture, Model
from mixexp.core_cython.numerics.special cimport vector


cdef struct ConjugateScratch:
    double* terms   # (term, member): the regressors of a block of members
    # Each lane is a component.
    vector* factor  # Cholesky's, of the coefficients' precision
    vector* step
    vector* noise


cdef prepare_conjugate(Model model, ConjugateScratch* scratch)
cdef void update_by_latents(Mixture* mix, const ConjugateScratch* scratch, int first, bint stored) noexcept nogil
