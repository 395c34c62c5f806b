"""C types for `poses.py`."""

cimport cython

from followrig.base.turns cimport onto_axes, rotation_between, turn_by
from followrig.base.vectors cimport Vector, along, cross, dot, unit, xyz


@cython.final
cdef class Pose:
    cdef readonly Vector x, y, z, origin

    cpdef Vector direction(self, Vector local)
    cpdef Vector point(self, Vector local)
    cpdef Vector local_direction(self, Vector direction)
    cpdef Vector local_point(self, Vector point)
    cpdef Pose inverse(self)
    cpdef Pose then(self, Pose parent)
    cpdef Pose within(self, Pose parent)
    cpdef Pose moved(self, Vector move, Vector rotation)
    cpdef Vector rotation_to(self, Pose end)


cpdef Pose pose_of(state)
cpdef Pose frame(Vector x, Vector y, Vector z, Vector origin)
