"""C types for `tether_law.py`."""

from followrig.base.vectors cimport Vector, along, distance, dot, height_over

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double MAX_STRETCH, EXACT_SPEED, RECOVERY, TIGHTEST_WOUND, MIN_BRAKING


cpdef double outward_speed(double distance, double reach, double across, double h)
cpdef double least_paid_out(double span, frequency)
cpdef double allowed_stretch(double stretch, double h)
cpdef double winch_travel(double remaining, double speed, double outward_acceleration, double h)
cpdef double tightest_orbit(double distance, double across, double h)
cpdef double length(list[Vector] corners)
