"""C types for `stepper.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, distance, dot, norm, scaled, unit,
)
from followrig.bullet.feeler cimport Impact
from followrig.character.appearance cimport Action, Facing
from followrig.character.capsule cimport Capsule
from followrig.character.ground cimport GroundHit, GroundProbe, Support
from followrig.character.locomotion cimport Locomotion, StepInput


@cython.final
cdef class CharacterState:
    cdef public Facing facing
    cdef public Support support
    cdef public Locomotion locomotion
    cdef public Action action
    cdef public Vector wish, aim
    cdef public object ledge
    cdef public double climb, impact
    cdef public bint down, rising, ducks, crouching, stumbling


cdef class Stepper:
    cdef readonly Capsule capsule
    cdef readonly GroundProbe _probe
    cdef readonly Vector _carried
    cdef readonly object sim, pivot
    cdef public object handle, settings, ride
    cdef public CharacterState state
    cdef GroundHit _ground
    cdef list[Impact] _near
    cdef Vector _meant, _gravity
    cdef double _strength

    cdef _turn(self, Vector travel, double share)
    cdef Vector _move(self)
    cpdef _reach_for_ledge(self)
    cpdef str _action(self, Vector travel, double rope_length)
    cpdef double _rope_length(self)
    cpdef _control(self)
    cpdef Vector _swing(self, Vector velocity, StepInput now)
    cpdef Vector _lean(self)


cdef list[Impact] _touching(list[Impact] near)
cdef list[Vector] _banks(Capsule capsule, list[Impact] near, GroundHit ground)
