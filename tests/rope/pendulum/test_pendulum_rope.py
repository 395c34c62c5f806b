"""A pendulum rope, with plain bodies and with walkers."""

import math

import numpy as np
import pytest
from support.scenes import G, H, box, figure_eight, floor, marker, position, run, velocity
from support.swings import ball, energies, exact_period, off_rope, period

from followrig import FloatingFollow, FollowRigError, PendulumRope, Walker, World, load_rig

MODES = ["scripted", "physical"]


def until(world, condition, seconds=3):
    for _ in range(round(seconds * world.rate)):
        if condition():
            return
        world.step()
    pytest.fail("it never happened")


def ridden(mode, speed=(4, 0, 0), depth=4, hertz=120, **settings):
    """A 5 m rope from the origin, which a ball has just grabbed."""
    world = World(rate=hertz)
    rope = PendulumRope(world, (0, 0, 0), 5, mode=mode, **settings)
    start = np.array(speed) * -0.4 / (np.linalg.norm(speed) or 1) - (0, 0, depth)
    body = ball(world, start, velocity=speed)
    rope.add_rider(body)
    until(world, lambda: rope.rider)
    return world, rope, body


@pytest.mark.sweep(1)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("depth", [1.5, 4.5])
def test_it_attaches_at_the_distance_of_the_touch(mode, depth):
    world, rope, body = ridden(mode, depth=depth)
    touched = np.linalg.norm(position(body))
    assert rope.rider is body
    assert rope.distance == pytest.approx(touched)
    assert run(world, 3, lambda: np.linalg.norm(position(body)))[60:] == pytest.approx(
        touched, abs=0.002
    )


@pytest.mark.parametrize("mode", MODES)
def test_a_touch_at_the_very_end_draws_the_rider_up_to_it(mode):
    world, _, body = ridden(mode, (2, 0, 0), depth=5.1)
    run(world, 1)
    assert np.linalg.norm(position(body)) == pytest.approx(5, abs=0.002)


@pytest.mark.parametrize(("gap", "touches"), [(0.005, False), (-0.005, True)])
def test_touch_is_by_shape_and_not_by_bounding_box(gap, touches):
    world = World(gravity=(0, 0, 0))
    rope = PendulumRope(world, (0, 0, 0), 5, radius=0.02)
    aside = (0.3 + 0.02 + gap) / math.sqrt(2)
    rope.add_rider(ball(world, (aside, aside, -2)))
    plank = box(world, (0.5, 0.5, -4), (3, 0.2, 0.2))
    plank.set_h(-45)
    rope.add_rider(plank)
    run(world, 0.1)
    assert bool(rope.rider) == touches
    assert rope.rider is not plank


def test_a_small_fast_body_does_not_pass_through_unnoticed():
    for start in np.linspace(-2, -1.5, 7):
        world = World()
        rope = PendulumRope(world, (0, 0, 0), 5)
        rope.add_rider(ball(world, (start, 0, -2), radius=0.03, velocity=(60, 0, 0)))
        run(world, 0.1)
        assert rope.rider


@pytest.mark.sweep(1)
@pytest.mark.parametrize("speed", [(4, 0, 0), (-1, 0, 0), (5, -9, 2)])
@pytest.mark.parametrize("settings", [{}, {"amplitude": 70, "rate": 3}, {"amplitude": 10}], ids=str)
def test_a_scripted_swing_follows_its_formula(speed, settings):
    world, rope, body = ridden("scripted", speed, **settings)
    seen = run(world, 6, lambda: [*position(body), rope.angle])
    along = np.array([*speed[:2], 0]) / math.hypot(*speed[:2])
    times = H * np.arange(1, len(seen) + 1)[:, None]
    degrees = settings.get("amplitude", 40) * np.sin(settings.get("rate", (G / 5) ** 0.5) * times)
    angles = np.radians(degrees)
    places = rope.distance * (np.sin(angles) * along - np.cos(angles) * (0, 0, 1))
    errors = np.linalg.norm(seen[:, :3] - places, axis=1)
    assert errors.max() < 0.36
    assert errors[36:].max() < 0.01
    assert errors[90:].max() < 0.002
    assert seen[90:, 3] == pytest.approx(degrees[90:, 0], abs=0.03)


