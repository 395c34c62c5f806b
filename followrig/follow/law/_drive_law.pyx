"""The compiled twin of `drive_law.py`, which gives the reasons. It takes followers one by one."""

cimport numpy as cnp
from libc.math cimport sqrt

from followrig.base._algebra cimport (
    TINY, Pose, Vec, along, clip, cross, dot, each, minimum, length, minus, maximum, nonzero, plus,
    times, to_local, to_world, turn_axes, turn_between, vec, zero,
)
from followrig.base._arrays cimport Block, cell, count_of, empty, get, get_from, get_pose, put
from followrig.base._arrays cimport look_ahead, put_from, whole

from followrig.follow.law import drive_law as plain
from followrig.follow.law import drive_table as table

cnp.import_array()

cdef double UNLIMITED = table.UNLIMITED, BRAKING_SHARE = table.BRAKING_SHARE, SLACK = table.SLACK
cdef double NO_HEADING = plain.NO_HEADING, OVERASK = plain.OVERASK
cdef double OVERLOADED_SHARE = plain.OVERLOADED_SHARE, RIDER_SHARE = plain.RIDER_SHARE
cdef double STEADY_TURN = plain.STEADY_TURN

cdef struct Starts:
    int position_gain, velocity_gain, closing_rate, braking, crossing
    int catch_up_speed, catch_up_change, max_speed
    int max_change, max_impulse, feed, load_share, dead_zone, classic_step, gravity_share, kept
    int gain, driven, free, fall, inertia, offset, expected, last, fed, pushed

cdef Starts AT = table.STARTS
cdef Py_ssize_t HEIGHT = table.HEIGHT, LOAD_MASS = table.LOAD_MASS
cdef Py_ssize_t LOAD_WEIGHT = table.LOAD_WEIGHT, LOAD_RIDES = table.LOAD_RIDES

cdef struct Half:
    # The linear or the angular half of one follower: what is read, and then what is worked out.
    bint turns
    double position_gain, velocity_gain, closing_rate, braking, crossing
    double catch_up_speed, catch_up_change, max_speed
    double max_change, max_impulse, feed, load_share, dead_zone, gravity_share, kept
    double carried, ridden
    Vec gain, driven, fall, inertia, velocity, last_fed, weight
    Vec error, fed, relative, drift, cancelled, change, chase
    double speed_scale, change_scale, force_scale


def solve(rows, uses, pose, velocity, target, forces, loads, double h):
    columns = rows.table
    cdef Py_ssize_t n = count_of(columns), i
    cdef Block t = whole(columns, 0, HEIGHT, n), poses = whole(pose, 4, 3, n)
    cdef Block velocities = whole(velocity, 2, 3, n), targets = whole(target, 6, 3, n)
    cdef Block pushes, carried
    if forces is not None:
        pushes = whole(forces, 2, 3, n)
    if loads is not None:
        carried = whole(loads, 0, table.LOAD_HEIGHT, n)
    to_set, solved, shares = empty(2, 3, n), empty(12, 3, n), empty(3, 2, n)
    cdef Block set_ = whole(to_set, 2, 3, n), out = whole(solved, 12, 3, n)
    cdef Block scales = whole(shares, 3, 2, n)
    cdef Half halves[2]
    cdef Half* s
    cdef Pose body
    cdef Vec offset, force
    cdef int side
    for i in range(n):
        look_ahead(&t, i)
        look_ahead(&out, i)
        look_ahead(&targets, i)
        body, offset = get_pose(&poses, i), get_from(&t, 0, AT.offset, i)
        for side in range(2):
            s = &halves[side]
            _read(s, &t, side, i)
            s.velocity, s.fed = get(&velocities, side, i), times(get(&targets, 4 + side, i), s.feed)
            s.carried, s.ridden, s.weight = 0, 0, zero()
            if loads is not None:
                s.carried = cell(&carried, 0, LOAD_MASS + side, i)[0]
                s.ridden = cell(&carried, 0, LOAD_RIDES, i)[0]
                s.weight = get_from(&carried, 0, LOAD_WEIGHT + 3 * side, i)
        _aim(&halves[0], &halves[1], &body, get_pose(&targets, i), offset, h)
        for side in range(2):
            s = &halves[side]
            force = zero() if forces is None else get(&pushes, side, i)
            _drift(s, &body, force, get_from(&t, 0, AT.pushed + 3 * side, i), h)
            put_from(&t, 0, AT.pushed + 3 * side, i, force)
            _follow(s, &body, h)
        s = &halves[0]
        if cell(&t, 0, AT.classic_step, i)[0] >= 0:
            force = minus(minus(get(&targets, 3, i), body.origin), to_world(offset, body))
            s.change = _classic_change(s, force, cell(&t, 0, AT.classic_step, i)[0])
        for side in range(2):
            s = &halves[side]
            s.change = each(s.change, s.gain)
            put(&out, 4 + side, i, minus(s.fed, s.last_fed))
        if nonzero(offset) and cell(&t, 0, AT.classic_step, i)[0] < 0:
            _swing(&halves[0], &halves[1], &body, offset, get_from(&t, 0, AT.free + 3, i))
        for side in range(2):
            s = &halves[side]
            put(&out, side, i, s.change)
            put(&out, 2 + side, i, s.chase)
            put(&out, 6 + side, i, s.error)
            put(&out, 8 + side, i, minus(s.velocity, get_from(&t, 0, AT.expected + 3 * side, i)))
            put(&out, 10 + side, i, minus(s.velocity, get_from(&t, 0, AT.last + 3 * side, i)))
            put(&set_, side, i, along(s.velocity, s.change, 1 / s.kept))
            cell(&scales, 0, side, i)[0] = s.speed_scale
            cell(&scales, 1, side, i)[0] = s.change_scale
            cell(&scales, 2, side, i)[0] = s.force_scale
            put_from(&t, 0, AT.fed + 3 * side, i, s.fed)
            put_from(&t, 0, AT.last + 3 * side, i, s.velocity)
            put_from(&t, 0, AT.expected + 3 * side, i, plus(plus(s.velocity, s.change), s.drift))
    return plain.Solution(to_set, solved, shares)


