"""Followers with nothing in their way."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from direct.interval.IntervalGlobal import LerpFunc
from support.scenes import (
    G,
    H,
    box,
    box_mesh,
    figure_eight,
    keyed_file,
    marker,
    position,
    run,
    spin,
    turns,
    velocity,
)

from followrig import ClassicDrive, Drive, FloatingFollow, World, load_rig


def follow_clip(world, path, drive=None, body=None, **play):
    rig = load_rig(world, path)
    follower = FloatingFollow(world, body or box(world), rig.target("Target"), drive)
    rig.play(**play)
    return follower


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("axis", [(0, 0, 1), (1, 2, 3)])
@pytest.mark.parametrize("damping", [0, 0.5])
def test_figure_eight_from_the_first_step_and_over_the_seam(world, tmp_path, axis, damping):
    body = world.add_body(box_mesh((1, 0.4, 0.2), centre=(0.5, 0.1, 0)), mass=7)
    body.node().set_linear_damping(damping)
    body.node().set_angular_damping(damping)
    follower = follow_clip(world, figure_eight(tmp_path / "a.glb", axis=axis), body=body, loop=True)
    metres, degrees = rms(run(world, 9, lambda: (follower.error, follower.angle_error)))
    assert metres < 1e-4
    assert degrees < 0.1


def test_a_new_follower_takes_over_in_full_flight_with_no_error(world, tmp_path):
    follower = follow_clip(world, figure_eight(tmp_path / "a.glb"), loop=True)
    for _ in range(40):
        body, target = follower.body, follower.target
        follower.remove()
        follower = FloatingFollow(world, body, target)
        assert run(world, 0.06, partial(getattr, follower, "error")).max() < 1e-5


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 240])
def test_other_rates_and_sideways_gravity(tmp_path, rate):
    with World(rate=rate, gravity=(3, -9, 1)) as world:
        follower = follow_clip(world, figure_eight(tmp_path / "a.glb"), loop=True)
        assert rms(run(world, 5, lambda: follower.error)) < 1e-4


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("name", "limit"),
    [("max_speed", 3), ("max_acceleration", 4), ("max_force", 60), ("catch_up_speed", 2)],
)
@pytest.mark.parametrize("way", [(1, 0, 0), (0, 0, 1), (0, 0.6, -0.8)])
def test_a_ten_metre_jump_within_each_limit(world, name, limit, way):
    body, target = box(world, mass=5), marker(world)
    follower = FloatingFollow(world, body, target, Drive(**{name: limit}))
    run(world, 0.2)
    target.set_pos(*(10 * np.array(way)))
    seen = run(world, 9, lambda: (*position(body), *velocity(body), name in follower.saturated))
    change = np.diff(seen[:, 3:6], axis=0, prepend=0) / H
    used = {"max_acceleration": change, "max_force": 5 * (change + np.array([0, 0, G]))}
    peak = np.linalg.norm(used.get(name, seen[:, 3:6]), axis=1).max()
    assert 0.99 * limit < peak < limit * 1.0001
    assert (seen[:, :3] @ way).max() < 10.1
    assert follower.error < 1e-3
    assert seen[:, 6].any() == name.startswith("max_")


@pytest.mark.parametrize(
    ("name", "limit"),
    [("max_angular_speed", 1), ("max_angular_acceleration", 2), ("max_torque", 0.5)],
)
def test_a_turn_takes_the_short_arc_within_each_limit(world, name, limit):
    body, target = box(world, size=(1, 0.5, 0.2), mass=5), marker(world)
    follower = FloatingFollow(world, body, target, Drive(**{name: limit}))
    target.set_h(200)
    seen = run(world, 8, lambda: spin(body)[2])
    change = np.diff(seen, prepend=0) / H
    used = {"max_angular_acceleration": change, "max_torque": change * body.node().get_inertia()[2]}
    assert 0.99 * limit < np.abs(used.get(name, seen)).max() < limit * 1.0001
    assert np.degrees(np.cumsum(seen * H)).min() > -160 * 1.01
    assert seen.max() < 0.05
    assert follower.angle_error < 0.01


@pytest.mark.parametrize("hpr", [(180, 0, 0), (0, 180, 0), (90, 0, 180)])
def test_exactly_half_a_turn(world, hpr):
    target = marker(world)
    target.set_hpr(*hpr)
    follower = FloatingFollow(world, box(world), target)
    assert follower.angle_error == pytest.approx(180, abs=0.01)
    run(world, 2)
    assert follower.angle_error < 0.01


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("frequency", "ratio"), [(1, 1), (0.5, 0.3), (0.7, 2)])
def test_a_small_gap_closes_as_a_damped_spring(frequency, ratio):
    with World(rate=960, gravity=(0, 0, 0)) as world:
        body = box(world, (-0.1, 0, 0))
        FloatingFollow(world, body, marker(world), Drive(frequency=frequency, damping_ratio=ratio))
        t, x = run(world, 2, lambda: (world.time, body.get_x())).T
    a, b = 2 * math.pi * frequency * (-ratio + np.array([1, -1]) * np.sqrt(ratio**2 - 1 + 1e-9j))
    exact = -0.1 * ((b * np.exp(a * t) - a * np.exp(b * t)) / (b - a)).real
    assert np.abs(x - exact).max() < 1e-3


def test_without_feed_forward_it_trails_by_the_formula(world, tmp_path):
    path = keyed_file(tmp_path / "a.glb", [0, 10], [(0, 0, 0), (10, 0, 0)])
    follower = follow_clip(world, path, Drive(feed_forward=0))
    run(world, 3)
    assert follower.error == pytest.approx(2 / (2 * math.pi * 2.5), rel=0.01)


def test_without_gravity_compensation_it_sags_by_the_formula(world):
    follower = FloatingFollow(world, box(world), marker(world), Drive(gravity_compensation=0))
    run(world, 3)
    omega = 2 * math.pi * 2.5
    implicit = 1 + 2 * omega * H + (omega * H) ** 2
    assert follower.error == pytest.approx(G * implicit / omega**2, rel=0.01)


def test_a_slow_target_is_not_slept_through(world, tmp_path):
    follower = follow_clip(world, keyed_file(tmp_path / "a.glb", [0, 10], [(0, 0, 0), (0.2, 0, 0)]))
    target = marker(world, (0, 5, 0))
    other = FloatingFollow(world, box(world, (0, 5, 0)), target)
    world.before_step.connect(lambda _: target.set_x(0.02 * world.time))
    assert run(world, 10, lambda: (follower.error, other.error)).max() < 1e-3


@pytest.mark.parametrize("frames", [[1 / 20], [1 / 144], [0.004, 0.03, 0.011, 0.05, 0.002]])
def test_a_node_path_moved_once_a_frame_gives_steady_speeds(world, frames):
    body, target = box(world), marker(world)
    FloatingFollow(world, body, target)
    seen, clock = [], 0.0
    world.on_step.connect(lambda _: seen.append((velocity(body)[0], spin(body)[2])))
    for dt in itertools.islice(itertools.cycle(frames), 150):
        clock += dt
        target.set_pos_hpr(2 * clock, 0, 0, math.degrees(clock), 0, 0)
        world.advance(dt)
    assert np.array(seen) == pytest.approx(np.tile((2, 1), (len(seen), 1)), rel=0.01)
    assert body.get_x() == pytest.approx(2 * world.time, abs=1e-4)


@pytest.mark.parametrize("start", [0, 0.7, 13.1, 57.3])
@pytest.mark.parametrize(("speed", "followed"), [(2, True), (2.02, False)])
def test_a_start_at_just_the_jump_speed_is_a_move(world, start, speed, followed):
    target, body = marker(world), box(world)
    target.set_x(start)
    FloatingFollow(world, body, target).teleport()
    run(world, 0.1)
    target.set_x(start + speed * H)
    world.step()
    assert velocity(body)[0] == pytest.approx(speed * followed, abs=0.3)


def test_a_fast_node_path_is_not_taken_for_one_that_jumps(world):
    target = marker(world)
    follower = FloatingFollow(world, box(world), target)
    for step in range(1, 240):
        target.set_x(40 * step * H)
        world.step()
    assert follower.error < 1e-3


@pytest.mark.parametrize("interpolation", ["STEP", "LINEAR"])
def test_a_keyed_jump_is_not_taken_for_speed(world, tmp_path, interpolation):
    points = [(0, 0, 0), (0, 0, 0), (10, 0, 0), (10, 0, 0)]
    path = keyed_file(tmp_path / "a.glb", [0, 1, 25 / 24, 5], points, None, interpolation)
    follower = follow_clip(world, path)
    speeds = run(world, 4, lambda: velocity(follower.body)[0])
    assert np.abs(np.diff(speeds)).max() / H < follower.drive.catch_up_acceleration * 1.001
    assert follower.error < 1e-3


def test_the_same_states_bit_for_bit_at_any_frame_rate(tmp_path):
    path = figure_eight(tmp_path / "a.glb")

    def states(fps):
        with World() as world:
            bodies = [box(world, (2, 2, -0.1)), follow_clip(world, path, loop=True).body]
            bodies[0].node().set_gravity((0, 0, 0))
            seen = []
            world.on_step.connect(
                lambda _: seen.append([[*position(b), *b.get_quat(), *spin(b)] for b in bodies])
            )
            for _ in range(5 * fps):
                world.advance(1 / fps)
        return seen

    first = states(30)
    assert len(first) == 600
    assert first[-1][0][:2] != [2, 2]
    assert states(60) == first == states(144)


def test_weights_leave_axes_free(world):
    target = marker(world, (1, 2, 3))
    target.set_hpr(40, 0, 0)
    plane, heading, place = box(world, (0, 9, 0)), box(world, (9, 0, 0)), box(world, (-9, 0, 0))
    FloatingFollow(world, plane, target, Drive(position_weights=(1, 1, 0)))
    FloatingFollow(
        world, heading, target, Drive(position_weights=(0, 0, 0), rotation_weights=(0, 0, 1))
    )
    FloatingFollow(world, place, target, Drive(rotation_weights=(0, 0, 0)))
    place.node().set_angular_velocity((0, 1, 0))
    run(world, 3)
    assert position(plane)[:2] == pytest.approx((1, 2), abs=1e-3)
    assert velocity(plane)[2] == velocity(heading)[2] == pytest.approx(-3 * G, rel=1e-4)
    assert tuple(heading.get_hpr()) == pytest.approx((40, 0, 0), abs=0.01)
    assert position(place) == pytest.approx((1, 2, 3), abs=1e-3)
    assert spin(place) == pytest.approx((0, 1, 0), abs=1e-5)


def test_a_bodys_own_locked_axes_are_respected(world):
    body, target = box(world), marker(world, (1, 1, 1))
    target.set_hpr(30, 30, 30)
    FloatingFollow(world, body, target)
    body.node().set_linear_factor((1, 0, 1))
    body.node().set_angular_factor((0, 0, 0))
    run(world, 2)
    assert position(body) == pytest.approx((1, 0, 1), abs=1e-3)
    assert not spin(body).any()


def test_a_dead_zone_is_a_leash(world, tmp_path):
    path = keyed_file(tmp_path / "a.glb", [0, 2, 3], [(0, 0, 0), (2, 0, 0), (1.3, 0, 0)])
    body = follow_clip(world, path, Drive(dead_zone=0.5)).body
    t, x = run(world, 3, lambda: (world.time, body.get_x())).T
    assert x == pytest.approx(np.clip(t - 0.5, 0, 1.5), abs=1e-3)


def test_the_control_point_meets_the_target(world, tmp_path):
    times = np.linspace(0, 2, 9)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", times, None, turns(times * 3)))
    body = box(world, (-1, 0, 0))
    FloatingFollow(world, body, rig.target("Target"), control_point=(1, 0, 0))
    rig.play()
    t, x, y, _ = run(world, 1.9, lambda: (world.time, *position(body))).T
    assert np.hypot(x + np.cos(3 * t), y + np.sin(3 * t)).max() < 1e-4


def test_at_strength_zero_it_is_a_free_body_and_an_interval_brings_it_back(world):
    body, twin = box(world), box(world, (5, 0, 0))
    follower = FloatingFollow(world, body, marker(world))
    follower.strength = 0
    run(world, 1)
    assert body.get_z() == twin.get_z() < -4
    fade = LerpFunc(lambda value: setattr(follower, "strength", value), duration=1)
    run(world, 4, lambda: fade.setT(min(world.time - 1, 1)))
    assert follower.strength == 1
    assert follower.error < 1e-3


@pytest.mark.parametrize("name", ["rigid", "soft", "floating"])
def test_every_preset_arrives(world, name):
    follower = FloatingFollow(world, box(world), marker(world, (3, 0, 1)), Drive.preset(name))
    run(world, 8)
    assert follower.error < 1e-3


def test_classic_drive_follows_its_rule_beside_a_drive(world):
    body, target = box(world), marker(world, (2, 1, 0.5))
    FloatingFollow(world, body, target, ClassicDrive(max_velocity=0.4))
    other = FloatingFollow(world, box(world, (0, 50, 0)), marker(world, (1, 50, 0)))
    body.node().set_linear_velocity((-3, 0, 0))
    cases = set()
    for _ in range(900):
        d, v = position(target) - position(body), velocity(body)
        size, expected = np.linalg.norm(d), v + np.array([0, 0, -G * H])
        if size >= 0.1:
            expected += d / size * min(size, 0.4)
        if v @ d < 0:
            expected -= v * min(1, 0.4 / np.linalg.norm(v))
        cases.add((size >= 0.1, v @ d < 0))
        world.step()
        assert velocity(body) == pytest.approx(expected, abs=1e-5)
    assert len(cases) == 4
    assert other.error < 1e-3


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(6))
def test_no_limit_is_ever_exceeded(world, seed):
    random = np.random.default_rng(seed)
    count, bounds = 12, {"max_speed": 9, "max_acceleration": 80, "max_angular_speed": 9}
    bounds |= {"max_angular_acceleration": 90}
    followers = []
    for index in range(count):
        body = box(world, (0, 0, 0), mass=2)
        body.set_collide_mask(0)
        limits = {name: random.uniform(0.5, top) for name, top in bounds.items()}
        if index % 2:
            limits = {"max_force": random.uniform(0, 80), "max_torque": random.uniform(0, 3)}
        tuning = {"frequency": random.uniform(0.2, 30), "damping_ratio": random.uniform(0, 2)}
        followers.append(FloatingFollow(world, body, marker(world), Drive(**limits, **tuning)))
    before = np.zeros((count, 2, 3))
    for _ in range(300):
        for follower in followers:
            size = random.choice([0, 0.02, 5], p=[0.3, 0.67, 0.03])
            target = follower.target
            target.set_pos_hpr(target, *random.normal(0, size, 3), *random.normal(0, 40 * size, 3))
        world.step()
        after = np.array([(velocity(f.body), spin(f.body)) for f in followers])
        for follower, now, change in zip(followers, after, (after - before) / H, strict=True):
            drive, moment = follower.drive, follower.body.node().get_inertia()[0]
            used = [*now, *change, 2 * (change[0] + (0, 0, G)), moment * change[1]]
            limits = [drive.max_speed, drive.max_angular_speed, drive.max_acceleration]
            limits += [drive.max_angular_acceleration, drive.max_force, drive.max_torque]
            assert (np.linalg.norm(used, axis=1) <= np.array(limits) * 1.0001 + 2e-3).all()
        before = after


@pytest.mark.sweep(1)
@pytest.mark.parametrize("limits", [{}, {"max_force": 800, "max_torque": 60}])
@pytest.mark.parametrize("centre", [(0, 0, 0), (0.4, 0.1, 0)])
def test_a_follower_moves_the_same_alone_as_in_a_crowd(tmp_path, centre, limits):
    path = figure_eight(tmp_path / "a.glb", axis=(0, 0, 1))

    def states(others, drive=None):
        with World() as world:
            body = world.add_body(box_mesh((1, 0.4, 0.2), centre), mass=3)
            body.node().set_linear_damping(0.3)
            body.node().set_angular_damping(0.2)
            follower = follow_clip(world, path, body=body, loop=True)
            follower.drive, target = Drive(**limits), follower.target
            for index in range(others):
                other = box(world, (0, 0, 9 + index))
                FloatingFollow(world, other, target, drive, control_point=(0, 0, -9 - index))
            seen = run(world, 1, lambda: (*position(body), *spin(body)))
            body.node().apply_impulse((3, 0, 6), (0.1, 0.1, 0))
            return np.vstack([seen, run(world, 3, lambda: (*position(body), *spin(body)))])

    crowded = states(8)
    assert np.abs(crowded[:, 2] - centre[2]).max() > 0.02
    assert (states(8, Drive(max_speed=1)) == crowded).all()
    assert states(0) == pytest.approx(crowded, abs=1e-6)


def test_a_blow_is_not_answered_beyond_the_acceleration_limit(world):
    body = box(world)
    FloatingFollow(world, body, marker(world), Drive(max_acceleration=5))
    run(world, 0.1)
    body.node().apply_central_impulse((4, 0, 0))
    speeds = run(world, 4, lambda: velocity(body)[0])
    assert np.abs(np.diff(speeds, prepend=4)).max() / H == pytest.approx(5, rel=1e-3)


def test_many_followers_notice_a_change_of_parent_at_once(world):
    shelf = marker(world, (0, 50, 0))
    shelf.set_h(90)
    targets = [marker(world, (x, 0, 0)) for x in range(40)]
    followers = [FloatingFollow(world, box(world, t.get_pos()), t) for t in targets]
    run(world, 0.1)
    targets[3].wrt_reparent_to(shelf)
    followers[5].body.wrt_reparent_to(shelf)
    marker(world), marker(world)
    assert run(world, 0.1, lambda: [f.error for f in followers]).max() < 1e-4
    assert followers[3].body.get_x() == pytest.approx(3, abs=1e-4)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("fps", [50, 144, 240])
@pytest.mark.parametrize("kind", ["node", "carried rig"])
def test_the_error_is_of_one_moment_though_a_frame_ends_between_steps(world, tmp_path, kind, fps):
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 9], [(0, 0, 0), (0, 0, 9)]))
    rig.play()
    moved = marker(world) if kind == "node" else rig.root
    follower = FloatingFollow(world, box(world), moved if kind == "node" else rig.target("Target"))
    errors = []
    for frame in range(1, 2 * fps):
        moved.set_pos_hpr((2 * frame / fps, 0, 0), (90 * frame / fps, 0, 0))
        world.advance(1 / fps)
        errors.append((follower.error, follower.angle_error))
    assert (np.max(errors[fps:], 0) < (1e-4, 0.01)).all()


@pytest.mark.parametrize("command", ["place", "speed"])
def test_a_reversal_is_no_jump_though_the_rig_is_changed_at_every_step(world, tmp_path, command):
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 1], [(0, 0, 0), (3, 0, 0)]))
    follower = FloatingFollow(world, box(world), rig.target("Target"))
    rig.play(loop=True, ping_pong=True)

    def frame():
        error = follower.error
        rig.root.set_y(world.time) if command == "place" else setattr(rig, "speed", 1)
        return error

    assert run(world, 3.5, frame)[110:].max() < 1e-4
