"""C types for `knees.py`."""

cimport cython

from followrig.base.turns cimport Quaternion
from followrig.base.vectors cimport Vector, along, capped, distance, dot, scaled
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.limbs.feet.foot cimport Foot, Footing
from followrig.skeleton.limbs.feet.forecast cimport Forecast, gathered

cdef extern from "math.h" nogil:
    cpdef double cos(double x)
    cpdef double sin(double x)

cdef double JOLT, SINKING, pi
cdef int WAYS, ROUNDS


@cython.final
cdef class Knee:
    cdef Foot _foot
    cdef object _state
    cdef JointArray _joints
    cdef Footing _now
    cdef Forecast _forecast
    cdef Vector _hip, _toes
    cdef Quaternion _pitch
    cdef bint loose

    cpdef Vector correction(self, double lift, Vector move)
    cpdef double jolt(self, double lift)
    cpdef follow(self, double lift)
    cdef Vector _eased_move(self, double lift, double least)
    cdef double _cost(self, Vector knee, Vector move)


cpdef double eased_lift(list[Knee] knees, double lift, double lowest, double highest)
cdef double _jolts(list[Knee] knees, double lift)
