"""The compiled twin of `posed_actor.py`."""

cimport numpy as cnp

from followrig.base._algebra cimport TINY, Pose, Vec, compose, cross, dot, minus, times, to_local
from followrig.base._arrays cimport Block, count_of, get_pose, index_at, put_pose, whole
from followrig.bullet._floats cimport floats, write_matrix

from panda3d import core

from followrig.skeleton import posed_actor as plain

cnp.import_array()

cdef double UNMOVED = plain.UNMOVED
cdef object Matrix = core.LMatrix4f, set_value = core.AnimChannelMatrixDynamic.set_value


cdef inline Pose _relative(Pose pose, Pose frame) noexcept:
    cdef double volume = dot(frame.x, cross(frame.y, frame.z))
    cdef double scale = 0 if abs(volume) < TINY else 1 / volume
    cdef Pose duals = frame
    duals.x, duals.y = times(cross(frame.y, frame.z), scale), times(cross(frame.z, frame.x), scale)
    duals.z = times(cross(frame.x, frame.y), scale)
    pose.x, pose.y = to_local(pose.x, duals), to_local(pose.y, duals)
    pose.z, pose.origin = to_local(pose.z, duals), to_local(minus(pose.origin, frame.origin), duals)
    return pose


cdef inline double _squared_gap(Pose a, Pose b) noexcept:
    cdef Vec x = minus(a.x, b.x), y = minus(a.y, b.y), z = minus(a.z, b.z)
    cdef Vec origin = minus(a.origin, b.origin)
    return dot(x, x) + dot(y, y) + dot(z, z) + dot(origin, origin)


def write_moved(table, joints, frames):
    arrays, matrix = (table.bases, table.written), Matrix()
    numbers, parents, owners = table.joints, table.parents, table.owners
    cdef list channels = table.channels
    cdef Py_ssize_t n = count_of(joints), tops = count_of(arrays[0]), actors = count_of(frames)
    cdef Block poses = whole(joints, 4, 3, n), places = whole(frames, 4, 3, actors)
    cdef Block bases = whole(arrays[0], 4, 3, tops)
    cdef Block written = whole(arrays[1], 4, 3, len(channels))
    cdef Py_ssize_t i, parent, owner
    cdef Pose above, local
    cdef set posed = set()
    for i in range(written.count):
        parent, owner = index_at(parents, i, n + tops), index_at(owners, i, actors)
        if parent < n:
            above = get_pose(&poses, parent)
        else:
            above = compose(get_pose(&bases, parent - n), get_pose(&places, owner))
        local = _relative(get_pose(&poses, index_at(numbers, i, n)), above)
        if _squared_gap(local, get_pose(&written, i)) > UNMOVED * UNMOVED:
            put_pose(&written, i, local)
            write_matrix(floats(matrix, Matrix), local)
            set_value(channels[i], matrix)
            posed.add(owner)
    return posed
