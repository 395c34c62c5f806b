"""C types for `stance.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, about
from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, height_over, norm, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.limbs.feet.foot cimport Foot, Footing
from followrig.skeleton.limbs.feet.forecast cimport Forecast, highest_lift, lowest_lift, reach_of
from followrig.skeleton.limbs.feet.knees cimport Knee, eased_lift
from followrig.skeleton.limbs.feet.terrain cimport GroundPatch, GroundFinder

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)

cdef double SPAN, ALOFT, DEEPEST, UPRIGHT, FASTEST, FADE_TIME, EASE_TIME
cdef double CROUCH_RATE, RESTING, LEVEL, STILL, NOTHING, REARING, NOD, MOST_PITCH


@cython.final
cdef class Stance:
    cdef readonly list[Foot] feet
    cdef readonly GroundFinder terrain
    cdef object _playing, _bodies
    cdef Py_ssize_t _base
    cdef list _body, _basis
    cdef Vector _floor, _up, _forward
    cdef double _hip_height, _radius
    cdef Footing _now

    cpdef update(self, state, JointArray joints, Vector up, double dt, standing, busy)
    cpdef bend(self, state, JointArray joints, Vector up, double share, double late)
    cpdef bint bends(self, state)
    cpdef double patience(self, state, frame)
    cdef Vector _hips(self, JointArray joints)
    cdef _orient(self, state, JointArray joints, Vector hips, Vector up, double dt, double size)
    cdef bint _is_supported(self, JointArray joints, double size)
    cdef _plant(self, state, JointArray joints, double size, busy)
    cdef _carry_pelvis(self, state, JointArray joints, double size, busy)
    cdef _coast(self, state, JointArray joints)
