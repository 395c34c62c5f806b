"""C types for `convex.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, across, along, cross, distance, dot, norm, perpendicular, unit, xyz
)
from followrig.collision.narrow_phase.face cimport Face
from followrig.base.poses cimport Pose
from followrig.collision.narrow_phase.space cimport Box, box_about, box_of

cdef extern from "math.h" nogil:
    cpdef double cos(double x)
    cpdef double sin(double x)

cdef double FLAT


cdef class Convex:
    cdef readonly double radius, extent, arm
    cdef public bint is_box
    cdef readonly Vector centre, local_centre
    cdef readonly Box box, local_box
    cdef readonly list[Vector] points
    cdef list[Vector] _local_points
    cdef list _facets_at
    cdef dict _placed_facets
    cdef Pose _pose

    cpdef place(self, Pose pose)
    cpdef list[Vector] corners(self, Vector normal)
    cpdef Vector support(self, Vector direction)
    cpdef Face facet(self, Vector direction)
    cpdef list[Vector] spine(self, Vector direction)

    @cython.locals(best=Py_ssize_t, place=Py_ssize_t)
    cdef Py_ssize_t _farthest(self, Vector direction)


cdef class Frustum(Convex):
    cdef double _base_radius, _top_radius
    cdef Vector _axis, _local_axis, _spoke, _local_spoke

    cpdef place(self, Pose pose)
    cpdef list[Vector] corners(self, Vector normal)
    cpdef Vector support(self, Vector direction)
    cpdef Face facet(self, Vector direction)
    cpdef list[Vector] spine(self, Vector direction)
    cdef Vector _end(self, bint top)
    cdef Box _bounds(self, Vector base, Vector top)
