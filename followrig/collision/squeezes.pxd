"""C types for `squeezes.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, as_vector, dot, norm, scaled, unit
from followrig.bullet._reading cimport (
    is_awake, is_dynamic, is_solid, least_gap, mass_of, most_along, speed_of, velocity_of
)
from followrig.collision.narrow_phase.contact cimport ContactPoint
from followrig.collision.pair cimport Pair

cdef double MAX_RATIO, BLOCKED, HEAD_ON, MAX_MASS, DEEP, LANDING


@cython.final
cdef class _Push:
    cdef object body, pusher
    cdef Vector inward
    cdef double mass, least_share


@cython.final
cdef class Squeezes:
    cdef public dict heavier
    cdef object _manifolds
    cdef double _step
    cdef list _own

    cdef _make_heavier(self, list[Pair] pairs)
    cdef _add_pushes(self, list[_Push] pushes, a, b, manifold)


cdef _add_pushes_on(list[_Push] pushes, body, pusher, Vector inward, bint deep)
cdef list _blocked_chain(body, _Push push, dict graph, dict level, set seen)