def test_a_jump_straight_after_a_scripted_grab_has_only_the_scripts_speed():
    world, rope, body = ridden("scripted")
    world.step()
    speed = rope.distance * math.radians(40) * math.sqrt(G / 5)
    rope.jump()
    assert np.linalg.norm(velocity(body)) == pytest.approx(speed, rel=1e-3)


def test_a_given_direction_fixes_the_plane_but_not_the_way():
    world, _, body = ridden("scripted", (-3, 2, 0), direction=(1, 0, 0))
    run(world, 1)
    assert position(body)[0] < -2
    assert position(body)[1] == pytest.approx(0, abs=1e-3)


def test_a_scripted_rider_is_stopped_by_a_wall_and_catches_up():
    world, rope, body = ridden("scripted")
    box(world, (1.55, 0, -3), (0.1, 4, 6), mass=0)
    seen = run(world, 3.4, lambda: [position(body)[0], off_rope(rope.path, position(body))])
    assert seen[:, 0].max() == pytest.approx(1.2, abs=0.03)
    assert seen[:, 1].max() < 0.01
    assert rope.angle == pytest.approx(40 * math.sin((G / 5) ** 0.5 * 3.4), abs=0.1)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fps", [30, 144])
def test_on_a_keyed_pivot_the_drawn_rope_meets_the_smoothed_rider(mode, fps, tmp_path):
    world = World()
    rig = load_rig(world, figure_eight(tmp_path / "crane.glb"))
    rope = PendulumRope(world, rig.target("Target"), 5, mode=mode)
    body = ball(world, (-0.33, 0, -4), velocity=(3, 0, 0))
    rope.add_rider(body)
    until(world, lambda: rope.rider)
    rig.play(loop=True, speed=0.5)
    start = world.time
    for frame in range(4 * fps):
        world.advance(1 / fps)
        assert off_rope(rope.path, position(body.find("**/marker"))) < 0.01
        phase = (world.display_time - start) * math.pi / 4
        pivot = (3 * math.sin(phase), 2 * math.sin(2 * phase), 0)
        assert off_rope(rope.path, pivot) < 0.006  # The keys' chords cut the curve by 4 mm.
        if frame > fps:
            assert math.dist(position(body), rope.pivot) == pytest.approx(rope.distance, abs=0.01)
    assert math.dist(rope.pivot, pivot) < 0.04


def test_a_physical_swing_starts_from_the_riders_momentum():
    world, rope, body = ridden("physical", (3, 4, 0))
    before = velocity(body) @ velocity(body) / 2 + G * position(body)[2]
    points = run(world, 20, lambda: position(body))
    assert energies(points, H)[2:] == pytest.approx(before, abs=0.01 * 12.5)
    highest = math.degrees(math.acos(-points[:, 2].max() / rope.distance))
    assert period(points[:, 0], H) == pytest.approx(exact_period(rope.distance, highest), rel=1e-3)
    assert points[:, 1] == pytest.approx(points[:, 0] * 4 / 3, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [60, 240])
def test_pumping_in_time_raises_the_swing_to_its_bound_and_against_it_damps(rate):
    world, rope, body = ridden("physical", (1, 0, 0), hertz=rate, max_angle=55)

    def pump(sign):
        rope.pump((math.copysign(1, velocity(body)[0]) * sign, 0, 0))
        return rope.angle

    angles = run(world, 16, lambda: pump(1))
    assert angles.max() < 55.6
    assert angles[-3 * rate :].max() > 54.4
    assert run(world, 8, lambda: pump(-1))[-2 * rate :].max() < 18


def test_steering_turns_the_plane_of_a_swing():
    world, rope, body = ridden("physical")
    rope.pump((0, 1, 0))
    assert run(world, 2, lambda: position(body)[1]).max() > 1


def test_climbing_keeps_to_its_speed_and_to_the_rope():
    world, rope, body = ridden("physical", (0, 0, 0), climb_speed=2)
    rope.climb(0.5)
    run(world, 1)
    assert position(body)[2] == pytest.approx(-3, abs=0.02)
    rope.climb(0)
    run(world, 1)
    assert position(body)[2] == pytest.approx(-3, abs=0.02)
    for rate, end in ((1, -0.5), (-1, -5)):
        rope.climb(rate)
        run(world, 4)
        assert position(body)[2] == pytest.approx(end, abs=0.002)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("style", ["steady", "pumping", "in bursts"])
