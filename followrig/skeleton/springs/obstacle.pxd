"""C types for `obstacle.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, scaled, unit
from followrig.skeleton.joint_array cimport JointArray

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class Obstacle:
    cdef Py_ssize_t _frame
    cdef readonly Py_ssize_t shape
    cdef readonly bint fitted
    cdef public bint aloof
    cdef tuple _local, _ends
    cdef double _local_radius
    cdef Vector _move, _line_move
    cdef readonly Vector start, line
    cdef readonly double radius

    cpdef lay(self, Vector point, Vector normal)
    cpdef place(self, JointArray before, JointArray after)
    cpdef rewind(self, double share)
    cpdef double closing(self, Vector move)
    cpdef Vector core(self, Vector point)
    cpdef double gap(self, Vector point)
    cpdef Vector normal(self, Vector point)
    cpdef double nearest_along(self, Vector head, Vector bone)
