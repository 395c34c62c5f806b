"""C types for `profile.py`."""

cimport cython

from followrig.base.vectors cimport Vector, dot

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)
    cpdef double cos(double x)
    cpdef double sin(double x)
    cpdef double sqrt(double x)

cdef double STEP, BALL, BORNE, LEAST_TREAD, WIDEST, FURTHEST, inf
cdef double DIVE, UNEVEN, SPLAY, OVERHANG, TIPTOE


@cython.final
cdef class Footprint:
    cdef public double heel, toe, drop, margin, roll, back, front, first, last, leg, side
    cdef public bint springs

    cpdef double cost(self, double move, double rise, double grade)
    cdef double _lift(self, double ahead, double move)
    cpdef double raised(self, double tiptoe)


@cython.final
cdef class GroundProfile:
    cdef list _aheads, _heights
    cdef Vector _way, _up

    cpdef double height(self, double ahead)
    cpdef double resting(self, Vector place, list[Vector] outline, double margin)
    cpdef list treads(self)
    cpdef tuple stand(self, double place, Footprint foot)


cdef double _between(double at, double start, double end, double first, double last)
