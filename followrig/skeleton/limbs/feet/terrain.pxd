"""C types for `terrain.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, dot, height_over, norm, scaled, unit
)

cdef double STEEPEST, CREASE, GRAZE, MARGIN, ASIDE, BY_TOE, BY_HEEL


@cython.final
cdef class GroundPatch:
    cdef readonly Vector point, normal
    cdef readonly object node
    cdef readonly double overhang, blocked

    cpdef Vector under(self, Vector place, Vector up)
    cpdef Vector spin(self)
    cpdef Vector velocity(self, Vector point, double dt)


@cython.final
cdef class GroundFinder:
    cdef object _bullet, _is_ground
    cdef public Vector up
    cdef public double low, high, lag

    cpdef GroundPatch below(self, Vector place)
    cpdef GroundPatch support(self, Vector heel, Vector toe)
    cpdef GroundPatch tread(self, Vector heel, Vector toe, Vector meant)
    cpdef GroundPatch foothold(
        self, Vector place, Vector heel, Vector toe, double leg, double farthest
    )
    cdef GroundPatch _joined(self, GroundPatch first, GroundPatch second)
    cdef Vector _onto_tread(
        self, GroundPatch lower, GroundPatch higher, double leg, double farthest, double least
    )
    cdef double _edge(self, Vector start, Vector line, double height)
