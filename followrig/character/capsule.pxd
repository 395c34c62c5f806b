"""C types for `capsule.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, norm, scaled, unit,
)
from followrig.bullet._reading cimport gravity_of, is_dynamic, is_solid, position_of, velocity_of
from followrig.bullet.feeler cimport Feeler, Impact

cdef double BUMP, SKIN


@cython.final
cdef class Capsule:
    cdef readonly object sim, axes, picture, body, node
    cdef readonly Feeler feeler
    cdef readonly double step_size, handedness, radius, mass, height, half_height, stature, drop
    cdef readonly Vector plane
    cdef readonly bint in_plane
    cdef public Vector up
    cdef object _bullet, _path, _ball, _world_gravity
    cdef Vector _world_up
    cdef double _full_height, _plane_offset
    cdef list _spine

    cpdef bint stopped_by(self, node)
    cpdef stand_up(self)
    cpdef rotation(self, Vector forward)
    cpdef list[Impact] touching(self, double within)
    cpdef list[Impact] last_contacts(self)
    cpdef tuple blow(self, Vector meant, Vector change)
    cpdef Impact sweep_head(self, Vector move, accept)
    cpdef guard(self, Vector velocity)
    cdef bint _is_still_there(self, Impact hit)
