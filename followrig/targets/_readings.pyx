"""The compiled twin of `readings.py`."""

cimport numpy as cnp
from libc.math cimport isfinite

from followrig.base._algebra cimport Pose, Vec, along, compose, dot, length, maximum, minimum
from followrig.base._algebra cimport minus, nonzero, plus, times, turn_axes, turn_between, vec, zero
from followrig.base._arrays cimport Block, cell, count_of, empty, get, get_pose, number, numbers
from followrig.base._arrays cimport put, put_pose, whole

from followrig.base import teleports
from followrig.targets import readings as plain

cnp.import_array()

cdef double JUMP_SPEED = plain.JUMP_SPEED, JUMP_SURGE = plain.JUMP_SURGE, NUDGE = plain.NUDGE
cdef double LEAST_SURGE = plain.LEAST_SURGE
cdef double SPEED_GAIN = teleports.SPEED_GAIN, ROUNDING = teleports.ROUNDING
cdef double[2] SURGE = plain.SURGE.ravel().tolist()
cdef double[2] JOINT_SURGE = plain.JOINT_SURGE.ravel().tolist()
cdef double[2] JOINT_LEAP = plain.JOINT_LEAP.ravel().tolist()


cdef inline bint _differs(Block* a, Block* b, Py_ssize_t i) noexcept:
    cdef Py_ssize_t row
    for row in range(4):
        if nonzero(minus(get(a, row, i), get(b, row, i))):
            return True
    return False


def compare(raw, last):
    cdef Py_ssize_t n = count_of(raw), i, row
    cdef Block new = whole(raw, 4, 3, n), old = whole(last, 4, 3, n)
    cdef bint differs = False
    cdef double size = 0
    for i in range(n):
        differs = differs or _differs(&new, &old, i)
        for row in range(4):
            size += dot(get(&new, row, i), get(&new, row, i))
    return differs, <bint>isfinite(size)


def take(readings, raw, pose):
    arrays = readings.raw, readings.pose
    cdef Py_ssize_t n = count_of(raw), i
    move = empty(2, 3, n)
    cdef Block old = whole(arrays[0], 4, 3, n), starts = whole(arrays[1], 4, 3, n)
    cdef Block new = whole(raw, 4, 3, n), ends = whole(pose, 4, 3, n), out = whole(move, 2, 3, n)
    cdef Pose start, end
    for i in range(n):
        if _differs(&new, &old, i):
            start, end = get_pose(&starts, i), get_pose(&ends, i)
            put(&out, 0, i, minus(end.origin, start.origin))
            put(&out, 1, i, turn_between(start, end))
        else:
            put(&out, 0, i, zero())
            put(&out, 1, i, zero())
    readings.raw, readings.pose = raw, pose
    return move


def add_clocked(readings, move):
    clocked = readings.clocked
    cdef Py_ssize_t n = count_of(move), i
    cdef Block sums = whole(clocked, 2, 3, n), moves = whole(move, 2, 3, n)
    cdef Pose unturned = turn_axes(zero())
    cdef Vec first, then
    for i in range(n):
        put(&sums, 0, i, plus(get(&sums, 0, i), get(&moves, 0, i)))
        first, then = get(&sums, 1, i), get(&moves, 1, i)
        if nonzero(first) and nonzero(then):
            put(&sums, 1, i, turn_between(unturned, compose(turn_axes(first), turn_axes(then))))
        else:
            put(&sums, 1, i, plus(first, then))


def add_frame(readings, move, double dt, list bindings):
    arrays = readings.velocity, readings.speed, readings.travel, readings.sudden
    cdef Py_ssize_t n = count_of(move), i, side
    cdef Block velocity = whole(arrays[0], 2, 3, n), speed = whole(arrays[1], 2, 1, n)
    cdef Block travel = whole(arrays[2], 2, 3, n), sudden = numbers(arrays[3], n)
    cdef Block moves = whole(move, 2, 3, n)
    for i in range(n):
        _judge(&moves, dt, &velocity, &speed, number(&sudden, i), bindings, i)
        for side in range(2):
            put(&travel, side, i, along(get(&travel, side, i), get(&velocity, side, i), dt))


def step(readings, double left, double h, list bindings):
    arrays = readings.pose, readings.velocity, readings.speed, readings.travel, readings.sudden
    by_clock = readings.clocked, readings.clock_velocity, readings.clock_speed
    cdef Py_ssize_t n = count_of(arrays[0]), i, side
    motion = empty(6, 3, n)
    cdef Block poses = whole(arrays[0], 4, 3, n), velocity = whole(arrays[1], 2, 3, n)
    cdef Block speed = whole(arrays[2], 2, 1, n), travel = whole(arrays[3], 2, 3, n)
    cdef Block sudden = numbers(arrays[4], n), out = whole(motion, 6, 3, n)
    cdef Block clocked = whole(by_clock[0], 2, 3, n), clock_velocity = whole(by_clock[1], 2, 3, n)
    cdef Block clock_speed = whole(by_clock[2], 2, 1, n)
    cdef bint still = True, ticks
    cdef Vec own, ahead
    cdef Pose pose
    for i in range(n):
        ticks = False
        for side in range(2):
            ticks |= nonzero(get(&clocked, side, i)) or cell(&clock_speed, side, 0, i)[0] != 0
        if ticks:
            _judge(&clocked, h, &clock_velocity, &clock_speed, number(&sudden, i), bindings, i)
        pose = get_pose(&poses, i)
        for side in range(2):
            own, ahead = get(&travel, side, i), times(get(&velocity, side, i), left)
            if ticks:
                own = along(own, get(&clock_velocity, side, i), h)
                put(&clocked, side, i, zero())
            still &= not (ticks or nonzero(own) or cell(&speed, side, 0, i)[0] != 0)
            put(&out, 4 + side, i, times(minus(own, ahead), 1 / h))
            put(&travel, side, i, ahead)
        if left > 1e-9:
            own = minus(pose.origin, get(&travel, 0, i))
            if nonzero(ahead):
                pose = compose(pose, turn_axes(times(ahead, -1)))
            pose.origin = own
        put_pose(&out, i, pose)
    return motion, still


cdef inline bint _teleported(double speed, double last, double margin) noexcept:
    return speed > SPEED_GAIN * last + ROUNDING * margin or speed > JUMP_SPEED


cdef int _judge(
    Block* move, double dt, Block* last, Block* speeds, double sudden, list bindings, Py_ssize_t i
) except -1:
    cdef bint jumped = False
    cdef Py_ssize_t side
    cdef Vec velocity
    cdef double speed, before, surge
    for side in range(2):
        velocity, before = times(get(move, side, i), 1 / dt), cell(speeds, side, 0, i)[0]
        cell(speeds, side, 0, i)[0] = speed = length(velocity)
        if _teleported(speed, before, SURGE[side] * LEAST_SURGE):
            surge = minimum(JOINT_LEAP[side] / dt, JOINT_SURGE[side]) * sudden
            surge = maximum(SURGE[side] * <double>bindings[i].surge, surge)
            down = None if side else bindings[i].down
            if down is not None and abs(dot(velocity, vec(down[0], down[1], down[2]))) > NUDGE:
                surge *= NUDGE / JUMP_SURGE
            jumped |= _teleported(speed, before, surge)
    if not jumped:
        for side in range(2):
            put(last, side, i, times(get(move, side, i), 1 / dt))
    return 0
