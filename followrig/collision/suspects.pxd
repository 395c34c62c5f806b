"""C types for `suspects.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, norm
from followrig.bullet._reading cimport (
    inertia_of, is_dynamic, is_solid, least_gap, position_of, speed_of, spin_rate_of, velocity_of
)

cdef double inf, MIN_THICKNESS, SAFE_SHARE


@cython.final
cdef class _Measured:
    cdef Vector inertia
    cdef object form, outline
    cdef double safe_travel, radius


@cython.final
cdef class Suspects:
    cdef object _bullet
    cdef double _step
    cdef dict _measured, _safe_speeds

    cdef bint _centre_met_something(self, node, double safe_speed) except -1
    cdef _Measured _measure(self, node)


cpdef double depth(node, dict contacts) except -1
