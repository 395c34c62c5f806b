"""C types for `pair.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, distance, dot, height_over, xyz
from followrig.bullet._reading cimport is_solid, restitution_of
from followrig.collision.narrow_phase.contact cimport ContactPoint
from followrig.collision.narrow_phase.face cimport Face
from followrig.collision.level.static_body cimport Level
from followrig.base.poses cimport Pose
from followrig.collision.narrow_phase.space cimport RigidMotion

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double ALIKE, LANDING, NEAR, SHORT_LANDING, MAX_FRICTION


@cython.final
cdef class Pair:
    cdef readonly object body
    cdef readonly Level level
    cdef readonly Pose pose
    cdef readonly RigidMotion motion
    cdef readonly list[Face] faces
    cdef public list[ContactPoint] contacts
    cdef readonly double friction, restitution
    cdef double _step
    cdef Vector _gravity

    cpdef begin(self, RigidMotion motion, Vector gravity, double step)
    cpdef add_impulse(self, Vector in_body, Vector normal, double impulse)
    cpdef bint is_hit(self)
    cpdef bint bounce(self, RigidMotion flight)
    cdef double _rebound(self, ContactPoint contact, RigidMotion flight, double pull)


@cython.final
cdef class PairFilter:
    cdef object _bullet
    cdef set _passed, _passed_before
    cdef readonly set refused

    cdef bint may_take(self, body, level) except -1
    cpdef bint collides(self, body, level) except -1
