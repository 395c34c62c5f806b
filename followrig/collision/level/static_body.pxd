"""C types for `static_body.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, dot, norm, scaled, xyz
from followrig.collision.narrow_phase.face cimport Edge, Face, Side, Solid, polygon_normal
from followrig.base.poses cimport Pose
from followrig.collision.narrow_phase.space cimport Box, RigidMotion, box_of
from followrig.collision.level.tree cimport Cluster, Node

cdef Py_ssize_t MAX_FACES
cdef double ROOM


@cython.final
cdef class Polygon(Node):
    cdef tuple[Vector, ...] corners
    cdef double margin
    cdef Solid solid
    cdef Face face
    cdef Py_ssize_t placing


@cython.final
cdef class Nearby:
    cdef Box box
    cdef Py_ssize_t prunings
    cdef list[Node] polygons


@cython.final
cdef class Level(Node):
    cdef readonly object body, order
    cdef public bint has_mesh, only_boxes, conveys
    cdef readonly bint moves
    cdef readonly Pose pose
    cdef readonly RigidMotion motion
    cdef Pose _inverse
    cdef Node _tree
    cdef Py_ssize_t _placing, _faces, _prunings
    cdef dict _sides

    cpdef place(self, Pose pose, RigidMotion motion, double step)
    cpdef list[Face] faces_in(self, Box box, Nearby nearby)
    cdef bint has_faces_in(self, Box box)
    cdef Face _face_of(self, Polygon polygon)


@cython.final
cdef class LevelIndex:
    cdef Node _static
    cdef readonly list[Level] kinematic

    cpdef list[Level] near(self, Box box)
    cdef list[Level] static_near(self, Box box)
    cdef list[Level] near_among(self, list[Level] static, Box box)