@pytest.mark.parametrize(("speed", "bound", "rate"), [(2, 65, 120), (6, 65, 60), (4, 40, 120)])
def test_climbing_keeps_a_swing_within_its_bound(speed, bound, rate, style):
    world, rope, body = ridden("physical", (speed, 0, 0), 4.8, rate, max_angle=bound)

    def climb():
        rope.climb(float(style != "in bursts" or world.time % 0.5 < 0.25))
        rope.pump((math.copysign(style == "pumping", velocity(body)[0]), 0, 0))
        return rope.angle

    angles = run(world, 6, climb)
    assert rope.distance == pytest.approx(0.5)
    assert angles.max() < bound + 2
    assert angles[-rate:].max() > bound / 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("boost", "lift"), [(0, 0), (2, 3)])
def test_a_jump_keeps_the_swings_velocity_and_adds_its_boost(mode, boost, lift):
    world, rope, body = ridden(mode, boost=boost, lift=lift)
    run(world, 0.6)
    before = velocity(body)
    rope.jump()
    run(world, 0.25)
    after = before * (1 + boost / np.linalg.norm(before)) + (0, 0, lift - G * 0.25)
    assert rope.rider is rope.distance is None
    # Bullet's velocity is that of the last step, and the script's that of this instant.
    assert velocity(body) == pytest.approx(after, abs=0.03 if mode == "scripted" else 1e-4)
    assert not world.followers
    assert not world.bullet.get_num_constraints()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("mode", MODES)
def test_after_a_release_it_settles_smoothly_to_rest(mode):
    world, rope, body = ridden(mode)
    tips = [*run(world, 0.7, lambda: tuple(rope.tip))[-5:]]
    rope.remove_rider(body)
    tips += [*run(world, 15, lambda: tuple(rope.tip))]
    assert np.abs(np.diff(tips, 2, axis=0)).max() / H**2 < 3 * G
    assert rope.tip == (0, 0, -5)
    assert rope.angle == 0


def test_the_cooldown_stops_an_instant_grab_and_events_tell_the_story():
    world, story = World(gravity=(0, 0, 0)), []
    rope, body = PendulumRope(world, (0, 0, 0), 5, cooldown=0.4), ball(world, (0, 0, -3))
    rope.add_rider(body)
    rope.on_grabbed.connect(lambda *who: story.append(("grab", *who, world.time)))
    rope.on_released.connect(lambda *who: story.append(("release", *who)))
    run(world, 0.1)
    rope.jump()
    body.set_x(1)
    run(world, 0.2)
    body.set_x(0)
    run(world, 0.1)
    body.set_x(1)
    run(world, 0.2)
    body.set_x(0)
    run(world, 1)
    assert story == [
        ("grab", rope, body, H),
        ("release", rope, body),
        ("grab", rope, body, pytest.approx(0.6 + H)),
    ]


@pytest.mark.sweep(3)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cooldown", [0, 0.5])
@pytest.mark.parametrize("seconds", [0.05, 0.8, 1.05, 1.3])
def test_a_rider_that_falls_along_the_rope_is_not_grabbed_again(mode, cooldown, seconds):
    world, rope, _ = ridden(mode, (0.5, 0, 0), 2, amplitude=5, cooldown=cooldown)
    run(world, seconds)
    rope.jump()
    assert not run(world, 1.5, lambda: rope.rider is not None).any()


def test_a_loose_rope_trails_behind_a_pivot_that_starts_to_move():
    world = World()
    pivot = marker(world)
    rope = PendulumRope(world, pivot, 5)
    world.on_step.connect(lambda world: pivot.set_x(world.time**2))
    run(world, 8)
    assert rope.angle == pytest.approx(math.degrees(math.atan2(2, G)), abs=0.2)
    assert rope.tip.x < rope.pivot.x


