"""C types for `contact.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, distance, dot, xyz

cdef double ALIKE, NEAR, RELAXED, SAME
cdef Py_ssize_t MAX_CONTACTS, PER_SURFACE


@cython.final
cdef class ContactPoint:
    cdef public Vector point, normal
    cdef public double gap, closing, impulse, restitution

    cpdef double excess(self)


@cython.final
cdef class _Surface:
    cdef Vector normal
    cdef Py_ssize_t chosen
    cdef bint is_hit
    cdef double least_gap


@cython.final
cdef class _Candidate:
    cdef ContactPoint contact
    cdef _Surface surface
    cdef Vector lever
    cdef double novelty, urgency


cpdef list[ContactPoint] reduce_contacts(list[ContactPoint] contacts, Vector centre, double size)
cdef _Surface _surface_of(Vector normal, list[_Surface] surfaces)
cdef _Candidate _best(list[_Candidate] candidates)
