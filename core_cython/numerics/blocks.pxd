"""Long loops run a block at a time, so that their temporaries stay in the first-level cache."""

cdef enum:
    BLOCK = 512


cdef inline Py_ssize_t block_count(Py_ssize_t length) noexcept nogil:
    return (length + BLOCK - 1) // BLOCK


cdef inline int block_size(Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return <int> min(stop - start, <Py_ssize_t> BLOCK)