@pytest.mark.parametrize("mode", MODES)
def test_it_hangs_against_any_gravity(mode):
    world = World(gravity=(0, -G, 0))
    rope = PendulumRope(world, (0, 0, 0), 5, mode=mode)
    body = ball(world, (0, -4, -0.4), velocity=(0, 0, 4))
    rope.add_rider(body)
    points = run(world, 5, lambda: position(body))
    assert np.ptp(points[:, 2]) > 4
    assert points[:, 1].max() < -3


def test_a_rider_holds_one_rope_at_a_time_and_a_rope_one_rider():
    world = World()
    ropes = [PendulumRope(world, (0, y, 0), 5) for y in (-0.1, 0.1)]
    bodies = [ball(world, (0, 0, z)) for z in (-1, -2, -3)]
    for rope in ropes:
        for body in bodies:
            rope.add_rider(body)
    run(world, 0.2)
    assert [rope.rider for rope in ropes] == bodies[:2]


def test_a_riders_own_follower_is_borrowed_and_given_back():
    world = World()
    rope, body = PendulumRope(world, (0, 0, 0), 5), ball(world, (-1, 0, -4))
    goal = marker(world, (1, 0, -4))
    follower = FloatingFollow(world, body, goal)
    drive = follower.drive
    rope.add_rider(body)
    run(world, 1.2)
    assert rope.angle > 35
    rope.remove()
    run(world, 2)
    assert (follower.target, follower.drive) == (goal, drive)
    assert follower.error < 1e-3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("what", ["pivot", "pivot body", "rider", "rope"])
def test_whatever_is_removed_the_rider_is_let_go(mode, what):
    world, released = World(), []
    pivot = box(world, (0, 0, 0.5), mass=0) if what == "pivot body" else marker(world)
    rope, body = PendulumRope(world, pivot, 5, mode=mode), ball(world, (0, 0, -3))
    rope.add_rider(body)
    rope.on_released.connect(lambda rope, rider: released.append(rider))
    run(world, 0.2)
    if what in ("pivot body", "rider"):
        world.remove_body(body if what == "rider" else pivot)
    else:
        rope.remove() if what == "rope" else pivot.remove_node()
    run(world, 0.2)
    assert released == [body]
    assert rope.path.is_empty() == (what != "rider")
    assert not world.followers
    assert not world.bullet.get_num_constraints()


@pytest.mark.parametrize("mode", MODES)
def test_a_walker_rides_through_its_own_intents(mode):
    world = World()
    floor(world)
    walker = Walker(world, (-5, 0, 0))
    rope = PendulumRope(world, (0, 0, 7), 5, mode=mode, lift=2)
    rope.add_rider(walker)
    walker.move((1, 0, 0))
    until(world, lambda: walker.position.x > -2.5)
    walker.jump()
    until(world, lambda: walker.riding is rope)
    assert rope.rider is walker
    distance = rope.distance
    walker.climb(1)
    run(world, 0.5)
    assert distance - rope.distance == pytest.approx(1.25 * (mode == "physical"), abs=0.1)
    before = walker.velocity
    walker.jump()
    assert walker.riding is rope.rider is None
    assert tuple(walker.velocity - before) == pytest.approx((0, 0, 2), abs=0.05)
    until(world, lambda: walker.grounded)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": 0}, "length must be .* not 0"),
        ({"pivot": "roof"}, "pivot.* not 'roof'"),
        ({"mode": "wild"}, "mode must be one of .* not 'wild'"),
        ({"amplitude": math.nan}, "amplitude must be .* not nan"),
        ({"amplitud": 3}, "no setting 'amplitud'; nearest: 'amplitude'"),
        ({"direction": (0, 0, 1)}, r"level part, not be \(0, 0, 1\)"),
        ({"radius": -1}, "radius must be .* not -1"),
    ],
)
def test_bad_arguments_are_named_and_leave_nothing_behind(arguments, message):
    world = World()
    with pytest.raises(FollowRigError, match=message):
        PendulumRope(world, **{"pivot": (0, 0, 0), "length": 5} | arguments)
    assert not world.root.get_num_children()
    world.step()


def test_bad_riders_are_named():
    world = World()
    carrier = ball(world)
    rope = PendulumRope(world, carrier, 5)
    for rider, message in ((floor(world), "dynamic"), (3, "not 3"), (carrier, "moves with")):
        with pytest.raises(FollowRigError, match=message):
            rope.add_rider(rider)
