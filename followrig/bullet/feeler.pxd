"""C types for `feeler.py`."""

cimport cython

from followrig.base.vectors cimport Vector, as_vector, distance
from followrig.bullet._reading cimport is_solid

cdef Py_ssize_t MEMORY
cdef object _NONE, _place


@cython.final
cdef class Impact:
    cdef readonly Vector point, normal
    cdef public double distance
    cdef readonly object node


cpdef Impact impact_of(hit)


@cython.final
cdef class Feeler:
    cdef object _bullet, _body
    cdef list _passed
    cdef Py_ssize_t _age

    cpdef bint stopped_by(self, node)
    cpdef Impact sweep(self, shape, Vector start, Vector end, accept)
    cpdef Impact sweep_past(self, list ignored, shape, Vector start, Vector end, accept)
    cpdef list[Impact] contacts(self)
    cdef bint _passes(self, node)
    cdef list _still_passed(self)


cdef list _hide(list nodes)
cdef _show(list nodes, list masks)
