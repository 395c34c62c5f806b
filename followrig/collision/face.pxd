"""C types for `face.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, height_over, unit, xyz
from followrig.collision.space cimport Box, box_of


@cython.final
cdef class Edge:
    cdef public list[Vector] wings
    cdef public object last_visit


@cython.final
@cython.freelist(32)
cdef class Side:
    cdef readonly Vector start, end, inward
    cdef readonly double offset
    cdef public Edge edge


@cython.final
cdef class Face:
    cdef readonly list[Vector] corners
    cdef readonly list[Side] sides
    cdef readonly Vector normal, back, origin
    cdef readonly Box box
    cdef public double margin
    cdef public object solid

    cpdef Vector normal_toward(self, Vector point)
    cpdef double inset(self, Vector point)
    cpdef bint touches(self, Vector point, double slack)


@cython.final
cdef class Span:
    cdef readonly Vector start, end
    cdef readonly double first, last
    cdef readonly Side first_side, last_side

    cpdef Vector point(self, double share)
    cpdef bint clip_to_face(self, Vector start, Vector end, Face face)
    cpdef bint clip_to_box(self, Vector start, Vector end, Box box)
    cdef bint _clip_to_slab(self, double start, double end, double low, double high)


cpdef Vector polygon_normal(list[Vector] corners)
cpdef double nearest_share(Vector point, Vector start, Vector end)
