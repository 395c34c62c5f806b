"""C types for `separation.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, height_over, norm, unit, xyz
from followrig.collision.narrow_phase.convex cimport Convex

cdef double SLOP, PRECISION, APART
cdef Py_ssize_t MAX_ITERATIONS, MAX_RETREATS


@cython.final
cdef class _Vertex:
    cdef Vector difference, on_core
    cdef double share, weight


@cython.final
cdef class Separation:
    cdef readonly double gap, share
    cdef readonly Vector normal, on_core

    cpdef measure(self, Convex shape, Vector start, Vector end, list[Vector] guesses)
    cdef _try_axis(self, Convex shape, Vector start, Vector end, Vector axis)
    cdef bint _find_nearest(self, Convex shape, Vector start, Vector end)


cdef double _gap_along(Convex shape, Vector start, Vector end, Vector normal)
cdef Vector _weighted(list[_Vertex] simplex)
cdef bint _holds_origin(list[_Vertex] triangle, _Vertex apex)
cdef list[_Vertex] _nearest_simplex(list[_Vertex] simplex, _Vertex added)
