"""C types for `colliding.py`."""

from followrig.base.turns cimport arc
from followrig.base.vectors cimport (
    Vector, across, along, distance, dot, norm, perpendicular, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.obstacle cimport Obstacle
from followrig.skeleton.springs.solver cimport Solver, SpringBone

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double SLOP, FASTEST, inf
cdef int PASSES


cdef class CollidingSolver(Solver):
    cdef bint guessed
    cdef list[SpringBone] _roots

    cdef double tip_margin(self, SpringBone bone, Obstacle obstacle)
    cdef double shaft_margin(self, SpringBone bone, Obstacle obstacle)
    cdef double look_round(self, JointArray before, double h)
    cdef dict _within_reach(self, JointArray before)
    cdef aim(self, SpringBone bone, Vector aim)
    cdef double _look_round(self, SpringBone bone, list[Obstacle] within, double h)
    cdef sweep(self, JointArray before, double pieces)
    cdef collide(self, tips)
    cdef bint _push_out(self, SpringBone bone, double slop, tip)
    cdef _turn_toward(self, SpringBone bone, Vector normal, double metres)


cdef Vector _head_move(SpringBone bone, JointArray before)
cpdef Vector within_cone(Vector aim, Vector axis, double least_cosine)
