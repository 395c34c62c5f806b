"""The compiled twin of `tracking.py`."""

cimport numpy as cnp
from libc.math cimport sqrt

from followrig.base._algebra cimport TINY, Pose, Vec, along, dot, length, minus, maximum
from followrig.base._algebra cimport compose, cross, plus, times, to_local, to_world, turn_axes
from followrig.base._algebra cimport turn_between, vec
from followrig.base._arrays cimport Block, cell, count_of, empty, get, get_pose, index_at, number
from followrig.base._arrays cimport numbers, put, put_pose, whole

from followrig.ragdoll import tracking as plain

cnp.import_array()

cdef double JUMP = plain.JUMP, HASTE_TIME = plain.HASTE_TIME, PIVOT_SLACK = plain.PIVOT_SLACK
cdef double WEAK = plain.WEAK, JUMP_SPEED = plain.JUMP_SPEED
cdef double GRIP = plain.GRIP, PINNED_GRIP = plain.PINNED_GRIP


cdef Py_ssize_t _end(starts, Py_ssize_t ragdoll, Py_ssize_t n) except -1:
    return index_at(starts, ragdoll + 1, n) if ragdoll + 1 < count_of(starts) else n


def carry(state, now, known, motion, surge, double h):
    arrays, velocity = (state.pose, state.velocity), empty(2, 3, 1)
    cdef Py_ssize_t n = count_of(motion), i
    cdef Block before = whole(arrays[0], 4, 3, 1), last = whole(arrays[1], 2, 3, 1)
    cdef Block present = whole(now, 4, 3, 1), kept = whole(velocity, 2, 3, 1)
    cdef Block joints = whole(motion, 6, 3, n), surges = whole(surge, 2, 1, n)
    cdef Pose start = get_pose(&present, 0), end
    cdef Vec linear = times(minus(start.origin, get(&before, 3, 0)), 1 / h), arm
    cdef Vec spin = times(turn_between(get_pose(&before, 0), start), 1 / h)
    if known is not None:
        linear = vec(known.x, known.y, known.z)
    linear = linear if length(linear) < JUMP_SPEED else get(&last, 0, 0)
    spin = spin if length(spin) < JUMP_SPEED else get(&last, 1, 0)
    end = compose(start, turn_axes(times(spin, h)))
    end.origin = along(start.origin, linear, h)
    cdef Vec gain = minus(linear, get(&last, 0, 0)), spin_gain = minus(spin, get(&last, 1, 0))
    for i in range(n):
        arm = to_world(get(&joints, 3, i), end)
        cell(&surges, 0, 0, i)[0] = length(plus(gain, cross(spin_gain, arm))) / h
        cell(&surges, 1, 0, i)[0] = length(spin_gain) / h
        put_pose(&joints, i, compose(get_pose(&joints, i), end))
        put(&joints, 4, i, plus(plus(to_world(get(&joints, 4, i), end), linear), cross(spin, arm)))
        put(&joints, 5, i, plus(to_world(get(&joints, 5, i), end), spin))
    put(&kept, 0, 0, linear)
    put(&kept, 1, 0, spin)
    state.pose, state.velocity = now, velocity


def retarget(size, parts, target, starts, double h):
    kept, haste = parts.target, parts.haste
    cdef Py_ssize_t n = count_of(size), ragdoll, i, first, end, row
    cdef Block sizes = numbers(size, n), hastes = numbers(haste, n)
    cdef Block old = whole(kept, 6, 3, n), new = whole(target, 6, 3, n)
    cdef bint jumped
    cdef Vec off
    for ragdoll in range(count_of(starts)):
        jumped, first, end = False, index_at(starts, ragdoll, n), _end(starts, ragdoll, n)
        for i in range(first, end):
            off = along(minus(get(&new, 3, i), get(&old, 3, i)), get(&old, 4, i), -h)
            jumped = jumped or length(off) > JUMP * number(&sizes, i)
        for i in range(first, end):
            cell(&hastes, 0, 0, i)[0] = HASTE_TIME if jumped else number(&hastes, i) - h
            for row in range(6):
                put(&old, row, i, get(&new, row, i))


def regrip(parts, power):
    grip = parts.grip
    cdef Py_ssize_t n = count_of(grip), i
    cdef Block grips = numbers(grip, n), pins = whole(power, 0, 2, n)
    cdef list changed = []
    cdef double now
    for i in range(n):
        now = PINNED_GRIP if number(&pins, i) > WEAK else GRIP
        if now != number(&grips, i):
            cell(&grips, 0, 0, i)[0] = now
            changed.append(i)
    return changed


def move_pivots(settings, parts, own, parents):
    liveliness = plain.liveliness(parts)
    size, target, pivot, pivot_set = settings.size, parts.target, parts.pivot, parts.pivot_set
    cdef Py_ssize_t n = count_of(size), joint, i
    cdef Block sizes = numbers(size, n), lively = numbers(liveliness, n)
    cdef Block targets = whole(target, 6, 3, n)
    cdef Block pivots = whole(pivot, 0, 3, n), told = whole(pivot_set, 0, 3, n)
    cdef list moved = []
    cdef Pose parent
    cdef Vec acted, now
    for joint in range(count_of(own)):
        i, parent = index_at(own, joint, n), get_pose(&targets, index_at(parents, joint, n))
        acted, now = to_local(minus(get(&targets, 3, i), parent.origin), parent), get(&pivots, 0, i)
        now = along(now, minus(acted, now), number(&lively, i))
        put(&pivots, 0, i, now)
        if length(minus(now, get(&told, 0, i))) > PIVOT_SLACK * number(&sizes, i):
            put(&told, 0, i, now)
            moved.append(joint)
    return moved


def lags(size, parts, power, target, weights, starts, double h):
    before = parts.before
    cdef Py_ssize_t n = count_of(size), count = count_of(starts), ragdoll, i
    each, summary = empty(0, 1, n), empty(0, 3, count)
    cdef Block sizes = numbers(size, n), shares = numbers(weights, n), pins = whole(power, 0, 2, n)
    cdef Block targets = whole(target, 6, 3, n), poses = whole(before, 4, 3, n)
    cdef Block gaps = whole(each, 0, 1, n), out = whole(summary, 0, 3, count)
    cdef Vec gap, sums
    cdef double squared
    for ragdoll in range(count):
        sums.x = sums.y = sums.z = 0
        for i in range(index_at(starts, ragdoll, n), _end(starts, ragdoll, n)):
            gap = minus(along(get(&targets, 3, i), get(&targets, 4, i), -h), get(&poses, 3, i))
            squared = dot(gap, gap) / (number(&sizes, i) * number(&sizes, i))
            cell(&gaps, 0, 0, i)[0] = sqrt(squared + TINY) * (number(&pins, i) > WEAK)
            sums.x += squared * number(&shares, i)
            sums.y += number(&pins, i) * number(&shares, i)
            sums.z = maximum(sums.z, number(&gaps, i))
        put(&out, 0, ragdoll, sums)
    return each[0], summary
