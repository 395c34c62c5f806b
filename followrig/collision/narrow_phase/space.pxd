"""C types for `space.py`."""

cimport cython

from followrig.base.poses cimport Pose
from followrig.base.vectors cimport Vector, along, cross, norm, xyz

cdef extern from "math.h" nogil:
    cpdef double cos(double x)
    cpdef double sin(double x)

cdef double inf


@cython.final
cdef class RigidMotion:
    cdef readonly Vector centre, velocity, spin

    cpdef Vector velocity_at(self, Vector point)
    cpdef RigidMotion relative_to(self, RigidMotion other)
    cpdef Vector turned(self, Vector direction, double time)
    cpdef Vector undone(self, Vector point, double time)


cdef class Box:
    cdef readonly double low_x, low_y, low_z, high_x, high_y, high_z

    cdef become(self, Box other)
    cdef add(self, Vector point)
    cdef add_box(self, Box other)
    cdef Vector centre(self)
    cdef Vector half_size(self)
    cdef double reach_along(self, Vector direction) noexcept
    cdef bint overlaps(self, Box other) noexcept
    cdef bint contains(self, Box other) noexcept
    cdef bint holds(self, Vector point, double slack) noexcept
    cdef Box swept(self, Vector move, double padding)
    cdef Box grown(self, double padding)
    cdef Box placed(self, Pose pose)


cpdef Box box_about(Vector centre, double half_x, double half_y, double half_z)
cpdef Box box_of(list[Vector] points)
