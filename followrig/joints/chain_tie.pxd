"""C types for `chain_tie.py`."""

cimport cython

from followrig.base.poses cimport Pose
from followrig.base.vectors cimport Vector, along, as_vector, cross, norm, scaled
from followrig.bullet._reading cimport inertia_of, spin_of, velocity_of
from followrig.joints.rows cimport Row, closing_speed, pose_of_body

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class ChainTie:
    cdef Vector _first, _last
    cdef tuple _bodies
    cdef list _joints, _links
    cdef Row _row
    cdef double _h, _length


cpdef double pivot_impulse(joint)
cdef Vector _velocity_at(body, Pose pose, Vector point)
cdef double _slow_down(link, double needed)
cdef _set_spin(node, Vector spin)
