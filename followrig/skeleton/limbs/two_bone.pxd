"""C types for `two_bone.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, arc
from followrig.base.vectors cimport (
    Vector, across, along, distance, dot, norm, perpendicular, scaled, unit
)
from followrig.skeleton.joint_array cimport JointArray

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double STRAIGHT, KNEE_SHARE, KNEE_FOLD

cpdef Vector hinge_place(Vector start, Vector goal, double upper, double lower, Vector outward)
cpdef Vector midway(Vector start, Vector end, Vector front)
cdef double _hock_span(Vector thigh, Vector line, Vector third, double reach)


@cython.final
cdef class Hinge:
    cdef readonly Py_ssize_t top, joint
    cdef readonly list above, below
    cdef readonly Vector outward

    cpdef Quaternion bend(self, JointArray joints, Vector tip, Vector goal, Vector front)
    cpdef Quaternion swing(
        self, JointArray joints, Vector bone, Vector lower, Vector line, Vector front
    )


@cython.final
cdef class LimbChain:
    cdef readonly Hinge knee, hock
    cdef readonly Py_ssize_t last
    cdef readonly Vector tip
    cdef readonly list ends

    cpdef Vector start(self, JointArray joints)
    cpdef Vector end(self, JointArray joints)
    cpdef double length(self, JointArray joints)
    cpdef Quaternion reach(self, JointArray joints, Vector point, Vector goal, Vector front)
    cpdef Vector thigh(self, JointArray joints, Vector line)
    cpdef put(self, JointArray joints, Vector goal, Quaternion turn, Vector front)
