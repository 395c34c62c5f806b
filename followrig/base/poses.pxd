"""C types for `poses.py`."""

cimport cython

from followrig.base.vectors cimport Vector, dot, xyz


@cython.final
cdef class Pose:
    cdef readonly Vector x, y, z, origin

    cpdef Vector direction(self, Vector local)
    cpdef Vector point(self, Vector local)
    cpdef Vector local_direction(self, Vector direction)
    cpdef Vector local_point(self, Vector point)
    cpdef Pose inverse(self)


cpdef Pose pose_of(state)
cpdef Pose frame(Vector x, Vector y, Vector z, Vector origin)
