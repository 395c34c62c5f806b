"""C types for `chain_tie.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, arc, normalised
from followrig.base.vectors cimport Vector, along, as_vector, cross, norm, scaled, xyz

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class ChainEnd:
    cdef object body, knot
    cdef Vector position, velocity, _pivot, _centre
    cdef Quaternion _rotation

    cdef read(self)
    cdef frame(self, Vector point, Vector direction)


@cython.final
cdef class ChainTie:
    cdef ChainEnd _first, _last
    cdef list _joints, _links
    cdef object _row
    cdef double _h, _length


cpdef double pivot_impulse(joint)
cdef double _slow_down(link, double needed)
cdef _set_spin(node, Vector spin)
