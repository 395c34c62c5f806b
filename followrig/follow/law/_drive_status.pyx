"""The compiled twin of `drive_status.py`."""

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from followrig.base._algebra cimport Vec, dot, length, maximum, minimum, minus
from followrig.base._arrays cimport Block, cell, count_of, get, get_from, whole

import numpy as np

from followrig.follow.law import drive_status as plain
from followrig.follow.law import drive_table as table

cnp.import_array()

cdef double BEHIND = table.BEHIND, CAUGHT_UP = plain.CAUGHT_UP, RESISTANCE = plain.RESISTANCE
cdef double STALLED_SHARE = plain.STALLED_SHARE, BLOCKED_TIME = plain.BLOCKED_TIME
cdef double CALM_ERROR = plain.CALM_ERROR, CALM_SPEED = plain.CALM_SPEED, NUDGE = plain.NUDGE

cdef struct Starts:
    int closing_rate, braking, catch_up_speed, max_speed, lost, reach, expected, last, fed, status

cdef Starts AT = table.STARTS
cdef Py_ssize_t HEIGHT = table.HEIGHT


def update(rows, out, double h):
    columns, solved = rows.table, out.solved
    cdef Py_ssize_t n = count_of(columns), i
    cdef Block t = whole(columns, 0, HEIGHT, n), found = whole(solved, 12, 3, n)
    cdef list blocked = [], lost = [], caught_up = []
    cdef double* status[5]
    cdef double distance, pace
    cdef bint far, near, held, too_far, was_blocked, is_blocked, is_lost
    cdef int side, row
    cdef Vec error, beyond
    for i in range(n):
        far, near, held, too_far = False, True, False, False
        for side in range(2):
            error = get(&found, 6 + side, i)
            distance = length(error)
            near = near and distance < CAUGHT_UP
            too_far = too_far or (side == 0 and distance > cell(&t, 0, AT.lost, i)[0])
            if not distance > BEHIND:
                continue
            far = True
            pace = minimum(
                cell(&t, 0, AT.closing_rate + side, i)[0] * distance,
                sqrt(cell(&t, 0, AT.braking + side, i)[0] * distance),
            )
            pace = minimum(pace, cell(&t, 0, AT.catch_up_speed + side, i)[0])
            pace = minimum(pace, cell(&t, 0, AT.max_speed + side, i)[0])
            beyond = minus(
                get_from(&t, 0, AT.last + 3 * side, i), get_from(&t, 0, AT.fed + 3 * side, i)
            )
            held = held or (
                dot(get(&found, 8 + side, i), error) < -RESISTANCE * h * distance
                and dot(beyond, error) < STALLED_SHARE * pace * distance
            )
        for row in range(5):
            status[row] = cell(&t, 0, AT.status + row, i)
        near, was_blocked = near and status[0][0] > 0, status[1][0] > 0
        status[0][0] = (status[0][0] > 0 or far) and not near
        status[3][0] = (status[3][0] + h) * (held != was_blocked)
        is_blocked = was_blocked != (status[3][0] >= BLOCKED_TIME) and not near
        status[3][0] *= is_blocked == was_blocked
        status[4][0] = (status[4][0] + h) * too_far
        is_lost = too_far and status[4][0] >= cell(&t, 0, AT.lost + 1, i)[0]
        if is_blocked and not was_blocked:
            blocked.append(("on_blocked", i))
        if is_lost and not status[2][0] > 0:
            lost.append(("on_lost", i))
        if near:
            caught_up.append(("on_caught_up", i))
        status[1][0], status[2][0] = is_blocked, is_lost
    return blocked + lost + caught_up


def disturbed(out):
    solved = out.solved
    cdef Py_ssize_t n = count_of(solved), i
    cdef Block found = whole(solved, 12, 3, n)
    return [i for i in range(n) if _disturbed(&found, 0, i) or _disturbed(&found, 1, i)]


cdef inline bint _disturbed(Block* found, int side, Py_ssize_t i) noexcept:
    return length(get(found, 8 + side, i)) > NUDGE and length(get(found, 6 + side, i)) > CALM_ERROR


def fast(rows):
    columns = rows.table
    cdef Py_ssize_t n = count_of(columns), i
    cdef Block t = whole(columns, 0, HEIGHT, n)
    return [
        i
        for i in range(n)
        if length(get_from(&t, 0, AT.expected, i)) * cell(&t, 0, AT.reach, i)[0]
        + length(get_from(&t, 0, AT.expected + 3, i)) * cell(&t, 0, AT.reach + 1, i)[0]
        > 1
    ]


def calm(out, velocity, target):
    solved = out.solved
    cdef Py_ssize_t n = count_of(solved), i, side
    cdef Block found = whole(solved, 12, 3, n), speeds = whole(velocity, 2, 3, n)
    cdef Block goals = whole(target, 6, 3, n)
    result = np.ones(n, np.bool_)
    cdef cnp.npy_bool* flags = <cnp.npy_bool*>cnp.PyArray_DATA(result)
    cdef double rounding
    for i in range(n):
        rounding = 1e-6 * _largest(get(&goals, 3, i))
        for side in range(2):
            flags[i] &= (
                length(get(&found, 6 + side, i)) < CALM_ERROR + rounding
                and _largest(get(&speeds, side, i)) < CALM_SPEED + 10 * rounding
                and _largest(get(&goals, 4 + side, i)) < 1e-6
            )
    return result


cdef inline double _largest(Vec v) noexcept:
    return maximum(maximum(fabs(v.x), fabs(v.y)), fabs(v.z))
