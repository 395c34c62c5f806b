"""C types for `forecast.py`."""

cimport cython

from followrig.base.turns cimport about
from followrig.base.vectors cimport (
    Vector, across, along, capped, cross, dot, height_over, norm, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.limbs.feet.foot cimport Foot, Footing
from followrig.skeleton.limbs.feet.profile cimport GroundProfile
from followrig.skeleton.limbs.feet.terrain cimport GroundFinder

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double FORESIGHT, STRAIGHTEST, EASY, FOLDED, SQUEEZED, BENT, FLARE, TUCKED, LEEWAY, CLEARANCE
cdef double BRUSH, SPARE, OFF_TRAIL, HURRY, LEVELLING, CROUCH, TOE_STEP, TOE_RATE, inf
cdef double STRIDE, SLOPING
cdef int TOE_STEPS


@cython.final
cdef class Forecast:
    cdef Foot _foot
    cdef object _state
    cdef JointArray _joints
    cdef Footing _now
    cdef Vector _hip
    cdef GroundProfile _ground
    cdef list[Vector] _sole
    cdef readonly double lowest, highest

    cpdef run(self, GroundFinder terrain, double lift)
    cpdef double depth(self, Vector move)
    cdef GroundProfile _profile(self, GroundFinder terrain)
    cdef Vector _anchor(self, roll)
    cdef Vector _coming(self, Vector surveyed, double time)
    cdef Vector _pitched(self, Vector hip)
    cdef _stand(self, pose, Vector anchor, double time)
    cdef double _swing(self, pose, double time, double early, double lift)


cpdef double reach_of(Vector keyed, double length)
cpdef double highest_lift(Vector line, double reach, Vector up)
cpdef double lowest_lift(Vector line, Vector keyed, double length, Vector up)
cpdef Vector gathered(Foot foot, Vector line, Vector keyed, Vector up)
cdef Vector _unfolding(Vector line, Vector keyed, double length, Vector up)
cdef Vector _away(Vector keyed, Vector up)
