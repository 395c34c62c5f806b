"""C types for `turns.py`."""

cimport cython

from followrig.base.vectors cimport Vector, cross, dot, norm, perpendicular, scaled, unit, xyz

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)
    cpdef double cos(double x)
    cpdef double sin(double x)
    cpdef double sqrt(double x)


@cython.final
cdef class Quaternion:
    cdef readonly double w, x, y, z

    cpdef Vector of(self, Vector v)
    cpdef Quaternion then(self, Quaternion next_turn)
    cpdef Quaternion undone(self)
    cpdef Quaternion part(self, double share)


cpdef Quaternion normalised(double w, double x, double y, double z)
cpdef Quaternion about(Vector axis, double angle)
cpdef Quaternion arc(Vector start, Vector end)
cpdef Quaternion turn_by(Vector rotation)
cpdef Vector rotation_between(Quaternion start, Quaternion goal)
cpdef Quaternion onto_axes(Vector x, Vector y, Vector z)
