"""C types for `ground.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, dot, height_over, norm, unit,
)
from followrig.bullet._reading cimport is_dynamic, speed_of, spin_of, spin_rate_of
from followrig.bullet.feeler cimport Impact, impact_of
from followrig.character.capsule cimport Capsule

cdef extern from "math.h" nogil:
    cpdef double cos(double x)

cdef double DEGREE, TOE, SAME_SLOPE, FLAT, RAY_ERROR


@cython.final
cdef class GroundHit:
    cdef public double gap
    cdef public Vector point, normal
    cdef public object node
    cdef public Vector bank
    cdef public object body
    cdef public bint dynamic


@cython.final
cdef class Support:
    cdef public object platform, pose, ground, hooked
    cdef public double yaw


@cython.final
cdef class GroundProbe:
    cdef public Support state
    cdef Capsule _capsule
    cdef object _sim, _foot
    cdef double _radius

    cpdef GroundHit find(self, double above, double below, double max_slope, list[Impact] touching)
    cpdef stand_on(self, GroundHit ground, double within)
    cpdef Vector velocity(self)
    cpdef Vector shift(self)
    cpdef press(self, GroundHit ground)
    cdef GroundHit _under_feet(self, double above, double below, double level)
    cdef _record(self, node)
    cdef Impact _surface(self, Impact hit, Vector feet)
    cdef Impact _ray(self, Vector start, Vector end)


cpdef double least_upness(double max_slope)
cdef GroundHit _walkable(
    Impact hit, Vector feet, Vector up, double above, double below, double level
)
