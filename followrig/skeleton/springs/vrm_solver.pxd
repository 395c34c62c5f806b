"""C types for `vrm_solver.py`."""

from followrig.base.turns cimport Quaternion, arc, normalised
from followrig.base.vectors cimport Vector, along, scaled, unit
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.obstacle cimport Obstacle
from followrig.skeleton.springs.solver cimport Solver, SpringBone

cdef double VRM_RATE


cdef class VrmSolver(Solver):
    cdef list _stiffnesses, _drags, _gravities, _centres

    cpdef solve(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cdef _constrain(self, SpringBone bone, Vector tip)


cdef _point_at(SpringBone bone, Vector point)
cdef Quaternion _beside(Quaternion turn, Quaternion last)
