"""C types for `ends.py`."""

cimport cython

from followrig.base.poses cimport Pose, pose_of
from followrig.base.vectors cimport (
    Vector, along, as_vector, cross, distance, dot, norm, scaled, xyz,
)
from followrig.bullet._reading cimport (
    body_pose, gravity_of, inertia_of, is_dynamic, mass_of, position_of, speed_of, spin_of,
    velocity_of,
)

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double KNOT_SHARE, pi
cdef object _UNSCALED, _IDENTITY


@cython.final
cdef class End:
    cdef readonly object body, node
    cdef public Vector position, velocity
    cdef readonly Vector curve, acceleration, centre, lever
    cdef readonly double mass
    cdef readonly bint turns
    cdef Vector _point, _spin, _gain, _yield, _turning, _inertia
    cdef Pose _pose
    cdef bint _off_centre
    cdef double _safe_travel, _radius

    cpdef Vector now(self)
    cpdef Vector present_velocity(self)
    cpdef raise_inertia(self)
    cpdef read(self, double h)
    cpdef bint may_tunnel(self, double impulse, double h)
    cpdef double radius(self)
    cpdef push(self, Vector impulse)
    cpdef double inverse_mass(self, Vector direction)
    cpdef Vector predicted(self, Vector direction, double impulse, double h)
    cpdef knot(self)
    cpdef frame(self, Vector point, Vector direction)
    cdef Pose _present_pose(self)
    cdef Pose _read_pose(self)
    cdef Vector _scaled_point(self)
    cdef _measure_shape(self)
    cdef _read_turning(self, Vector arm, double h)
    cdef Vector _spin_response(self, Vector moment)


cpdef world_frame(Vector point, Vector direction)
cdef _turn_x_to(Vector direction)
cdef Vector _each(Vector a, Vector b)
cdef Vector _damped(Vector velocity, double damping, double h)
cdef Vector _curve(Vector spin, Vector arm, double h)
