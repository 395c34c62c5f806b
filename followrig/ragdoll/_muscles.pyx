"""The compiled twin of `muscles.py`."""

cimport numpy as cnp
from libc.math cimport sqrt

from followrig.base._algebra cimport TINY, Pose, Vec, along, cross, dot, length, maximum, minimum
from followrig.base._algebra cimport minus
from followrig.base._algebra cimport plus, times, to_local, to_world, turn_between, vec
from followrig.base._arrays cimport Block, cell, count_of, empty, get, get_pose, index_at, number
from followrig.base._arrays cimport numbers, put, put_pose, whole

from followrig.ragdoll import muscles as plain

cnp.import_array()

cdef double WEIGHT = plain.WEIGHT, CLOSING_RATE = plain.CLOSING_RATE, FAR_RATE = plain.FAR_RATE
cdef double CATCH_UP_SPEED = plain.CATCH_UP_SPEED, CATCH_UP_SPIN = plain.CATCH_UP_SPIN
cdef double HASTE = plain.HASTE, HASTE_SIZES = plain.HASTE_SIZES, HASTE_RATE = plain.HASTE_RATE
cdef double PIN_WEIGHTS = plain.PIN_WEIGHTS, PIN_SIZES = plain.PIN_SIZES, PIN_SPIN = plain.PIN_SPIN
cdef double RISE_TIME = plain.RISE_TIME, FLINCH_TIME = plain.FLINCH_TIME


def recover(parts, double h):
    arrays = parts.strength, parts.level, parts.weakness, parts.healing, parts.flinch
    cdef Py_ssize_t n = count_of(arrays[2]), i, row
    cdef Block strength = whole(arrays[0], 0, 2, n), level = whole(arrays[1], 0, 2, n)
    cdef Block weakness = numbers(arrays[2], n), healing = numbers(arrays[3], n)
    cdef Block flinch = numbers(arrays[4], n)
    for i in range(n):
        for row in range(2):
            cell(&level, 0, row, i)[0] = minimum(
                cell(&strength, 0, row, i)[0], cell(&level, 0, row, i)[0] + h / RISE_TIME
            )
        cell(&weakness, 0, 0, i)[0] = maximum(number(&weakness, i) - number(&healing, i) * h, 0)
        cell(&flinch, 0, 0, i)[0] = maximum(number(&flinch, i) - h / FLINCH_TIME, 0)


def powers(parts, alive):
    arrays = parts.level, parts.weakness, parts.flinch
    cdef Py_ssize_t n = count_of(alive), i, row
    power, unflinching = empty(0, 2, n), empty(0, 2, n)
    cdef Block level = whole(arrays[0], 0, 2, n), weakness = numbers(arrays[1], n)
    cdef Block flinch = numbers(arrays[2], n), living = numbers(alive, n)
    cdef Block full = whole(power, 0, 2, n), less = whole(unflinching, 0, 2, n)
    cdef double own
    for i in range(n):
        for row in range(2):
            own = cell(&level, 0, row, i)[0] * maximum(1 - number(&weakness, i), 0)
            own *= number(&living, i)
            cell(&full, 0, row, i)[0] = own
            cell(&less, 0, row, i)[0] = own * (1 - number(&flinch, i))
    return power, unflinching[0], unflinching[1]


def liveliness(parts):
    arrays = parts.level, parts.weakness
    cdef Py_ssize_t n = count_of(arrays[1]), i
    result = empty(0, 1, n)
    cdef Block level = whole(arrays[0], 0, 2, n), weakness = numbers(arrays[1], n)
    cdef Block out = whole(result, 0, 1, n)
    cdef double own
    for i in range(n):
        own = maximum(cell(&level, 0, 0, i)[0], cell(&level, 0, 1, i)[0])
        own = minimum(own * maximum(1 - number(&weakness, i), 0) * 1.5, 1)
        cell(&out, 0, 0, i)[0] = own * own * own
    return result[0]


def mean_pin(strength, weakness, weights):
    cdef Py_ssize_t n = count_of(weights), i
    cdef Block pins = whole(strength, 0, 2, n), harm = numbers(weakness, n)
    cdef Block shares = numbers(weights, n)
    cdef double total = 0
    for i in range(n):
        total += number(&pins, i) * maximum(1 - number(&harm, i), 0) * number(&shares, i)
    return total


def body_targets(joints, centre, double h):
    cdef Py_ssize_t n = count_of(joints), i
    target = empty(6, 3, n)
    cdef Block given = whole(joints, 6, 3, n), centres = whole(centre, 0, 3, n)
    cdef Block out = whole(target, 6, 3, n)
    cdef Pose pose
    cdef Vec arm, spin, swing
    for i in range(n):
        pose, spin = get_pose(&given, i), get(&given, 5, i)
        arm = to_world(get(&centres, 0, i), pose)
        pose.origin, swing = plus(pose.origin, arm), cross(spin, arm)
        put_pose(&out, i, pose)
        put(&out, 4, i, plus(get(&given, 4, i), along(swing, cross(spin, swing), -h / 2)))
        put(&out, 5, i, spin)
    return target


