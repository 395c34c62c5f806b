"""A tether against the equations of a pendulum, an orbit and a spring."""

import math

import numpy as np
import pytest
from panda3d.bullet import BulletCapsuleShape, BulletCylinderShape
from support.scenes import G, H, box, floor, marker, position, run, spin, velocity
from support.swings import ball, energies, exact_period, hanging, period

from followrig import Tether, World

ORIGIN = (0, 0, 0)


def track(world, body, seconds):
    return run(world, seconds, lambda: position(body))


def radii(points, centre=ORIGIN):
    return np.linalg.norm(points - centre, axis=1)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("degrees", [10, 40, 85])
def test_a_pendulum_keeps_its_period_energy_and_length(degrees):
    world = World()
    body = ball(world, hanging(5, degrees))
    Tether(world, body, ORIGIN, 5)
    points = track(world, body, 60)
    start = G * (hanging(5, degrees)[2] + 5)
    assert period(points[:, 0], H) == pytest.approx(exact_period(5, degrees), rel=1e-3)
    assert energies(points, H) + 5 * G == pytest.approx(start, rel=5e-3)
    assert radii(points) == pytest.approx(5, rel=1e-5)


def test_a_slow_swing_does_not_fall_asleep():
    world = World()
    body = ball(world, hanging(1, 3))
    Tether(world, body, ORIGIN, 1)
    assert track(world, body, 8)[-300:, 0].max() == pytest.approx(hanging(1, 3)[0], rel=0.01)


def test_an_orbit_keeps_its_speed():
    world = World(gravity=ORIGIN)
    body = ball(world, (5, 0, 0), velocity=(0, 10, 0))
    tether = Tether(world, body, ORIGIN, 5)
    run(world, 10)
    assert np.linalg.norm(velocity(body)) == pytest.approx(10, rel=5e-3)
    assert tether.tension == pytest.approx(80 * 10**2 / 5, rel=0.01)


def test_a_slack_rope_leaves_a_fall_exactly_alone():
    world = World()
    tied, free = (ball(world, (1, y, 2), velocity=(1, 0, 3)) for y in (0, 10))
    tether = Tether(world, tied, ORIGIN, 8)
    for _ in range(150):
        world.step()
        assert (position(tied)[::2] == position(free)[::2]).all()
        assert tether.tension == 0
        assert not tether.taut


@pytest.mark.sweep(2)
@pytest.mark.parametrize("seed", range(6))
def test_snapping_taut_gains_no_energy(seed):
    random = np.random.default_rng(seed)
    world = World()
    body = ball(world, random.uniform(-2, 2, 3), velocity=random.uniform(-7, 7, 3))
    Tether(world, body, ORIGIN, 4)
    points = track(world, body, 6)
    energy = energies(points, H)
    assert (energy - np.minimum.accumulate(energy)).max() < 0.005 * G * 4
    assert radii(points).max() == pytest.approx(4, rel=1e-5)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("mass", [0.01, 80, 20_000])
@pytest.mark.parametrize("rate", [60, 240])
def test_tension_at_rest_is_the_weight(mass, rate):
    world = World(rate=rate)
    tether = Tether(world, ball(world, (0, 0, -5), mass), ORIGIN, 5)
    assert run(world, 3, lambda: tether.tension) == pytest.approx(mass * G, rel=0.01)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("speed", [5, math.inf])
@pytest.mark.parametrize(("rate", "length"), [(120, 2), (120, 1), (60, 1), (120, 0.5), (60, 0.2)])
def test_reeling_in_keeps_angular_momentum(rate, length, speed):
    world = World(gravity=ORIGIN, rate=rate)
    body = ball(world, (5, 0, 0), velocity=(0, 10, 0))
    Tether(world, body, ORIGIN, 5, winch_speed=speed).length = length
    momentum = run(world, 3, lambda: np.cross(position(body), velocity(body))[2])
    assert momentum == pytest.approx(50, rel=0.01)
    tightest = math.sqrt(50 / rate / 0.85)
    assert np.linalg.norm(position(body)) == pytest.approx(max(length, tightest), rel=1e-4)


