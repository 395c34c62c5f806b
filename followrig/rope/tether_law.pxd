"""C types for `tether_law.py`."""

from followrig.base.vectors cimport Vector, along, as_vector, dot, norm

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


cpdef double outward_speed(double distance, double reach, double across, double h)
cpdef double tightest_orbit(double distance, double across, double h)