cdef inline void _read(Half* s, Block* t, int side, Py_ssize_t i) noexcept:
    s.turns = side
    s.position_gain = cell(t, 0, AT.position_gain + side, i)[0]
    s.velocity_gain = cell(t, 0, AT.velocity_gain + side, i)[0]
    s.closing_rate = cell(t, 0, AT.closing_rate + side, i)[0]
    s.braking = cell(t, 0, AT.braking + side, i)[0]
    s.crossing = cell(t, 0, AT.crossing + side, i)[0]
    s.catch_up_speed = cell(t, 0, AT.catch_up_speed + side, i)[0]
    s.catch_up_change = cell(t, 0, AT.catch_up_change + side, i)[0]
    s.max_speed = cell(t, 0, AT.max_speed + side, i)[0]
    s.max_change = cell(t, 0, AT.max_change + side, i)[0]
    s.max_impulse = cell(t, 0, AT.max_impulse + side, i)[0]
    s.feed, s.kept = cell(t, 0, AT.feed + side, i)[0], cell(t, 0, AT.kept + side, i)[0]
    s.load_share = cell(t, 0, AT.load_share + side, i)[0]
    s.dead_zone = cell(t, 0, AT.dead_zone + side, i)[0]
    s.gravity_share = cell(t, 0, AT.gravity_share + side, i)[0]
    s.gain = get_from(t, 0, AT.gain + 3 * side, i)
    s.driven = get_from(t, 0, AT.driven + 3 * side, i)
    s.fall = get_from(t, 0, AT.fall + 3 * side, i)
    s.inertia = get_from(t, 0, AT.inertia + 3 * side, i)
    s.last_fed = get_from(t, 0, AT.fed + 3 * side, i)


cdef inline double _share(Vec v, double limit) noexcept:
    return 1 if dot(v, v) <= limit * limit else limit / length(v)


cdef inline void _aim(Half* move, Half* turn, Pose* body, Pose goal, Vec offset, double h) noexcept:
    cdef Vec gap = minus(goal.origin, body.origin), spin, arm, swung
    cdef Vec twist = each(turn_between(body[0], goal), turn.driven)
    turn.fed = each(turn.fed, turn.driven)
    if nonzero(offset):
        spin = _relative(turn, along(twist, turn.fed, -h), each(turn.velocity, turn.driven))
        spin = plus(turn.velocity, each(minus(plus(turn.fed, spin), turn.velocity), turn.gain))
        arm = to_world(offset, body[0])
        swung = to_world(arm, turn_axes(times(spin, h)))
        gap, move.fed = minus(gap, swung), along(move.fed, minus(swung, arm), -1 / h)
    _close(move, gap, h)
    _close(turn, twist, h)


