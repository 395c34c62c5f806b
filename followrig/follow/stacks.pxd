"""C types for `stacks.py`."""

from followrig.base.vectors cimport Vector, along, as_vector, cross, dot, norm, scaled, xyz
from followrig.base.poses cimport Pose, pose_of

cdef double RESTING

cpdef list riders(node, contacts, up)
cpdef weigh(nodes, Vector point, double h)
cdef Vector _add_momentum(
    Vector total, Vector spin, Pose pose, Vector moments, Vector lever, double mass
)
