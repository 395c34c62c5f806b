"""C types for `follow_solver.py`."""

from followrig.base.turns cimport arc
from followrig.base.vectors cimport (
    Vector, across, along, distance, dot, height_over, norm, perpendicular, scaled, unit, xyz
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.obstacle cimport Obstacle
from followrig.skeleton.springs.solver cimport Solver, SpringBone

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double TAPER, LIMP_DAMPING, SLOP, FASTEST, inf
cdef int PASSES


cdef class FollowSolver(Solver):
    cdef double _omega, _ratio, _drag, _least_cosine
    cdef bint _guessed
    cdef list[SpringBone] _roots

    cpdef solve(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cdef dict _within_reach(self, JointArray before)
    cdef _swing(self, SpringBone bone, double h, Vector gravity)
    cdef _aim(self, SpringBone bone, Vector aim)
    cdef double _look_round(self, SpringBone bone, list[Obstacle] within, double h)
    cdef _sweep(self, JointArray before, double pieces)
    cdef _collide(self)
    cdef bint _push_out(self, SpringBone bone, double slop)
    cdef _turn_toward(self, SpringBone bone, Vector normal, double metres)
    cdef double _allowed(self, Obstacle obstacle, double keyed_gap)


cdef Vector _sum(Vector start, Vector a, double of_a, Vector b, double of_b)
cdef Vector _head_move(SpringBone bone, JointArray before)
cdef double _keyed_gap(SpringBone bone, Obstacle obstacle)
cdef Vector _within_cone(Vector aim, Vector axis, double least_cosine)
cdef Vector _stopped(Vector rate, Vector push)