def test_a_winch_that_waits_for_a_whirl_goes_on_as_that_slows():
    world = World(gravity=ORIGIN)
    body = ball(world, (5, 0, 0), velocity=(0, 10, 0))
    body.node().set_linear_damping(0.5)
    tether = Tether(world, body, ORIGIN, 5)
    tether.length = 0.2
    run(world, 5)
    assert tether.span == pytest.approx(0.2, rel=1e-3)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("settings", [{}, {"frequency": 2}, {"point": (0.2, 0.1, 0)}])
def test_two_free_bodies_keep_their_momentum(settings):
    world = World(gravity=ORIGIN)
    a, b = ball(world, velocity=(-3, 4, 1)), ball(world, (2, 0, 0), velocity=(6, -1, 0))
    tether = Tether(world, a, b, 3, **settings)
    seen = run(world, 10, lambda: [*velocity(a) + velocity(b), tether.tension])
    assert np.abs(seen[:, :3] - (3, 3, 1)).max() < 1e-3 * math.hypot(3, 3, 1)
    assert seen[:, 3].max() > 100


def test_two_bodies_whirl_without_losing_speed():
    world = World(gravity=ORIGIN)
    a, b = ball(world, (-1, 0, 0), 30, velocity=(0, -2, 0)), ball(world, (3, 0, 0), 10)
    b.node().set_linear_velocity((0, 6, 0))
    tether = Tether(world, a, b, 4)
    run(world, 10)
    assert np.linalg.norm(velocity(b)) == pytest.approx(6, rel=5e-3)
    assert tether.tension == pytest.approx(10 * 6**2 / 3, rel=0.01)


def test_a_body_tied_off_centre_keeps_its_energy():
    world = World()
    body = box(world, hanging(3, 50), (1, 1, 1), mass=10)
    tether = Tether(world, body, ORIGIN, point=(-0.3, 0, 0.5))

    def energy():
        turning = (spin(body) ** 2).sum() / 12
        return (velocity(body) ** 2).sum() / 2 + turning + G * (position(body)[2] + 3), tether.span

    seen = run(world, 20, energy)
    assert 0.95 < seen[-500:, 0].mean() / seen[:500, 0].mean() < 1.005
    assert seen[:, 1].max() < tether.length * 1.001


def test_swung_into_a_wall_it_stops_there():
    world = World()
    box(world, (-0.55, 0, -5), (0.1, 10, 6), mass=0)
    body = ball(world, hanging(5, 85))
    Tether(world, body, (-1, 0, 0), 6)
    points = track(world, body, 6)
    assert points[:, 0].min() > -0.5 + 0.2
    assert energies(points, H)[5:].max() <= G * points[0, 2] + 0.05
    assert np.ptp(points[-120:], axis=0).max() < 1e-3


@pytest.mark.sweep(4)
@pytest.mark.parametrize("settings", [{}, {"frequency": 5}], ids=str)
@pytest.mark.parametrize("wall", np.linspace(-0.5, -0.58, 5))
def test_a_small_fast_body_does_not_swing_through_a_thin_wall(wall, settings):
    world = World()
    box(world, (wall, 0, -5), (0.02, 6, 6), mass=0)
    body = ball(world, (5, 0, 0), radius=0.05)
    Tether(world, body, ORIGIN, 5, **settings)
    assert track(world, body, 1.7)[:, 0].min() == pytest.approx(wall + 0.05, abs=0.03)


@pytest.mark.parametrize("tug", ["target", "anchor", "body"])
@pytest.mark.parametrize("wall", [0.07, 0.2, 0.9, 1, 1.1])
def test_neither_end_is_jerked_through_a_thin_wall(wall, tug):
    world = World(gravity=ORIGIN)
    box(world, (wall, 0, 0), (0.02, 6, 6), mass=0)
    small = ball(world, mass=1, radius=0.05)
    if tug == "target":
        far = marker(world, (3, 0, 0))
        world.before_step.connect(lambda world: far.set_x(3 + 30 * world.time))
    else:
        far = ball(world, (3, 0, 0), velocity=(30, 0, 0))
    Tether(world, *((far, small) if tug == "body" else (small, far)), 4)
    assert track(world, small, 0.5)[:, 0].max() == pytest.approx(wall - 0.05, abs=0.03)


