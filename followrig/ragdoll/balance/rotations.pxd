"""C types for `rotations.py`."""

from followrig.base.turns cimport Quaternion, about, normalised
from followrig.base.vectors cimport Vector, norm, scaled, unit, xyz

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)


cpdef Quaternion turn_by(Vector rotation)
cpdef Vector way_to(Quaternion start, Quaternion goal)
cpdef Quaternion onto_axes(Vector x, Vector y, Vector z)
