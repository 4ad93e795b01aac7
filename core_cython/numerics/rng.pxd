"""Draws from a NumPy Generator's bit generator, without the GIL."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log
from libc.stdint cimport int64_t
from numpy.random cimport bitgen_t


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct binomial_t:
        int has_binomial

    double normal "random_standard_normal"(bitgen_t* rng) noexcept
    double exponential "random_standard_exponential"(bitgen_t* rng) noexcept
    double gamma "random_standard_gamma"(bitgen_t* rng, double shape) noexcept
    int64_t binomial "random_binomial"(bitgen_t* rng, double p, int64_t n, binomial_t* cache) noexcept


cdef inline bitgen_t* bitgen_of(generator) except NULL:
    """The caller keeps the generator alive."""
    return <bitgen_t*> PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")


cdef inline double uniform(bitgen_t* rng) noexcept nogil:
    """Strictly between 0 and 1."""
    return (<int64_t> (rng.next_uint64(rng.state) >> 12) + 0.5) * 2.220446049250313e-16


cdef inline int below(bitgen_t* rng, int n) noexcept nogil:
    """One of 0, ..., n - 1."""
    return <int> (uniform(rng) * n)


cdef inline double log_gamma_draw(bitgen_t* rng, double shape) noexcept nogil:
    """The log of a Gamma draw, also for shapes so small that the draw itself underflows."""
    if shape > 1:
        return log(gamma(rng, shape))
    cdef double boosted = log(gamma(rng, shape + 1))
    return boosted - exponential(rng) / shape


cdef inline bint accept(bitgen_t* rng, double log_ratio) noexcept nogil:
    """The Metropolis decision. A NaN ratio rejects."""
    return log_ratio > -exponential(rng)
