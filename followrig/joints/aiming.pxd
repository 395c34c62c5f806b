"""C types for `aiming.py`."""

from followrig.base.poses cimport Pose
from followrig.base.vectors cimport Vector, along, as_vector, cross, dot, norm, scaled, unit
from followrig.joints.rows cimport Row, closing_speed, pose_of_body

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)


cpdef list aim(joint, double h)
cpdef tuple measure(joint, axes, Pose a, Pose b, cone_axis=*)
cdef Vector _axis(Pose frame, int axis)
cdef _stop_task(stop, double gap, double max_force, double h)
cdef _motor_task(joint, motor, Pose a, Pose b, barriers, double h)
