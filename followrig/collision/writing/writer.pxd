"""C types for `writer.py`."""

cimport cython

from followrig.base.vectors cimport Vector, dot, norm
from followrig.bullet._reading cimport spin_of, velocity_of
from followrig.collision.narrow_phase.contact cimport ContactPoint
from followrig.collision.narrow_phase.space cimport RigidMotion
from followrig.collision.pair cimport Pair
from followrig.collision.writing.manifold_memory cimport ManifoldMemory
from followrig.collision.writing.points cimport Points


@cython.final
cdef class Writer:
    cdef object _bullet, _manifolds, _spares, _ground, _ledger
    cdef double _step
    cdef bint _may_add_ghosts
    cdef Points _points
    cdef ManifoldMemory _memory
    cdef dict _links, _written, _slots, _muted, _unlinked
    cdef set _refused
    cdef list _spare, _attached, _loans, _stand_ins

    @cython.locals(pair=Pair)
    cpdef read(self, list[Pair] pairs, set refused)

    @cython.locals(pair=Pair, wanted=Py_ssize_t, left=list)
    cpdef write(self, planes)
    cdef _warm_start(self, Pair pair, manifold, bint body_first)
    cdef _write(self, manifold, Pair pair, list[ContactPoint] contacts, bint body_first)
    cdef tuple _allow_for_belt(self, Pair pair)
    cdef _mute(self, Pair pair)
