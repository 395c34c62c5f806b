"""The compiled twin of `posing.py`."""

cimport numpy as cnp

from followrig.base._algebra cimport Pose, Vec, along, compose, maximum, minus, plus, times
from followrig.base._algebra cimport to_local, to_world, turn_axes, turn_between
from followrig.base._arrays cimport Block, count_of, empty, get, get_pose, index_at, number
from followrig.base._arrays cimport numbers, put_pose, whole

from followrig.ragdoll.muscles import liveliness

cnp.import_array()


cdef inline Vec _lerp(Vec start, Vec end, double share) noexcept:
    return along(start, minus(end, start), share)


cdef inline Pose _mix(Pose start, Pose end, double share) noexcept:
    cdef Pose pose = compose(start, turn_axes(times(turn_between(start, end), share)))
    pose.origin = _lerp(start.origin, end.origin, share)
    return pose


cdef inline Pose _toward(Pose held, Pose joint, Pose part, double share) noexcept:
    """From `held`, toward where a joint is in its part."""
    held.x = _lerp(held.x, to_local(joint.x, part), share)
    held.y = _lerp(held.y, to_local(joint.y, part), share)
    held.z = _lerp(held.z, to_local(joint.z, part), share)
    held.origin = _lerp(held.origin, to_local(minus(joint.origin, part.origin), part), share)
    return held


def held_joints(tree, parts, held, driver, acted):
    owners, lively = tree.owners, liveliness(parts)
    cdef Py_ssize_t n = count_of(acted), count = count_of(driver), joint, i
    result = empty(4, 3, count)
    cdef Block kept = whole(held, 4, 3, count), joints = whole(driver, 4, 3, count)
    cdef Block frames = whole(acted, 4, 3, n), shares = numbers(lively, n)
    cdef Block out = whole(result, 4, 3, count)
    cdef Pose pose
    for joint in range(count):
        i, pose = index_at(owners, joint, n), get_pose(&kept, joint)
        pose = _toward(pose, get_pose(&joints, joint), get_pose(&frames, i), number(&shares, i))
        put_pose(&out, joint, pose)
    return result


def between_steps(parts, after, offsets, double behind):
    arrays = parts.before, parts.level, parts.weakness
    cdef Py_ssize_t n = count_of(after), i
    result = empty(4, 3, n)
    cdef Block ends = whole(after, 4, 3, n), starts = whole(arrays[0], 4, 3, n)
    cdef Block level = whole(arrays[1], 0, 2, n), weakness = numbers(arrays[2], n)
    cdef Block shifts = whole(offsets, 0, 3, n), out = whole(result, 4, 3, n)
    cdef double lead
    cdef Pose pose
    for i in range(n):
        lead = (number(&level, i) * maximum(1 - number(&weakness, i), 0)) ** 3
        pose = _mix(get_pose(&ends, i), get_pose(&starts, i), behind - lead)
        pose.origin = along(pose.origin, get(&shifts, 0, i), lead)
        put_pose(&out, i, pose)
    return result


def shown_joints(tree, parts, held, driver, acted, bodies):
    owners, parents, arrays = tree.owners, tree.parents, (tree.centre, parts.pivot, parts.blend)
    cdef Py_ssize_t n = count_of(acted), count = count_of(driver), joint, i, above
    result, scratch = held_joints(tree, parts, held, driver, acted), empty(4, 3, n)
    cdef Block centre = whole(arrays[0], 0, 3, n), pivots = whole(arrays[1], 0, 3, n)
    cdef Block blend = numbers(arrays[2], n), poses = whole(bodies, 4, 3, n)
    cdef Block frames = whole(acted, 4, 3, n), shown = whole(scratch, 4, 3, n)
    cdef Block joints = whole(driver, 4, 3, count), out = whole(result, 4, 3, count)
    cdef Pose pose, parent
    cdef Vec pivot
    cdef double share
    for i in range(n):
        pose, share = get_pose(&poses, i), 1 - number(&blend, i)
        pose.origin = minus(pose.origin, to_world(get(&centre, 0, i), pose))
        if share > 0:
            pose = _mix(pose, get_pose(&frames, i), share)
        above = index_at(parents, i, n)
        if above < i:  # Parents come first, and -1 is the last part.
            parent = get_pose(&frames, above)
            pivot = to_local(minus(get(&frames, 3, i), parent.origin), parent)
            pivot, parent = _lerp(get(&pivots, 0, i), pivot, share), get_pose(&shown, above)
            pose.origin = plus(parent.origin, to_world(pivot, parent))
        put_pose(&shown, i, pose)
    for joint in range(count):
        i, pose = index_at(owners, joint, n), get_pose(&out, joint)
        share = 1 - number(&blend, i)
        if share > 0:
            pose = _toward(pose, get_pose(&joints, joint), get_pose(&frames, i), share)
        put_pose(&out, joint, compose(pose, get_pose(&shown, i)))
    return result