@pytest.mark.parametrize("force", [None, 3000])
def test_reeled_against_a_ledge_it_stalls_quietly(force):
    world = World()
    box(world, (0, 0, -2), (4, 4, 0.1), mass=0)
    body = ball(world, (0, 0, -5))
    tether = Tether(world, body, ORIGIN, 5, winch_force=force)
    tether.length = 0.5
    points = track(world, body, 3)
    assert points[:, 2].max() < -2.35 + 0.05
    assert np.ptp(points[-120:], axis=0).max() < 1e-3
    assert points[-1, 2] == pytest.approx(-2.35, abs=0.005)
    assert tether.tension == pytest.approx(force or 80 * (100 + G), rel=0.02)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("rope", ["rigid", "elastic", "stopped elastic", "loose anchor"])
def test_a_round_body_reeled_against_a_ledge_comes_to_rest(rope, rate):
    world = World(rate=rate)
    box(world, (0, 0, -3), (4, 4, 0.1), mass=0)
    model = marker(world, hanging(5, 6))
    body = world.add_body(model, mass=80, shape=BulletCapsuleShape(0.3, 1))
    anchor = box(world, (0, 0, -2.45), (1, 1, 1), mass=200) if rope == "loose anchor" else ORIGIN
    tether = Tether(world, body, anchor, 5, frequency=5 if "elastic" in rope else None)
    tether.length = 0.1
    run(world, 2)
    if rope == "stopped elastic":
        tether.length = tether.paid_out
    assert np.ptp(track(world, body, 8)[-2 * rate :], axis=0).max() < 0.02
    assert np.linalg.norm(velocity(body)) < 0.02
    assert position(body)[2] == pytest.approx(-3.35, abs=0.005)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [120, 60])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kinematic", [True, False])
def test_a_cylinder_reeled_end_on_against_a_ledge_comes_to_rest(kinematic, seed, rate):
    random, world = np.random.default_rng(seed), World(rate=rate)
    box(world, (0, 0, -3), (4, 4, 0.1), mass=0).node().set_kinematic(kinematic)
    model = marker(world, hanging(5, random.uniform(0, 8)))
    model.set_p(random.uniform(0, 10))
    shape = BulletCylinderShape(random.choice([0.15, 0.3, 0.5]), random.choice([0.3, 1, 1.6]))
    body = world.add_body(model, mass=80, shape=shape)
    Tether(world, body, ORIGIN, 5).length = 0.1
    run(world, 4)
    assert run(world, 2, lambda: np.linalg.norm(spin(body))).max() < 0.2


def test_a_winch_that_has_eased_off_goes_on_to_move_a_heavy_obstacle():
    world = World(gravity=ORIGIN)
    body, crate = ball(world, (-3, 0, 0)), box(world, (-1, 0, 0), (1, 1, 1), mass=4000)
    Tether(world, body, (20, 0, 0)).length = 1
    run(world, 2)
    before = velocity(crate)[0]
    run(world, 0.5)
    assert (velocity(crate)[0] - before) / 0.5 == pytest.approx(80 * 100 / 4080, rel=0.02)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("force", [None, 3000])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [box, ball])
