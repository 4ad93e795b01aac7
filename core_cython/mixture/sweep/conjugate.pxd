from mixexp.core_cython.mixture.model cimport Column, Mixture, Model


cdef struct ConjugateScratch:
    double* terms   # (term, member) for a block of members
    double* factor  # Cholesky's, of the coefficients' precision
    double* step


cdef prepare_conjugate(Model model, ConjugateScratch* scratch)
cdef void fill_grams(Mixture* mix, const ConjugateScratch* scratch) noexcept nogil
cdef void update_by_latents(
    Mixture* mix, const ConjugateScratch* scratch, Column* column, const double* stored
) noexcept nogil
