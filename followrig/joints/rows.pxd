"""C types for `rows.py`."""

cimport cython

from followrig.base.poses cimport Pose, pose_of
from followrig.base.turns cimport Quaternion, arc, onto_axes
from followrig.base.vectors cimport Vector, along, cross, dot, scaled, xyz
from followrig.bullet._reading cimport spin_of, velocity_of


@cython.final
cdef class Row:
    cdef readonly bint angular
    cdef readonly double warm_start
    cdef bint _swapped
    cdef object _axis
    cdef tuple _bodies, _levers
    cdef list _links, _constraints
    cdef Vector _direction

    cpdef place(self, Pose a, Pose b, Vector point, Vector direction)
    cpdef set_frames(self, first, second)
    cpdef hold(
        self, double travel, double max_push, double max_pull=*, double cfm=*, double warm_start=*
    )
    cpdef rest(self)
    cpdef double speed(self) except? -1


cpdef Pose pose_of_body(body)
cpdef double closing_speed(double gap, double h) except? -1
cdef _frame_on(Pose pose, Vector point, Quaternion rotation)
