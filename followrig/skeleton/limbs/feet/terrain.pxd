"""C types for `terrain.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, height_over, norm, scaled, unit
)
from followrig.bullet._reading cimport spin_of, velocity_of
from followrig.skeleton.limbs.feet.profile cimport Footprint, GroundProfile

cdef double STEEPEST, CREASE, GRAZE, ASTRAY, SPACING, LEVEL


@cython.final
cdef class GroundPatch:
    cdef readonly Vector point, normal, ball
    cdef readonly object node
    cdef readonly double overhang, blocked, tiptoe

    cpdef Vector under(self, Vector place, Vector up)
    cpdef bint has(self, GroundPatch other, double within)
    cpdef Vector spin(self)
    cpdef Vector velocity(self, Vector point, double dt)


@cython.final
cdef class GroundFinder:
    cdef object _bullet, _is_ground
    cdef public Vector up
    cdef public double low, high, lag

    cpdef GroundPatch below(self, Vector place)
    cpdef GroundPatch support(self, Vector heel, Vector toe)
    cpdef GroundPatch tread(self, Vector heel, Vector toe, plan)
    cpdef GroundPatch foothold(self, Vector place, Vector way, Footprint foot, GroundPatch floor)
    cpdef trace(self, list[Vector] points, Vector start, Vector way, double far, double leg)
    cdef Vector _off_riser(self, GroundPatch patch, Vector place, Vector way, Footprint foot)
    cdef GroundPatch _near(self, Vector place, double height, double leg)
    cdef Vector _sounding(self, Vector place, double height, double leg)
    cdef double _off_line(self, Vector first, Vector second, Vector point)
    cdef GroundPatch _joined(self, GroundPatch first, GroundPatch second)
