"""C types for `tension.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, norm, scaled, unit,
)
from followrig.bullet._reading cimport is_dynamic, position_of
from followrig.joints.rows cimport Row
from followrig.rope.edges cimport Bend
from followrig.rope.ends cimport End, world_frame
from followrig.rope.tether_law cimport outward_speed, tightest_orbit

cdef double SHORTEST, STALL_SPEED, STALL_SHARE, TIGHTEST, inf


@cython.final
cdef class WarmStart:
    cdef public double impulse, resistance, pressure, easing


@cython.final
cdef class RopeRow:
    cdef str name
    cdef double speed, cap, guess
    cdef bint asked
    cdef Row row


@cython.final
cdef class TensionSolver:
    cdef readonly WarmStart state
    cdef readonly End body, anchor
    cdef readonly double span, mass, sunk, rate, outward_acceleration
    cdef public bint guessed
    cdef object _sim, _far, _expected
    cdef tuple _attachments
    cdef dict _rows
    cdef RopeRow _hold, _winch
    cdef Vector _outward, _inward, _sideways, _pivot_velocity
    cdef double _h, _distance, _across, _drift, _direct, _far_pull, _far_inverse, _free, _guess
    cdef double _feed, _steady_feed
    cdef bint _bent, _joined

    cpdef bint measure(self, list[Bend] bends, double h)
    cpdef double least_span(self)
    cpdef double resisted_rate(self)
    cpdef start_from(self, double guess, double winched)
    cpdef hold(self, double reach, double cap)
    cpdef winch(self, double reach, double cap)
    cpdef pull(self, double impulse)
    cpdef apply(self)
    cpdef bint collect(self)
    cdef double _least_parting(self)
    cdef bint _may_touch(self)
    cdef _frames(self)
    cdef Row _row(self, str name, bint joined)
    cdef _set_row(self, RopeRow wanted, frames)
    cdef _brake(self, double reach)
    cdef double _allowed(self, double reach)
    cdef _aim(self, RopeRow wanted, double speed, double cap)
    cdef _measure_far_side(self, list[Vector] points, list[Bend] bends, list[Vector] velocities)


cdef double _spent(RopeRow wanted)
