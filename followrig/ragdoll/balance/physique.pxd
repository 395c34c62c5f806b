"""C types for `physique.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, arc, onto_axes, rotation_between
from followrig.base.vectors cimport Vector, across, along, capped, cross, dot, norm, perpendicular
from followrig.base.vectors cimport scaled, unit, xyz

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class Segment:
    cdef readonly Segment parent
    cdef readonly double mass, inertia, torque
    cdef public int leg
    cdef public bint arm
    cdef readonly Quaternion unrest, axes
    cdef public Quaternion turn
    cdef public Vector own_x, parent_z
    cdef readonly Vector centre, place, velocity, spin, speeds

    cpdef Vector joint(self)
    cdef pull(self, Vector spin, double torque)


@cython.final
cdef class Member:
    cdef readonly list[Segment] uppers, lowers, ends
    cdef readonly Vector axis, root, tip, upper, lower, end
    cdef readonly double length
    cdef public double side, half_length
    cdef public Vector home, shear
    cdef public int group
    cdef readonly Quaternion upper_goal, lower_goal

    cpdef Vector ball(self)
    cpdef Vector tip_place(self)
    cpdef solve(self, Vector reach, Quaternion frame)


@cython.final
cdef class Physique:
    cdef readonly list[Segment] segments, trunk, neck
    cdef readonly list[Member] legs, arms
    cdef readonly list bearers
    cdef readonly bint biped
    cdef public double leg, height, inertia
    cdef readonly double mass, gravity, step, beat, pace, weight
    cdef readonly Vector up, centre, velocity, trunk_spin, trunk_up
    cdef readonly Quaternion heading

    @cython.locals(segment=Segment)
    cpdef read(self, list rows, Vector gravity, double step)
    cpdef Vector level(self, Vector v)
    cpdef push(self, Vector force, Vector torque)
    cpdef double lag(self, double rate)
    cpdef bend(
        self, Segment segment, Quaternion goal, Quaternion parent_goal, double rate, double strength
    )
    cpdef extend(self, Member member, Quaternion end_goal, double rate, double strength)


cdef Vector _at(row, Py_ssize_t start)
