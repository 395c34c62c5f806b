"""C types for `appearance.py`."""

cimport cython

from followrig.base.vectors cimport Vector, across, along, cross, distance, dot, norm, scaled, unit
from followrig.character.locomotion cimport Locomotion

cdef double STILL, UPSIDE_DOWN, LAND_SPEED, LAND_TIME


@cython.final
cdef class Facing:
    cdef public Vector forward, heading, upright

    cpdef turn(self, Vector travel, Vector wish, Vector up, double hand, double share)
    cpdef lean(self, Vector toward, Vector up, double share)


@cython.final
cdef class Action:
    cdef public str name
    cdef public double time, pace
    cdef public object rope_length

    cpdef str moving(self, Locomotion motion, Vector travel, Vector up)
    cpdef update(self, str name, Vector travel, double rope_length, double climb, double h)
