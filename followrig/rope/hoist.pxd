"""C types for `hoist.py`."""

cimport cython

from followrig.base.vectors cimport Vector, distance, norm, scaled
from followrig.rope.edges cimport Edges
from followrig.rope.ends cimport End
from followrig.rope.tension cimport TensionSolver
from followrig.rope.tether_law cimport allowed_stretch, least_paid_out, winch_travel
from followrig.rope.wrapping cimport Route, Wrapping

cdef double GRAZE, HOME, ROUNDING, STIFFEST, WINCH_ACCELERATION, WINCH_SAFETY, tau


@cython.final
cdef class TetherState:
    cdef public Route route
    cdef public double length, paid_out, travel, tension


cdef class Hoist:
    cdef readonly object _sim, body, anchor
    cdef readonly TensionSolver solver
    cdef public object settings
    cdef public TetherState state
    cdef public bint attached, tuned
    cdef readonly bint pulling, winding
    cdef readonly double reach, wound_reach, strongest, strongest_wound, spring_mass, stretch, feed
    cdef Edges _edges
    cdef double _h
    cdef bint _planned

    cpdef double span(self)
    cpdef bounce(self)
    cpdef plan(self, double load, double spring_mass)
    cpdef restore_inertias(self)
    cdef _follow(self, Vector anchor, Vector body)
    cdef _plan_pull(self, double load, double spring_mass)
    cdef _act(self)
    cdef _wind(self, double h)
    cdef double _winch_limit(self, double load)
