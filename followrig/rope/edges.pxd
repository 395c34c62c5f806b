"""C types for `edges.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, height_over, norm, scaled, unit,
)
from followrig.bullet._reading cimport is_dynamic, mass_of, speed_of, spin_rate_of
from followrig.bullet.feeler cimport Feeler, Impact

cdef double LEAST_SINE, NEAR, LITTER, DRIFT


@cython.final
cdef class Bend:
    cdef public Vector point, edge, outward
    cdef public object node
    cdef public double gap
    cdef public Vector shift

    cpdef Vector velocity(self, double h)
    cpdef ride(self, double h)


@cython.final
cdef class Edges:
    cdef object _sim, _body, _anchor, _halo, _ball, _speck
    cdef Feeler _feeler
    cdef list _still

    cpdef Impact sweep(self, Vector start, Vector end)
    cpdef carrier(self, Vector start, Vector end)
    cpdef find(self, Vector start, Vector end, Vector motion)
    cpdef bint holds(self, Bend bend)
    cdef _cross(self, Vector start, Vector end, Impact near, double back, Vector motion)
    cdef double _gap(self, Bend bend)


cdef bint _travels(node)
cdef _between(Impact first, Impact second, Vector start, Vector end)
cpdef double turn(Vector before, Bend bend, Vector after)
