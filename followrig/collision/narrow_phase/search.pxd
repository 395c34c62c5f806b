"""C types for `narrow_phase.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, along, cross, distance, dot, height_over, norm, scaled, unit, xyz
)
from followrig.collision.narrow_phase.contact cimport ContactPoint
from followrig.collision.narrow_phase.convex cimport Convex
from followrig.collision.narrow_phase.face cimport Face, Side, Span, nearest_share
from followrig.collision.narrow_phase.seams cimport adjoining_rise, exposed_normal, grazes
from followrig.collision.narrow_phase.separation cimport Separation
from followrig.collision.narrow_phase.space cimport Box, RigidMotion

cdef double LEAN, SLOP, WELD, LEVEL, GENTLE, FACE_ON, FLUSH
cdef Py_ssize_t MAX_ADVANCES


@cython.final
cdef class Search:
    cdef Convex _shape
    cdef RigidMotion _motion
    cdef list[Face] _faces
    cdef list[ContactPoint] _found
    cdef double _step, _margin, _swing, _travel
    cdef Vector _move
    cdef Box _box
    cdef Face _facet
    cdef Span _span
    cdef Separation _separation
    cdef object _visit

    cpdef against(self, Face face)
    cdef double _corners_against(self, Face face, Vector normal, double reach)
    cdef _corner_behind(self, Vector corner, Face face, Vector normal, double height)
    cdef bint _lands_on(self, Face face, Vector normal, Vector corner, double time)
    cdef _side_against(self, Side side, double rise, Face face, Vector normal, double gap)
    cdef Face _facet_toward(self, Vector normal)
    cdef _facet_against_ridge(
        self, Face facet, Vector start, Vector end, Side side, Face face, Vector normal,
        double rise, double gap,
    )
    cdef _against_edge(self, Vector start, Vector end, Side side, Face face, Vector normal)
    cdef double _time_of_impact(self, Vector start, Vector end, double margin, list[Vector] guesses)
    cdef list _touching(self, Vector start, Vector end)
    cdef _add(self, Vector on_core, Vector normal, double gap)


cdef Vector _off_corners(Vector point, Side side, double clearance)
cdef Vector _on_rim(Vector point, Vector normal, Side side, double rounding)
cdef Vector _over_edge(Vector normal, Side side)
cdef bint _parallel(Vector a, Vector b, Vector start, Vector end)