cdef inline void _close(Half* s, Vec gap, double h) noexcept:
    gap, s.fed = each(gap, s.driven), each(s.fed, s.driven)
    cdef double excess
    cdef Vec heading
    if s.dead_zone > 0:
        excess = maximum(length(gap) - s.dead_zone, 0)
        heading = times(gap, 1 / (length(gap) + TINY))
        s.fed = times(heading, clip(dot(s.fed, heading), 0, excess / h))
        gap = times(heading, excess)
    s.error = along(gap, s.fed, -h)
    s.relative = _relative(s, s.error, each(s.velocity, s.driven))


cdef inline Vec _relative(Half* s, Vec error, Vec velocity) noexcept:
    cdef Vec relative = minus(velocity, s.last_fed), kick = minus(s.fed, s.last_fed)
    cdef double distance = length(error) + TINY, size = length(kick) + TINY
    cdef double top_speed = minimum(sqrt(s.braking * distance), s.catch_up_speed)
    cdef Vec ideal = times(error, minimum(s.closing_rate, top_speed / distance))
    cdef double useless = (dot(minus(relative, ideal), kick) / size - SLACK) / size
    return along(relative, kick, -clip(useless, 0, 1))


cdef inline Vec _inverse(Vec inertia) noexcept:
    return vec(
        (inertia.x > TINY) / inertia.x,
        (inertia.y > TINY) / inertia.y,
        (inertia.z > TINY) / inertia.z,
    )


cdef inline Vec _by_axes(Half* s, Pose* body, Vec v, Vec factors) noexcept:
    """Times the inertia, or its inverse."""
    return to_world(each(to_local(v, body[0]), factors), body[0]) if s.turns else each(v, factors)


cdef inline void _drift(Half* s, Pose* body, Vec force, Vec last_force, double h) noexcept:
    cdef Vec own = times(s.velocity, s.kept - 1), spin, pushed
    cdef double trust, steady
    if s.turns and not s.inertia.x == s.inertia.y == s.inertia.z:
        spin = to_local(s.velocity, body[0])
        trust = clip(2 - length(spin) * (h / STEADY_TURN), 0, 1)
        spin = each(cross(each(s.inertia, spin), spin), _inverse(s.inertia))
        own = along(own, to_world(spin, body[0]), trust * h)
    s.drift, s.cancelled = plus(s.fall, own), along(own, s.fall, s.gravity_share)
    if nonzero(force):
        steady = clip(dot(force, last_force) / (dot(force, force) + TINY), 0, 1)
        pushed = _by_axes(s, body, times(force, h), _inverse(s.inertia))
        s.drift = plus(s.drift, pushed)
        s.cancelled = along(s.cancelled, pushed, steady * s.load_share)


cdef inline Vec _impulse(Half* s, Pose* body, Vec change) noexcept:
    return times(_by_axes(s, body, change, s.inertia), 1 / s.kept)


cdef double _room(Half* s, Pose* body, Vec spent, Vec change) noexcept:
    cdef Vec impulse = _impulse(s, body, change)
    cdef double square = dot(impulse, impulse) + TINY, toward = dot(spent, impulse)
    cdef double left = maximum(s.max_impulse * s.max_impulse - dot(spent, spent), 0)
    return (sqrt(toward * toward + square * left) - toward) / square


cdef inline void _follow(Half* s, Pose* body, double h) noexcept:
    """The chase, within any limit of force."""
    cdef double distance = length(s.error), thrust = minimum(s.catch_up_change, s.max_change)
    cdef Vec heading = times(s.error, 1 / maximum(distance, NO_HEADING))
    if s.max_impulse >= UNLIMITED:
        s.chase, s.force_scale = _chase(s, heading, distance, thrust, s.braking, h), 1
        s.change = minus(s.chase, s.cancelled)
        return
    cdef Vec hold = times(each(s.cancelled, s.driven), -1)
    cdef Vec spent = along(_impulse(s, body, hold), each(s.weight, s.driven), -s.load_share)
    cdef double held = _share(spent, s.max_impulse)
    held = OVERLOADED_SHARE * held if held < 1 else 1
    spent = times(spent, held)
    cdef double own = dot(_impulse(s, body, heading), heading) + TINY
    cdef double stopping = _room(s, body, spent, times(heading, -1))
    stopping *= maximum(maximum(s.gain.x, s.gain.y), s.gain.z)
    stopping *= own / (own + s.carried * dot(heading, heading))
    thrust = minimum(thrust, _room(s, body, spent, heading))
    stopping = minimum(s.braking, stopping * (2 * BRAKING_SHARE / h))
    s.chase = _chase(s, heading, distance, thrust, stopping, h)
    cdef double scale = minimum(_room(s, body, spent, s.chase), 1)
    s.chase, s.force_scale = times(s.chase, scale), scale * held
    s.change = along(s.chase, hold, held)


