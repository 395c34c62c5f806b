"""C types for `loads.py`."""

cimport cython

from followrig.base.poses cimport Pose
from followrig.base.vectors cimport Vector, along, as_vector, cross, dot, norm, scaled, xyz
from followrig.bullet._reading cimport (
    body_pose, gravity_of, inertia_of, is_dynamic, is_solid, mass_of, most_along, position_of
)

cdef double RESTING
cdef Py_ssize_t _MASS, _INERTIA, _WEIGHT, _RIDES, _MAX_MOMENT, _TENSOR, _HEIGHT


@cython.final
cdef class LoadGraph:
    cdef readonly object loads
    cdef readonly list ridden, stood_on
    cdef object _sim, _bullet, _constraints, _listed_at, _table
    cdef double[:, ::1] _cells
    cdef list _filled
    cdef double _h
    cdef dict _noted, _notes, _joints, _contacts
    cdef bint _restored, _trusts_bullet
    cdef Vector _down

    @cython.locals(load=_Load, place=Py_ssize_t, nodes=list, followers=list)
    cpdef weigh(self, table, list places, poses)

    @cython.locals(place=Py_ssize_t)
    cdef _clear_table(self, Py_ssize_t width)
    cdef dict _carried(self, node, dict stops)
    cdef double _swinging_inertia(self, node, dict carried) except -1
    cdef bint _touches_solid(self, node) except -1
    cdef list _riders(self, node)
    cdef _find_joints(self)


@cython.final
cdef class _Load:
    cdef double mass, inertia, max_moment, xx, yy, zz, xy, xz, yz
    cdef Vector weight, moment
    cdef bint rides

    cdef add_body(self, node, Vector point, double h)
    cdef void add_inertia(self, double moment) noexcept
    cdef write(self, double[:, ::1] loads, Py_ssize_t place)
    cdef void _add_dyad(self, Vector v, double factor) noexcept


cdef _put(double[:, ::1] loads, Py_ssize_t row, Py_ssize_t place, double x, double y, double z)
cdef bint _any_enabled(list joints) except -1
cdef list _in_both(dict first, dict second)
