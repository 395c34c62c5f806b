"""C types for `motor.py`."""

cimport cython

from followrig.base.poses cimport Pose
from followrig.base.turns cimport Quaternion, onto_axes
from followrig.base.vectors cimport Vector
from followrig.bullet._reading cimport body_pose
from followrig.follow.law.drive_motor cimport Effort

cdef extern from "math.h" nogil:
    cpdef double floor(double x)

cdef double _FINE


@cython.final
cdef class DriveMotor:
    cdef readonly object holder
    cdef object _body, _node, _constraint, _linear, _framed
    cdef list _angular
    cdef double[6] _cfm
    cdef double _limit_per_impulse

    cpdef attach(self, bullet, Effort effort, base, Py_ssize_t place)
    cpdef detach(self, bullet)

    @cython.locals(q=Quaternion)
    cdef _align_with_world(self, Vector offset)

    @cython.locals(axis=Py_ssize_t)
    cdef _align_on_holder(self, Effort effort, base)

    @cython.locals(axis=Py_ssize_t, speed=cython.p_double, bound=cython.p_double)
    cdef _aim(self, Effort effort)


cdef double _rounded(double part) noexcept
