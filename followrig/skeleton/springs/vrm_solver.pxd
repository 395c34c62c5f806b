"""C types for `vrm_solver.py`."""

from followrig.base.turns cimport Quaternion, arc, normalised
from followrig.base.vectors cimport Vector, along, scaled, unit
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.colliding cimport CollidingSolver
from followrig.skeleton.springs.obstacle cimport Obstacle
from followrig.skeleton.springs.solver cimport SpringBone

cdef double VRM_RATE, inf


cdef class VrmSolver(CollidingSolver):
    cdef list _stiffnesses, _drags, _gravities, _centres

    cpdef solve(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cdef aim(self, SpringBone bone, Vector aim)
    cdef double shaft_margin(self, SpringBone bone, Obstacle obstacle)
    cdef _verlet(self, list[Vector] tips, double h, Vector gravity, colliding)


cdef _point_at(SpringBone bone, Vector point)
cdef Quaternion _beside(Quaternion turn, Quaternion last)
