"""C types for `foot.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, about, arc
from followrig.base.vectors cimport (
    Vector, across, along, capped, cross, distance, dot, height_over, norm, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.limbs.feet.terrain cimport GroundPatch, GroundFinder
from followrig.skeleton.limbs.two_bone cimport LimbChain

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)
    cpdef double sin(double x)

cdef double LOW, SWINGING, CREEP, FARTHEST, MOST_TWIST, FLUSH, FLUSH_TILT, REPLAN, SETTLING
cdef double BACKING, STRETCH, SIDESTEP, SOON, RUNNING, UPHILL, TILT_RATE, PITCH_RATE, SHUFFLE_HEIGHT


@cython.final
cdef class Footing:
    cdef readonly Py_ssize_t frame
    cdef public Vector up, forward, origin, normal, travel, pace, intended
    cdef public double dt, climb, lurch, yaw, spread, uneven, span, fastest

    cpdef look_round(self, GroundFinder terrain, Vector place, double rise)


@cython.final
cdef class Foot:
    cdef readonly LimbChain chain
    cdef list _owners, _points, _ahead
    cdef readonly Vector ankle
    cdef readonly double length, airborne, room
    cdef double _outrun, _slant
    cdef public GroundPatch ground
    cdef public Vector drift
    cdef public double veer
    cdef readonly bint strained, uneven

    cpdef Quaternion turn(self, state, Vector floor, Vector forward, Vector up)
    cpdef update(self, state, JointArray joints, Footing now, GroundFinder terrain, landing)
    cpdef draw(self, state, Footing now, Vector move)
    cpdef coast(self, state, JointArray joints, Footing now)
    cdef Vector _place(self, state, Footing now, GroundFinder terrain, double height)
    cdef Vector _move(
        self, state, JointArray joints, Footing now, GroundFinder terrain, list[Vector] sole,
        double height,
        landing
    )
    cdef bint _is_down(self, state, Footing now, double height, Vector stray, Vector slip)
    cdef Vector _stand(self, state, Footing now, Vector offset, Vector hip)
    cdef Vector _swing(
        self, state, Footing now, GroundFinder terrain, Vector offset, Vector heel, Vector toe,
        double height, Vector slip, landing
    )
    cdef _aim(self, state, Footing now, GroundFinder terrain, landing, Vector expected)
    cdef Vector _uphill(self, Vector place, Footing now, GroundFinder terrain)
    cdef double _haste(self, Footing now)
    cdef GroundPatch _foothold(
        self, Vector place, double heel, double toe, Footing now, GroundFinder terrain
    )
    cdef double _height(self, Vector point, Footing now)
    cdef double _level(self, GroundPatch patch, Vector place, Footing now)
    cdef bint _is_uneven(self, GroundPatch patch, Footing now)


cdef Py_ssize_t _lowest(list[Vector] points, Vector normal)
cdef Vector _normal(GroundPatch patch, Footing now)
cdef _flatten(state, double pitch, double overhang, double dt)
cdef _tilt(state, Vector normal, double share, double dt)
