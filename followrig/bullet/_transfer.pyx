"""The compiled twin of `transfer.py`."""

cimport numpy as cnp
from libc.string cimport memcmp

from followrig.base._algebra cimport Pose, Vec, dot, quaternion_axes, vec
from followrig.base._arrays cimport (
    Block, count_of, doubles, empty, get, get_pose, put, put_pose, whole
)
from followrig.bullet._floats cimport floats, read, read_matrix, write, write_matrix
from followrig.bullet._reading cimport Motion, find_motion, is_dynamic

from panda3d import bullet, core

cnp.import_array()

cdef object Matrix = core.LMatrix4f, Triple = core.LVecBase3f, Quadruple = core.LVecBase4f
cdef object get_pos = core.TransformState.get_pos, get_quat = core.TransformState.get_quat
cdef object get_mat = core.TransformState.get_mat, make_mat = core.TransformState.make_mat
cdef object get_net_transform = core.NodePath.get_net_transform
cdef object set_transform = core.PandaNode.set_transform
cdef object Node = bullet.BulletRigidBodyNode
cdef object set_linear = Node.set_linear_velocity, set_angular = Node.set_angular_velocity

probe = core.LVector3f(1, 2, 3)
if <size_t>floats(probe, Triple) != probe.this or floats(probe, Triple)[2] != 3:
    raise ImportError("this Panda3D keeps its vectors another way")


def read_poses(matrices):
    # Each may be valid only until the next is asked for, so they are copied as they come.
    cdef cnp.ndarray poses = empty(4, 3, len(matrices) if isinstance(matrices, list) else 16), more
    cdef Block out = whole(poses, 4, 3, count_of(poses)), old
    cdef Py_ssize_t count = 0, i
    for matrix in matrices:
        if count == out.count:
            more = empty(4, 3, 4 * count + 1)
            old, out = out, whole(more, 4, 3, count_of(more))
            for i in range(count):
                put_pose(&out, i, get_pose(&old, i))
            poses = more
        put_pose(&out, count, read_matrix(floats(matrix, Matrix)))
        count += 1
    return poses if count == out.count else poses[..., :count].copy()


def net_poses(paths):
    cdef tuple listed = tuple(paths)
    poses = empty(4, 3, len(listed))
    cdef Block out = whole(poses, 4, 3, len(listed))
    cdef Py_ssize_t i
    for i in range(out.count):
        state = get_net_transform(listed[i])
        matrix = get_mat(state)
        put_pose(&out, i, read_matrix(floats(matrix, Matrix)))
    return poses


def read_rigid_poses(states):
    cdef tuple listed = tuple(states)
    poses = empty(4, 3, len(listed))
    cdef Block out = whole(poses, 4, 3, len(listed))
    cdef Py_ssize_t i
    cdef Pose pose
    cdef float* q
    for i in range(out.count):
        rotation, place = get_quat(listed[i]), get_pos(listed[i])
        q = floats(rotation, Quadruple)
        pose = quaternion_axes(q[0], read(q + 1))
        pose.origin = read(floats(place, Triple))
        put_pose(&out, i, pose)
    return poses


cdef inline Pose _body_pose(node) except *:
    cdef Motion motion
    find_motion(node, &motion)
    cdef float* f = motion.transform
    cdef Pose pose
    pose.x, pose.y, pose.z = vec(f[0], f[4], f[8]), vec(f[1], f[5], f[9]), vec(f[2], f[6], f[10])
    pose.origin = read(f + 12)
    return pose


def read_body_poses(nodes):
    cdef tuple listed = tuple(nodes)
    poses = empty(4, 3, len(listed))
    cdef Block out = whole(poses, 4, 3, len(listed))
    cdef Py_ssize_t i
    for i in range(out.count):
        put_pose(&out, i, _body_pose(listed[i]))
    return poses


note_poses = read_body_poses


def read_moves(list nodes, noted):
    cdef Block old = whole(noted, 4, 3, len(nodes))
    cdef Py_ssize_t i, count = 0
    cdef list moved = []
    cdef Pose then, now
    for i in range(old.count):
        then, now = get_pose(&old, i), _body_pose(nodes[i])
        moved.append(memcmp(&then, &now, sizeof(Pose)) != 0 and is_dynamic(nodes[i]))
        count += moved[i] is True
    starts, ends = empty(4, 3, count), empty(4, 3, count)
    cdef Block first = whole(starts, 4, 3, count), last = whole(ends, 4, 3, count)
    count = 0
    for i in range(old.count):
        if moved[i] is True:
            put_pose(&first, count, get_pose(&old, i))
            put_pose(&last, count, _body_pose(nodes[i]))
            count += 1
    return moved, starts, ends


cdef inline double _read_pair(float* first, float* second, Block* out, Py_ssize_t i) noexcept:
    """Gives the sum of their squares."""
    cdef Vec a = read(first), b = read(second)
    put(out, 0, i, a)
    put(out, 1, i, b)
    return dot(a, a) + dot(b, b)


def read_velocities(nodes):
    cdef tuple listed = tuple(nodes)
    velocities = empty(2, 3, len(listed))
    cdef Block speeds = whole(velocities, 2, 3, len(listed))
    cdef Py_ssize_t i
    cdef Motion motion
    for i in range(speeds.count):
        find_motion(listed[i], &motion)
        _read_pair(motion.velocity, motion.spin, &speeds, i)
    return velocities


def read_motion(nodes):
    cdef tuple listed = tuple(nodes)
    velocities, forces = empty(2, 3, len(listed)), empty(2, 3, len(listed))
    cdef Block speeds = whole(velocities, 2, 3, len(listed))
    cdef Block pushes = whole(forces, 2, 3, len(listed))
    cdef Py_ssize_t i
    cdef double total = 0, size
    cdef bint pushed = False
    cdef Motion motion
    for i in range(speeds.count):
        find_motion(listed[i], &motion)
        total += _read_pair(motion.velocity, motion.spin, &speeds, i)
        size = _read_pair(motion.force, motion.torque, &pushes, i)
        total, pushed = total + size, pushed or size != 0
    return velocities, forces if pushed else None, total


def write_velocities(nodes, velocities):
    cdef tuple listed = tuple(nodes)
    velocities, vector = doubles(velocities), core.LVector3f()
    cdef Block values = whole(velocities, 2, 3, len(listed))
    cdef float* scratch = floats(vector, Triple)
    cdef Py_ssize_t i
    for i in range(values.count):
        write(scratch, get(&values, 0, i))
        set_linear(listed[i], vector)
        write(scratch, get(&values, 1, i))
        set_angular(listed[i], vector)


def write_poses(poses):
    poses = doubles(poses)
    cdef Block values = whole(poses, 4, 3, count_of(poses))
    cdef Py_ssize_t i
    matrices = [Matrix() for _ in range(values.count)]
    for i in range(values.count):
        write_matrix(floats(matrices[i], Matrix), get_pose(&values, i))
    return matrices


def write_transforms(nodes, poses):
    cdef tuple listed = tuple(nodes)
    poses, matrix = doubles(poses), Matrix()
    cdef Block values = whole(poses, 4, 3, len(listed))
    cdef Py_ssize_t i
    for i in range(values.count):
        write_matrix(floats(matrix, Matrix), get_pose(&values, i))
        set_transform(listed[i], make_mat(matrix))