def test_two_free_bodies_that_are_clamped_together_keep_their_spin(make, seed, force):
    random, world = np.random.default_rng(seed), World(gravity=ORIGIN)
    masses, speed = (80, random.choice([20, 80])), random.uniform(0.1, 0.6)
    bodies = [make(world, (side, 0, 0), mass=m) for side, m in zip((-1, 1), masses, strict=True)]
    for body in bodies:
        body.node().set_linear_velocity((0, body.get_x() * speed, 0))
        body.set_hpr(*random.uniform(0, 90, 3))
    Tether(world, *bodies, winch_force=force).length = 0

    def turning():
        a, b = bodies
        orbit = np.cross(position(a) - position(b), velocity(a) - velocity(b))
        own = sum(body.node().get_inertia()[0] * spin(body) for body in bodies)
        return (orbit * math.prod(masses) / sum(masses) + own)[2]

    run(world, 1.5)
    seen = run(world, 3, turning)
    # A box that rolls over may hit so deep that Bullet moves the two apart, over a few steps.
    assert np.sort(np.abs(np.diff(seen)))[:-10].sum() < 1e-3 * abs(seen[0])
    assert seen == pytest.approx(seen[0], rel=0.02)


def test_a_winch_that_is_stalled_by_the_load_alone_leaves_a_swing_its_energy():
    world = World()
    body = ball(world, hanging(5, 30))
    Tether(world, body, ORIGIN, 5, winch_force=100).length = 1
    energy = energies(track(world, body, 6), H) + 5 * G
    assert energy == pytest.approx(G * (5 + hanging(5, 30)[2]), rel=5e-3)


def test_two_free_bodies_that_are_reeled_together_keep_their_momenta():
    world = World(gravity=ORIGIN)
    bodies = [ball(world, (side, 0, 0), velocity=(1, side * 0.3, 0)) for side in (-1, 1)]
    for body in bodies:
        body.node().set_friction(0)
    Tether(world, *bodies).length = 0
    run(world, 3)
    turning = sum(np.cross(position(b), velocity(b)) + 0.4 * 0.3**2 * spin(b) for b in bodies)
    assert math.dist(*map(position, bodies)) == pytest.approx(0.6, abs=0.005)
    assert sum(map(velocity, bodies)) == pytest.approx((2, 0, 0), abs=1e-3)
    assert turning[2] == pytest.approx(0.6, rel=0.01)


def test_held_by_two_tethers_it_rests_and_shares_the_weight():
    world = World()
    body = ball(world, (0, 0, -3))
    tethers = [Tether(world, body, (x, 0, 0), 5) for x in (-4, 4)]
    assert np.ptp(track(world, body, 3), axis=0).max() < 1e-4
    assert [t.tension for t in tethers] == pytest.approx([80 * G * 5 / 6] * 2, rel=0.01)


def test_held_by_two_tethers_it_swings_about_their_line():
    world = World()
    body = ball(world, hanging(3, 40))
    for y in (-4, 4):
        Tether(world, body, (0, y, 0), 5)
    points = track(world, body, 20)
    assert period(points[:, 0], H) == pytest.approx(exact_period(3, 40), rel=1e-3)
    assert energies(points, H) + 3 * G == pytest.approx(G * (3 + hanging(3, 40)[2]), rel=5e-3)


def test_two_tethers_that_are_too_short_do_not_shake_the_body():
    world = World()
    body = ball(world)
    for x in (-4, 4):
        Tether(world, body, (x, 0, 0), 3)
    points = track(world, body, 8)
    assert np.abs(points).max() < 0.6
    assert np.abs(np.diff(points[-240:], 2, axis=0)).max() < 1e-4


def test_a_chain_of_tethers_carries_all_that_hangs_below():
    world = World()
    upper, lower = ball(world, (0, 0, -2), 10), ball(world, (0, 0, -4), 80)
    top = Tether(world, upper, ORIGIN)
    Tether(world, lower, upper)
    run(world, 3)
    assert top.tension == pytest.approx(90 * G, rel=0.01)
    assert position(lower)[2] == pytest.approx(-4, abs=0.002)


def test_the_winch_keeps_to_its_speed_and_arrives_without_a_hop():
    world = World()
    body = ball(world, (0, 0, -8))
    tether = Tether(world, body, ORIGIN, 8, winch_speed=3)
    tether.length = 2
    heights = track(world, body, 3)[:, 2]
    assert np.diff(heights).max() / H == pytest.approx(3, rel=0.01)
    assert heights.max() < -2 + 0.002
    assert tether.paid_out == 2
    tether.length = 5
    heights = track(world, body, 2)[:, 2]
    assert np.diff(heights[60:]).min() / H == pytest.approx(-3, rel=0.01)
    assert heights[-1] == pytest.approx(-5, abs=1e-4)