cdef inline Vec _chase(
    Half* s, Vec heading, double distance, double thrust, double braking, double h
) noexcept:
    cdef double weight = 0, rise
    cdef Vec down = zero()
    if s.ridden:
        weight = length(s.fall) + TINY
        down = times(s.fall, s.ridden / weight)
        rise = maximum(-dot(heading, down), 0) * h + TINY
        braking = minimum(braking, (2 * BRAKING_SHARE * weight + sqrt(TINY)) / rise)
    cdef double crossing = s.crossing * (braking / s.braking) ** 2 if s.crossing else 0
    cdef double stoppable = sqrt(braking * distance + crossing + SLACK * SLACK)
    cdef double top_speed = minimum(stoppable, s.catch_up_speed)
    cdef Vec spring = along(times(s.error, s.position_gain), s.relative, -s.velocity_gain)
    cdef double limit = minimum(top_speed - dot(s.relative, heading), OVERASK * thrust)
    spring = along(spring, heading, -maximum(dot(spring, heading) - limit, 0))
    spring = times(spring, _share(spring, s.catch_up_change))
    spring = along(spring, down, -maximum(dot(spring, down) - RIDER_SHARE * weight, 0))
    cdef Vec wanted = plus(plus(s.fed, s.relative), spring)
    s.speed_scale = _share(wanted, s.max_speed)
    cdef Vec change = minus(times(wanted, s.speed_scale), each(s.velocity, s.driven))
    s.change_scale = _share(change, s.max_change)
    return times(change, s.change_scale)


cdef Vec _classic_change(Half* s, Vec gap, double step) noexcept:
    step = maximum(step, TINY)
    cdef Vec cancel = times(s.velocity, _share(s.velocity, step) * (dot(s.velocity, gap) < 0))
    cdef Vec close = times(gap, _share(gap, step) * (length(gap) >= s.dead_zone))
    return times(minus(close, cancel), s.kept)


cdef Vec _solved(Vec* columns, Vec mask, Vec v) noexcept:
    """x of M x = v, by Cramer's rule. On the axes that `mask` leaves out, M is the identity."""
    cdef Vec a = each(columns[0], mask) if mask.x else vec(1, 0, 0)
    cdef Vec b = each(columns[1], mask) if mask.y else vec(0, 1, 0)
    cdef Vec c = each(columns[2], mask) if mask.z else vec(0, 0, 1)
    cdef Vec parts = vec(dot(v, cross(b, c)), dot(v, cross(c, a)), dot(v, cross(a, b)))
    return times(parts, 1 / dot(a, cross(b, c)))


cdef void _swing(Half* move, Half* turn, Pose* body, Vec offset, Vec free) noexcept:
    if not nonzero(free):
        return
    cdef Vec arm = to_world(offset, body[0]), unit, spin
    cdef Vec inertia[3]
    cdef Vec response[3]
    cdef int axis
    for axis in range(3):
        inertia[axis] = _by_axes(turn, body, vec(axis == 0, axis == 1, axis == 2), turn.inertia)
    for axis in range(3):
        unit = vec(axis == 0, axis == 1, axis == 2)
        spin = _solved(inertia, free, each(cross(arm, unit), free))
        response[axis] = along(cross(spin, arm), unit, 1 / move.inertia.x)
    cdef Vec impulse = _solved(response, move.driven, move.change)
    cdef Vec direct = times(impulse, 1 / move.inertia.x)
    move.fed, move.change = minus(move.fed, minus(move.change, direct)), direct
    turn.change = plus(turn.change, _solved(inertia, free, each(cross(arm, impulse), free)))
