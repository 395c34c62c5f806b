"""C types for `turns.py`."""

cimport cython

from followrig.base.vectors cimport Vector, cross, dot, norm, perpendicular, scaled, xyz

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)
    cpdef double cos(double x)
    cpdef double sin(double x)
    cpdef double sqrt(double x)


@cython.final
cdef class Turn:
    cdef readonly double w, x, y, z

    cpdef Vector of(self, Vector v)
    cpdef Turn after(self, Turn first)
    cpdef Turn inverse(self)
    cpdef Vector way_to(self, Turn goal)
    cpdef Turn toward(self, Turn goal, double share)


cpdef Turn wxyz(double w, double x, double y, double z)
cpdef Turn about(Vector axis)
cpdef Turn aiming(Vector start, Vector end)
cpdef Turn onto_axes(Vector x, Vector y, Vector z)
cdef Turn _normalised(double w, double x, double y, double z)