cdef inline double _pace(Block* haste, Block* down, Py_ssize_t i) noexcept:
    return HASTE if number(haste, i) > 0 and number(down, i) == 0 else 1


cdef inline double _rate(double strength, double pace, double h) noexcept:
    return minimum(CLOSING_RATE * strength * minimum(pace, HASTE_RATE), 0.5 / h)


def pinned(settings, parts, pin, velocity, target, gravity, surge, double h):
    arrays = settings.size, parts.haste, parts.down, parts.before
    cdef Py_ssize_t n = count_of(pin), i, side
    result = empty(2, 3, n)
    cdef Block sizes = numbers(arrays[0], n), haste = numbers(arrays[1], n), pins = numbers(pin, n)
    cdef Block down = numbers(arrays[2], n), poses = whole(arrays[3], 4, 3, n)
    cdef Block speeds = whole(velocity, 2, 3, n), targets = whole(target, 6, 3, n)
    cdef Block surges = whole(surge, 2, 1, n), out = whole(result, 2, 3, n)
    cdef Block pulls = whole(gravity, 0, 3, 1)
    cdef Vec fall = get(&pulls, 0, 0), gap, change
    cdef double size, pace, strength, strongest, distance, top
    cdef Pose body, goal
    for i in range(n):
        size, pace, strength = number(&sizes, i), _pace(&haste, &down, i), number(&pins, i)
        body, goal = get_pose(&poses, i), get_pose(&targets, i)
        for side in range(2):
            gap = turn_between(body, goal) if side else minus(goal.origin, body.origin)
            gap = along(gap, get(&targets, 4 + side, i), -h)
            distance = length(gap) + TINY
            if side:
                strongest, top = PIN_SPIN, CATCH_UP_SPIN * pace
            else:
                strongest = PIN_WEIGHTS * maximum(WEIGHT, length(fall)) + PIN_SIZES * size
                strongest += HASTE_SIZES * size * (pace > 1)
                top = CATCH_UP_SPEED * pace * size + FAR_RATE * distance
            strongest = (strongest + cell(&surges, side, 0, i)[0]) * strength * strength * strength
            top = minimum(sqrt(strongest * distance), top)
            change = minus(get(&targets, 4 + side, i), get(&speeds, side, i))
            change = along(change, gap, minimum(_rate(strength, pace, h), top / distance))
            change = change if side else along(change, fall, -h)
            top = minimum(strongest * h / (length(change) + TINY), 1)
            put(&out, side, i, along(get(&speeds, side, i), change, top))
    return result


cdef inline Pose _within(Pose child, Pose parent) noexcept:
    child.x, child.y = to_local(child.x, parent), to_local(child.y, parent)
    child.z = to_local(child.z, parent)
    return child


def motors(settings, parts, muscle, own, parents, double h):
    arrays = parts.haste, parts.down, parts.before, parts.target
    fixed = settings.own_x, settings.parent_z, settings.torque, settings.friction
    cdef Py_ssize_t n = count_of(muscle), count = count_of(own), joint, i, above
    speeds, impulses = empty(0, 3, count), empty(0, 1, count)
    cdef Block haste = numbers(arrays[0], n), down = numbers(arrays[1], n)
    cdef Block poses = whole(arrays[2], 4, 3, n), targets = whole(arrays[3], 6, 3, n)
    cdef Block own_x = whole(fixed[0], 0, 3, n), parent_z = whole(fixed[1], 0, 3, n)
    cdef Block torque = numbers(fixed[2], n), friction = numbers(fixed[3], n)
    cdef Block muscles = numbers(muscle, n)
    cdef Block out = whole(speeds, 0, 3, count), bounds = whole(impulses, 0, 1, count)
    cdef Pose now, goal, parent_goal
    cdef Vec spin, gap, x, y, z
    cdef double pace, strength, active
    for joint in range(count):
        i, above = index_at(own, joint, n), index_at(parents, joint, n)
        parent_goal = get_pose(&targets, above)
        now = _within(get_pose(&poses, i), get_pose(&poses, above))
        goal = _within(get_pose(&targets, i), parent_goal)
        spin = to_local(minus(get(&targets, 5, i), get(&targets, 5, above)), parent_goal)
        gap = along(turn_between(now, goal), spin, -h)
        pace, strength = _pace(&haste, &down, i), number(&muscles, i)
        spin = along(
            spin,
            gap,
            minimum(_rate(strength, pace, h), CATCH_UP_SPIN * pace / (length(gap) + TINY))
        )
        x, z = to_world(get(&own_x, 0, i), now), get(&parent_z, 0, i)
        y, active = cross(z, x), number(&torque, i) * strength * strength * strength
        spin = times(spin, minimum(active / number(&friction, i), 1) / (length(y) + TINY))
        put(&out, 0, joint, vec(dot(cross(y, z), spin), dot(y, spin), dot(cross(x, y), spin)))
        cell(&bounds, 0, 0, joint)[0] = maximum(active, number(&friction, i)) * h
    return speeds, impulses[0]
