"""C types for `mover.py`."""

cimport cython

from followrig.base.vectors cimport (
    Vector, along, cross, distance, dot, height_over, norm, scaled, unit, xyz,
)
from followrig.bullet._reading cimport (
    body_pose, gravity_of, position_of, restitution_of, speed_of, spin_of, spin_rate_of, velocity_of
)
from followrig.collision.narrow_phase.contact cimport ContactPoint, reduce_contacts
from followrig.collision.narrow_phase.convex cimport Convex
from followrig.collision.narrow_phase.face cimport Face
from followrig.collision.level.static_body cimport Level, LevelIndex, Nearby
from followrig.collision.narrow_phase.search cimport Search
from followrig.collision.pair cimport Pair, PairFilter
from followrig.base.poses cimport Pose, pose_of
from followrig.collision.narrow_phase.space cimport Box, RigidMotion, box_about

cdef double FLAT, NEAR, LANDING, BULLET_REACH, ROAM, LEAST_ROAM, MAX_TRAVEL, SINKING, MAX_SINKING
cdef Py_ssize_t PATIENCE


@cython.final
cdef class Mover:
    cdef readonly object body
    cdef readonly list[Convex] parts
    cdef double _step, _size, _arm, _slow, _turned
    cdef object _path, _shapes, _scale, _parent
    cdef bint _only_boxes, _only_balls
    cdef Box _local_box, _clear_box, _near_box
    cdef Py_ssize_t _wait
    cdef Vector _down
    cdef dict _nearby
    cdef list _reaches
    cdef LevelIndex _clear_in, _near_in
    cdef list[Face] _floors
    cdef list[Level] _floor_levels, _near_static

    cpdef list[Pair] pairs(self, LevelIndex index, PairFilter filters)
    cpdef Pose locate(self, state)
    cdef _measure(self, list[Convex] parts)
    cdef list[Pair] _find(
        self, LevelIndex index, PairFilter filters, Pose pose, RigidMotion motion, double margin,
        bint hit,
    )
    cdef Box _swept(self, Box bounds, RigidMotion motion, double margin)
    cdef bint _suits_bullet(self, Level level, list[Face] near, Box box, Vector centre)
    cdef bint _find_floors(
        self, Level level, list[Face] near, Box box, Vector centre, list[Face] floors
    )
    cdef bint _is_calm(self, Level level, Face floor, double speed, double swing)
    cdef bint _note_if_clear(self, LevelIndex index, Pose pose, double margin, double roam)
    cdef bint is_clear(self, LevelIndex index)
    cdef list[Level] _levels_near(self, LevelIndex index, Box box)


cpdef list[Pair] find_pairs(list[Mover] movers, LevelIndex index, PairFilter filters)
cdef bint _lies_over(Box box, Face face)
cdef bint _has_solid(list[Face] floors, Py_ssize_t first, Face face)
cdef bint _any_faces(list[Face] faces, Vector point)
cdef RigidMotion _deflected(list[Pair] pairs, RigidMotion motion, double step)
cdef list[Pair] _merged(list[Pair] pairs, list[Pair] more)
