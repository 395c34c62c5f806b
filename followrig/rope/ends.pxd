"""C types for `ends.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, as_vector, cross, dot, norm, scaled, xyz

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class End:
    cdef public Vector position, velocity
    cdef readonly Vector curve, acceleration, centre, lever
    cdef readonly double mass
    cdef readonly bint turns
    cdef Vector _spin, _gain, _about_x, _about_y, _about_z
    cdef object _pose

    cpdef read(self, node, pose, point, double h)
    cpdef double inverse_mass(self, Vector direction)
    cpdef Vector predicted(self, Vector direction, double impulse, double h)
    cpdef knot(self)
    cpdef frame(self, Vector point, Vector direction)
    cdef _read_turning(self, node, Vector arm, double h)
    cdef Vector _spin_response(self, Vector moment)


cpdef world_frame(Vector point, Vector direction)
cdef _turn_x_to(Vector direction)
cdef Vector _each(Vector a, Vector b)
cdef Vector _damped(Vector velocity, double damping, double h)
cdef Vector _curve(Vector spin, Vector arm, double h)
