"""C types for `seams.py`."""

from followrig.base.vectors cimport Vector, across, along, dot, height_over, scaled, unit
from followrig.collision.narrow_phase.convex cimport Convex
from followrig.collision.narrow_phase.face cimport Face, Side, Span

cdef double LEAN, WELD, SHEER, PARALLEL

cpdef double adjoining_rise(Side side, Span span, Face face, Vector normal, list[Face] faces)
cpdef Vector exposed_normal(Vector point, Vector normal, Face face, list[Face] faces)
cdef list[Vector] _directions_onto(Face face, Vector point, Vector normal, double slack)
cpdef bint grazes(
    Convex shape, Vector move, Vector point, Vector normal, Face face, list[Face] faces
)
cdef bint _lies_under(Face face, Vector origin, Vector up)
