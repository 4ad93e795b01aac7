from cython cimport floating


cdef void log_intervals(const floating* near, const floating* width, int count, floating* out) noexcept nogil
cdef void log_upper_tails(const floating* z, int count, floating* out) noexcept nogil
cdef void upper_tails(const floating* z, int count, floating* out) noexcept nogil
cdef void exponentiate(floating* logs, int count) noexcept nogil
