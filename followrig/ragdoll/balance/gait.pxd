"""C types for `gait.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, arc
from followrig.base.vectors cimport Vector, across, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.physique cimport Member, Physique, Segment

cdef extern from "math.h" nogil:
    cpdef double exp(double x)
    cpdef double sin(double x)
    cpdef double sqrt(double x)


@cython.final
cdef class Gait:
    cdef readonly Physique body
    cdef readonly object stumble
    cdef readonly list feet
    cdef readonly list[Vector] soles
    cdef readonly Vector velocity, capture, base
    cdef readonly double fall_time, hips, sunk, climb
    cdef readonly bint stepping
    cdef object _floor
    cdef Vector _wish
    cdef double _assist

    cpdef advance(self)
    cpdef bint astride(self)
    cdef _land(self)
    cdef _choose(self)
    cdef double _beyond_feet(self, Vector direction)
    cdef _lift(self, Py_ssize_t group)
    cdef Vector _home(self, Py_ssize_t group)
    cdef Vector _offset(self, Py_ssize_t group)
    cdef Vector _pressure(self)
    cdef _aim(self, Py_ssize_t number, Member leg, Vector pressure)
    cdef _find_ground(self, foot, Member leg, Vector goal)
    cdef _swing(self, Py_ssize_t number, Member leg)
    cdef _stand(self, Py_ssize_t number, Member leg)
    cdef _place(self, Member leg, foot, Vector sole, double strength)
    cdef _set_height(self)
