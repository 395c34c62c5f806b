"""C types for `foot.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, about, arc
from followrig.base.vectors cimport (
    Vector, across, along, capped, cross, distance, dot, height_over, norm, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.limbs.feet.profile cimport Footprint
from followrig.skeleton.limbs.feet.terrain cimport GroundPatch, GroundFinder
from followrig.skeleton.limbs.two_bone cimport LimbChain

cdef extern from "math.h" nogil:
    cpdef double atan2(double y, double x)
    cpdef double sin(double x)

cdef double LOW, SWINGING, CREEP, FARTHEST, STRETCH, MARGIN, MOST_TWIST, FLUSH, FLUSH_TILT, REPLAN
cdef double BACKING, SETTLING, COMMITTED, SOON, RUNNING
cdef double GIVE, INSTEP, ROLLED, LOOSE, DRIFT, MOST_ROLL, SPRING, SHUFFLE_HEIGHT
cdef double TILT_RATE, PITCH_RATE, SWING_PITCH_RATE, pi


@cython.final
cdef class Footing:
    cdef readonly Py_ssize_t frame
    cdef public list[Vector] axes
    cdef public object gait
    cdef public GroundPatch floor
    cdef public Vector up, forward, origin, normal, travel, pace, intended
    cdef public double phase, rate, dt, climb, ascent, lurch, yaw, spread, uneven, span, fastest

    cpdef Vector in_world(self, Vector surveyed)
    cpdef look_round(self, GroundFinder terrain, Vector place, double rise)


@cython.final
cdef class Foot:
    cdef readonly LimbChain chain
    cdef readonly Py_ssize_t number
    cdef readonly tuple ends
    cdef list _owners, _points
    cdef Vector _ahead
    cdef double _outrun, _drop
    cdef readonly Vector ankle, aside
    cdef readonly list[Vector] arms
    cdef readonly Quaternion turned
    cdef readonly double length, airborne, leeway, give, sunk
    cdef public GroundPatch ground
    cdef public Vector drift
    cdef public double veer, room
    cdef readonly bint strained, uneven

    cpdef Quaternion turn(self, state, Vector floor, Vector forward, Vector up)
    cpdef update(self, state, JointArray joints, Footing now, GroundFinder terrain)
    cpdef draw(self, state, Footing now, Vector move)
    cpdef coast(self, state, JointArray joints, Footing now)
    cdef Vector _place(self, state, Footing now, GroundFinder terrain, double height)
    cdef Vector _move(
        self, state, JointArray joints, Footing now, GroundFinder terrain, list[Vector] sole,
        double height
    )
    cdef _landing(self, JointArray joints, Footing now)
    cdef bint _is_down(self, state, Footing now, double height, Vector stray, Vector slip)
    cdef Vector _stand(self, state, Footing now, Vector offset, Vector hip)
    cdef Vector _swing(
        self, state, Footing now, GroundFinder terrain, Vector offset, double height, landing
    )
    cdef _aim(self, state, Footing now, GroundFinder terrain, landing, Vector expected)
    cdef double _haste(self, Footing now)
    cdef Footprint _footprint(self, Footing now, step)
    cdef double _height(self, Vector point, Footing now)
    cdef double _level(self, GroundPatch patch, Vector place, Footing now)
    cdef bint _is_uneven(self, GroundPatch patch, Footing now)


cdef Py_ssize_t _lowest(list[Vector] points, Vector normal)
cdef Vector _normal(GroundPatch patch, Footing now)
cdef double _fitted(double pitch, double overhang, double tiptoe)
cdef _pitch(state, double wanted, double most)
cdef _tilt(state, Vector normal, double share, double dt)
