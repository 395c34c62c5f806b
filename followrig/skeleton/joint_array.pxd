"""C types for `joint_array.py`."""

cimport cython

from followrig.base.turns cimport Quaternion
from followrig.base.vectors cimport Vector, along, cross, dot, xyz

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class JointArray:
    cdef double[:, :, :] values

    cpdef Vector row(self, Py_ssize_t joint, Py_ssize_t row)
    cpdef set_row(self, Py_ssize_t joint, Py_ssize_t row, Vector v)
    cpdef Vector place(self, Py_ssize_t joint)
    cpdef Vector direction(self, Py_ssize_t joint, Vector local)
    cpdef Vector point(self, Py_ssize_t joint, Vector local)
    cpdef double change(self, JointArray before, Py_ssize_t joint, Py_ssize_t row)
    cpdef Vector local_direction(self, Py_ssize_t joint, Vector v)
    cpdef Vector local_point(self, Py_ssize_t joint, Vector point)
    cpdef double scale(self, Py_ssize_t joint)
    cpdef shift(self, list joints, Vector move)
    cpdef turn(self, list joints, Vector pivot, Quaternion turn)

    @cython.locals(joint=Py_ssize_t, row=Py_ssize_t, x=double, y=double, z=double)
    cpdef carry(self, list joints, Vector start, Quaternion turn, Vector end)
