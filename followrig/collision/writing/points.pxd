"""C types for `points.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, scaled, xyz
from followrig.collision.narrow_phase.contact cimport ContactPoint
from followrig.collision.pair cimport Pair


@cython.final
cdef class Points:
    cdef readonly object outgoing, incoming
    cdef float[::1] _out, _in
    cdef Py_ssize_t _stride, _local_a, _local_b, _world_a, _world_b, _normal, _gap
    cdef Py_ssize_t _friction, _bounce, _impulse

    @cython.locals(at=Py_ssize_t)
    cpdef fill(self, Pair pair, list[ContactPoint] contacts, bint body_first)

    @cython.locals(at=Py_ssize_t, point=Py_ssize_t, impulse=double)
    cpdef warm_start(self, Pair pair, Py_ssize_t count, bint body_first)
    cdef _put(self, Py_ssize_t at, Vector value)
    cdef Vector _get(self, Py_ssize_t at)
