"""Log probabilities of standard normal intervals, in either precision and at most BLOCK at a time.

A tail is exp(-z²/2) times a slowly varying factor. The exponent is kept apart, so nothing underflows, however far
out an interval lies. Errors are under 1e-10 in double precision. Single precision is faster, with errors
under 1e-5, or 1e-6 of the log where that is more.
"""

from libc.math cimport fabs, fabsf

from mixexp.core_cython.numerics.blocks cimport BLOCK
from mixexp.core_cython.numerics.special cimport FAR, dispatched, single_exp, single_log, single_scaled_tail
from mixexp.core_cython.numerics.special cimport exp as double_exp, log as double_log, scaled_tail as double_scaled_tail


cdef inline floating exp(floating x) noexcept nogil:
    if floating is float:
        return single_exp(x)
    else:
        return double_exp(x)


cdef inline floating log(floating x) noexcept nogil:
    if floating is float:
        return single_log(x)
    else:
        return double_log(x)


cdef inline floating scaled_tail(floating z) noexcept nogil:
    """Of |z|."""
    if floating is float:
        return single_scaled_tail(min(fabsf(z), <float> 1e7))
    else:
        return double_scaled_tail(min(fabs(z), FAR))


cdef inline floating log_bell(floating z) noexcept nogil:
    return <floating> -0.5 * z * z


cdef dispatched _log_intervals(const floating* near, const floating* width, int count, floating* out) noexcept nogil:
    cdef floating[BLOCK] far, far_bell, near_bell
    cdef floating zero = 0, half = 0.5, one = 1, narrowest = 0.2 if floating is float else 0.003
    cdef floating start, span, middle, factor
    cdef bint is_narrow
    cdef int i
    # Heights are relative to the bell's at the point of the interval that is nearest to zero. Short loops beat a long
    # one, whose chain of dependent steps stalls the processor.
    for i in range(count):
        start, span = max(near[i], <floating> -40), width[i]
        far[i] = start + span
        far_bell[i] = log_bell(far[i]) if start < zero else -span * (start + half * span)
    for i in range(count):
        far_bell[i] = exp(far_bell[i])
    for i in range(count):
        near_bell[i] = exp(log_bell(near[i]))
    for i in range(count):
        far_bell[i] *= scaled_tail(far[i])
    for i in range(count):
        factor = scaled_tail(near[i])
        out[i] = (one - near_bell[i] * factor if near[i] < zero else factor) - far_bell[i]
    # The tails of a narrow interval cancel, so it takes the midpoint rule with its first correction.
    for i in range(count):
        span = width[i]
        middle = max(near[i], -half * span) + half * span
        is_narrow = span * (one + middle) < narrowest
        factor = span * (middle * middle - one) * (span * <floating> (1.0 / 24)) + one
        out[i] = span * <floating> 0.3989422804014327 * factor if is_narrow else out[i]
        near_bell[i] = middle if is_narrow else max(near[i], zero)
    for i in range(count):
        out[i] = log(out[i]) + log_bell(near_bell[i])


cdef void log_intervals(const floating* near, const floating* width, int count, floating* out) noexcept nogil:
    """Of (near, near + width], mirrored so that the second end is the farther from zero."""
    _log_intervals(near, width, count, out)


cdef dispatched _log_upper_tails(const floating* z, int count, floating* out) noexcept nogil:
    cdef floating zero = 0, one = 1, factor
    cdef int i
    for i in range(count):
        out[i] = exp(log_bell(z[i]))
    for i in range(count):
        factor = scaled_tail(z[i])
        out[i] = one - out[i] * factor if z[i] < zero else factor
    for i in range(count):
        out[i] = log(out[i]) + log_bell(max(z[i], zero))


cdef void log_upper_tails(const floating* z, int count, floating* out) noexcept nogil:
    """log P(Z > z), for half the work of an interval."""
    _log_upper_tails(z, count, out)


cdef dispatched _upper_tails(const floating* z, int count, floating* out) noexcept nogil:
    cdef floating zero = 0, one = 1, tail
    cdef int i
    for i in range(count):
        out[i] = exp(log_bell(z[i]))
    for i in range(count):
        tail = out[i] * scaled_tail(z[i])
        out[i] = one - tail if z[i] < zero else tail


cdef void upper_tails(const floating* z, int count, floating* out) noexcept nogil:
    _upper_tails(z, count, out)


cdef dispatched _exponentiate(floating* logs, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        logs[i] = exp(logs[i])


cdef void exponentiate(floating* logs, int count) noexcept nogil:
    """For logs of at most zero."""
    _exponentiate(logs, count)
