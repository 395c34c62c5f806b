"""C types for `solver.py`."""

cimport cython

from followrig.base.turns cimport Quaternion, normalised
from followrig.base.vectors cimport (
    Vector, along, as_vector, distance, dot, height_over, norm, scaled, unit, xyz
)
from followrig.skeleton.joint_array cimport JointArray
from followrig.skeleton.springs.obstacle cimport Obstacle

cdef double SURGE_TURN, inf


@cython.final
cdef class BoneColumns:
    cdef double[:, :] rows

    cpdef put(self, Py_ssize_t bone, Vector v)
    cpdef Quaternion get_turn(self, Py_ssize_t bone)
    cpdef Quaternion eased_turn(
        self, BoneColumns last, Py_ssize_t bone, double behind, double share
    )
    cpdef put_turn(self, Py_ssize_t bone, Quaternion turn)


@cython.final
cdef class SpringBone:
    cdef public Py_ssize_t number, joint, root
    cdef public SpringBone above
    cdef public list carried
    cdef public list[Obstacle] obstacles, near
    cdef public double reach, share, local_radius, length, scale, strength
    cdef public Vector local_tip, keyed_head, keyed_aim, keyed_tip, keyed_velocity
    cdef public Vector head, aim, tip, swing, free
    cdef public Vector last_aim, last_swing, last_tip
    cdef public Vector last_keyed_aim, last_keyed_tip, last_keyed_velocity
    cdef public Quaternion turn
    cdef public bint touched

    cpdef hang(self)


cdef class Solver:
    cdef readonly object settings
    cdef object _state
    cdef double _size, _weight
    cdef Vector _wind
    cdef readonly BoneColumns turns
    cdef BoneColumns _last_turns, _aims, _swings, _tips, _keyed_aims, _keyed_tips, _keyed_velocities
    cdef readonly Obstacle floor
    cdef readonly list[Obstacle] obstacles
    cdef readonly list[SpringBone] bones

    cpdef double size(self, JointArray frames)
    cpdef double travel(self, JointArray before, JointArray after)
    cpdef double clearance(self, Vector point, Vector normal, Vector up, double seconds)
    cpdef Vector overhead(self, JointArray before, JointArray after, Vector up)
    cpdef double step(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cpdef solve(self, JointArray before, JointArray after, double h, Vector gravity, jumped)
    cpdef Vector pull(self, SpringBone bone, Vector gravity)
    cpdef show(self, JointArray joints, double behind)
    cdef _read(self, JointArray before, JointArray after, double h, jumped)


cdef _carry(SpringBone bone, JointArray before, JointArray after, double h)
cdef Vector _turned(Vector v, Py_ssize_t joint, JointArray before, JointArray after)
