"""C types for `space.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, norm, xyz

cdef extern from "math.h" nogil:
    cpdef double cos(double x)
    cpdef double sin(double x)

cdef double inf


@cython.final
@cython.freelist(16)
cdef class Pose:
    cdef readonly Vector x, y, z, origin

    cpdef Vector direction(self, Vector local)
    cpdef Vector point(self, Vector local)
    cpdef Vector local_direction(self, Vector direction)
    cpdef Vector local_point(self, Vector point)
    cpdef Pose inverse(self)


@cython.final
@cython.freelist(16)
cdef class Motion:
    cdef readonly Vector centre, velocity, spin

    cpdef Vector velocity_at(self, Vector point)
    cpdef Motion relative_to(self, Motion other)
    cpdef Vector turned(self, Vector direction, double time)
    cpdef Vector undone(self, Vector point, double time)


@cython.final
@cython.freelist(32)
cdef class Box:
    cdef readonly double low_x, low_y, low_z, high_x, high_y, high_z

    cpdef add(self, Vector point)
    cpdef add_box(self, Box other)
    cpdef Vector centre(self)
    cpdef Vector half_size(self)
    cpdef double reach_along(self, Vector direction)
    cpdef bint overlaps(self, Box other)
    cpdef bint holds(self, Vector point, double slack)
    cpdef Box swept(self, Vector move, double padding)
    cpdef Box placed(self, Pose pose)


cpdef Pose pose_of(state)
cpdef Box box_about(Vector centre, double half_x, double half_y, double half_z)
cpdef Box box_of(list[Vector] points)