@pytest.mark.parametrize(("force", "rise"), [(500, 0), (80 * (G + 2), 1)])
def test_the_winch_lifts_only_what_its_force_allows(force, rise):
    world = World()
    body = ball(world, (0, 0, -8))
    Tether(world, body, ORIGIN, 8, winch_force=force).length = 1
    run(world, 1)
    assert position(body)[2] + 8 == pytest.approx(rise, abs=0.015)


def test_the_winch_drags_a_crate_against_friction():
    world = World()
    floor(world)
    crate = box(world, (6, 0, 0.25), mass=20)
    tether = Tether(world, crate, (0, 0, 0.25), winch_speed=1)
    tether.length = 1
    run(world, 2)
    assert velocity(crate)[0] == pytest.approx(-1, rel=0.01)
    assert tether.tension == pytest.approx(0.25 * 20 * G, rel=0.05)


def test_an_elastic_rope_bounces_at_its_frequency_for_ever():
    world = World()
    sag = G / math.tau**2
    body = ball(world, (0, 0, -5 - 1.5 * sag))
    Tether(world, body, ORIGIN, 5, frequency=1, damping_ratio=0)
    heights = track(world, body, 10)[:, 2] + 5 + sag
    assert period(heights, H) == pytest.approx(1, rel=2e-3)
    assert heights[-130:].max() == pytest.approx(sag / 2, rel=0.01)


def test_an_elastic_rope_is_damped_by_its_ratio():
    world = World()
    sag = G / math.tau**2
    body = ball(world, (0, 0, -5 - 1.5 * sag))
    tether = Tether(world, body, ORIGIN, 5, frequency=1, damping_ratio=0.2)
    heights = track(world, body, 8)[:, 2] + 5 + sag
    assert heights.max() / (sag / 2) == pytest.approx(
        math.exp(-0.2 * math.pi / 0.96**0.5), rel=0.02
    )
    assert tether.tension == pytest.approx(80 * G, rel=0.01)


@pytest.mark.parametrize("frequency", [15, 40, 1000])
def test_a_spring_too_stiff_for_the_step_stays_stable(frequency):
    world = World()
    body = ball(world, (1, 0, -3))
    Tether(world, body, ORIGIN, 5, frequency=frequency)
    points = track(world, body, 5)
    assert points[:, 2].max() <= -3
    assert radii(points[-120:]) == pytest.approx(5, abs=0.01)


def test_a_teleported_anchor_reels_the_body_in_and_does_not_launch_it():
    world = World()
    body, hook = ball(world, (0, 0, -2)), marker(world)
    tether = Tether(world, body, hook, 2)
    run(world, 0.1)
    hook.set_z(10)
    assert run(world, 4, lambda: velocity(body)[2]).max() < tether.winch_speed + 1
    assert position(body)[2] == pytest.approx(8, abs=1e-3)


@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize(("length", "speed"), [(20, -2), (1, 2)])
def test_an_elastic_rope_winds_smoothly_at_the_winchs_speed(rate, length, speed):
    world = World(rate=rate)
    body = ball(world, (0, 0, -10))
    Tether(world, body, ORIGIN, winch_speed=2, frequency=5.8, damping_ratio=0.55).length = length
    assert run(world, 2, lambda: velocity(body)[2])[rate:] == pytest.approx(speed, rel=0.01)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("frequency", "breaks_at"), [(1, 1000), (2, 1500), (5, 1500)])
def test_a_winch_does_not_break_its_own_elastic_rope(world, frequency, breaks_at):
    body = box(world, mass=50)
    tether = Tether(world, body, (0, 0, 4), frequency=frequency, break_tension=breaks_at)
    run(world, 2)
    tether.length = 2
    run(world, 6)
    assert tether.attached
    assert tether.span == pytest.approx(2 + G / (math.tau * frequency) ** 2, abs=2e-3)
