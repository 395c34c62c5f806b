"""C types for `bearing.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, arc
from followrig.base.vectors cimport Vector, across, along, capped, cross, dot, scaled
from followrig.ragdoll.balance.physique cimport Member, Physique, Segment

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class Foothold:
    cdef int part
    cdef Segment segment
    cdef Vector place, force
    cdef double x, y, share


@cython.final
cdef class Bearing:
    cdef Physique body
    cdef object _stumble
    cdef list[Foothold] holds
    cdef readonly Vector normal, pressure, force, torque
    cdef double friction, _twist

    cpdef offer(self, Vector force, Vector torque)
    cpdef press(self, list nodes, grips, Vector help_force, Vector help_torque)
    cdef _press_foot(self, Py_ssize_t number, Member leg, list nodes, grips)
    cdef _spread(self, Vector wanted)
    cdef bint _fit_plane(self)
