"""C types for `face.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, height_over, unit, xyz
from followrig.collision.narrow_phase.space cimport Box, box_of

cdef double LEAN


@cython.final
cdef class Edge:
    cdef public tuple wings
    cdef public object last_visit


@cython.final
cdef class Side:
    cdef readonly Vector start, end, normal, inward
    cdef readonly double offset, rise, back_rise
    cdef public Edge edge
    cdef public Side twin

    cdef adjoin(self, Side other)


@cython.final
cdef class Solid:
    cdef readonly double rounding


@cython.final
cdef class Face(Box):
    cdef readonly tuple[Vector, ...] corners
    cdef readonly tuple[Side, ...] sides
    cdef readonly Vector normal, back, origin
    cdef public double margin
    cdef public Solid solid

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
