"""C types for `manifold_memory.py`."""

cimport cython

from followrig.bullet._reading cimport address

cdef extern from "string.h":
    """
    static void move_bytes(size_t target, size_t source, size_t size) {
        memmove((void*)target, (void*)source, size);
    }
    """
    cpdef void memmove "move_bytes"(size_t target, size_t source, size_t size)

cdef Py_ssize_t CAPACITY


@cython.final
cdef class ManifoldMemory:
    cdef readonly object layout
    cdef object _block, _bodies, _counts
    cdef size_t _first_point, _point_size, _count, _counts_at
    cdef Py_ssize_t _stride

    @cython.locals(count=Py_ssize_t)
    cpdef Py_ssize_t read(self, manifold, floats) except -1
    cpdef write(self, manifold, floats, Py_ssize_t count)
    cdef size_t _size_of(self, Py_ssize_t count, floats) except? 0
