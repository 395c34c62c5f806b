"""C types for `locomotion.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, capped, dot, height_over, norm, scaled, unit,
)
from followrig.character.ground cimport GroundHit

cdef double LEG_TIME, LEG_SPEED, STAIRS
cdef double LAUNCH_SPEED, STAGGER_GRIP, HEAVY, FIRMNESS, MEMORY, _ROUNDING


@cython.final
cdef class StepInput:
    cdef readonly object settings
    cdef readonly double h
    cdef readonly Vector up, gravity
    cdef readonly GroundHit ground
    cdef readonly Vector ground_velocity
    cdef readonly list[Vector] banks
    cdef readonly Vector wish
    cdef readonly double strength
    cdef readonly bint runs, steers, swings


@cython.final
cdef class Strain:
    cdef public Vector load, effort, against
    cdef public double time_left

    cpdef feel(self, Vector load, double strength, double h)
    cdef Vector braced(self, Vector change, double strength)
    cdef Vector limited(self, Vector change, double strength, Vector own, Vector wish)


@cython.final
cdef class Locomotion:
    cdef public bint grounded, jumped, rising, jump_cut
    cdef public double lift, rise, stagger, sunk, overspeed, since_ground, since_press
    cdef public Vector ground_velocity, nudge
    cdef public str sliding
    cdef public object landed
    cdef public Strain strain

    cpdef Vector step(self, Vector velocity, StepInput now)
    cpdef Vector momentum(self, Vector velocity, Vector meant, Vector up)
    cpdef Vector cap(self, Vector velocity, StepInput now)
    cdef double _grip(self, Vector own, StepInput now)
    cdef double _gravity_factor(self, Vector velocity, StepInput now)
    cdef bint _stands(self, Vector velocity, GroundHit ground, StepInput now)
    cdef Vector _walk(self, Vector velocity, GroundHit ground, StepInput now)
    cdef Vector _fly(self, Vector velocity, StepInput now)
    cdef Vector _jump(self, Vector velocity, StepInput now)


cdef Vector _off_wall(Vector v, Vector wall, Vector up)
cpdef Vector on_slope(Vector v, Vector normal, Vector up)
