"""What compiled modules may cimport of `_reading.pyx`."""

from followrig.base.poses cimport Pose
from followrig.base.vectors cimport Vector

cdef struct Motion:
    # Each is three floats in a body, valid while its node lives. The transform is four rows of
    # four: three of a matrix whose columns are the body's axes, and then its origin.
    float* transform
    float* velocity
    float* spin
    float* force
    float* torque

cdef int find_motion(node, Motion* motion) except -1

cpdef bint is_solid(node) except -1
cpdef bint is_dynamic(node) except -1
cpdef bint is_awake(node) except -1
cpdef double mass_of(node) except? -1
cpdef double restitution_of(node) except? -1
cpdef Vector velocity_of(node)
cpdef Vector spin_of(node)
cpdef double speed_of(node) except -1
cpdef double spin_rate_of(node) except -1
cpdef Vector gravity_of(node)
cpdef Vector inertia_of(node)
cpdef Vector position_of(node, path=*)
cpdef Pose body_pose(node)
cpdef size_t address(manifold) except 0
cpdef double least_gap(manifold) except? -1
cpdef double most_along(manifold, Vector direction) except? -2
