"""C types for `follow_solver.py`."""

from followrig.base.vectors cimport Vector, along, dot, height_over, scaled, unit, xyz
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.colliding cimport CollidingSolver, within_cone
from followrig.skeleton.springs.obstacle cimport Obstacle
from followrig.skeleton.springs.solver cimport SpringBone

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double TAPER, LIMP_DAMPING, inf


cdef class FollowSolver(CollidingSolver):
    cdef double _omega, _ratio, _drag, _least_cosine

    cpdef solve(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cdef _swing(self, SpringBone bone, double h, Vector gravity)
    cdef double tip_margin(self, SpringBone bone, Obstacle obstacle)
    cdef double shaft_margin(self, SpringBone bone, Obstacle obstacle)
    cdef double _allowed(self, Obstacle obstacle, double keyed_gap)


cdef Vector _sum(Vector start, Vector a, double of_a, Vector b, double of_b)
cdef double _keyed_gap(SpringBone bone, Obstacle obstacle)
cdef Vector _stopped(Vector rate, Vector push)
