"""C types for `wrapping.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, as_vector, distance, dot, scaled, unit
from followrig.rope.edges cimport Bend, Edges, turn
from followrig.rope.tether_law cimport length

cdef double STRIDE, TELEPORT, END_GAP, STILL, inf
cdef Py_ssize_t MAX_LOOKS, MAX_ROUNDS, MAX_BENDS


@cython.final
cdef class Route:
    cdef public Vector anchor, body
    cdef public list[Bend] bends


@cython.final
cdef class Stretch:
    cdef Vector start, end


@cython.final
cdef class Wrapping:
    cdef Edges _edges
    cdef Route _route
    cdef Vector _anchor, _body
    cdef list[Bend] bends

    cpdef double follow(self, Vector anchor, Vector body)
    cdef list[Vector] _corners(self)
    cdef Stretch _carried(self, Stretch old)
    cdef bint _check_edges(self)
    cdef bint _slide(self)
    cdef double _room(self, Bend bend, double move)
    cdef list[Bend] _drag(self, Stretch old, Stretch new, double easing)
    cdef _look(self, Stretch old, Stretch new, double share, list[Bend] found)
    cdef _unwrap(self)
