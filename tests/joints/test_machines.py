"""Arms and beams under load, against statics."""

import math
from itertools import pairwise

import numpy as np
import pytest
from panda3d.core import LMatrix4f
from support.axes import every_system, using
from support.scenes import G, box, floor, marker, position, run, spin, velocity

from followrig import FloatingFollow, FollowRigWarning, Joint, World
from followrig.joints.joint import join
from followrig.joints.settings import LINEAR, Limit, Motor

X, Y, Z = np.eye(3)
KINDS = "weld", "motor", "spring", "stop", "sideways"


def arm(world, kind, count, length, mass, load, base=None, along=X, up=Z):
    """Level links from the origin, with a load welded on the end. Gives the bodies and joints."""
    strength, side = (count * mass + load) * G * count * length, np.cross(up, along)
    bodies, joints = [base], []
    for index in range(count):
        link = box(world, along * length * (index + 0.5), length * (0.2 + 0.8 * abs(along)), mass)
        pair, pivot = (link, bodies[-1]), along * length * index
        if kind == "weld":
            joint = Joint.fixed(world, *pair)
        else:
            axis, limits = up if kind == "sideways" else side, (-30, 0) if kind == "stop" else None
            joint = Joint.hinge(world, *pair, pivot=pivot, axis=axis, limits=limits)
        if kind in ("motor", "sideways"):
            joint.set_motor(0, max_force=strength * (2 if kind == "motor" else 0.01))
        elif kind == "spring":
            joint.set_spring(1000 * strength, damping=200 * strength)
        bodies.append(link)
        joints.append(joint)
    if load:
        bodies.append(box(world, along * length * (count + 0.2), (0.4 * length,) * 3, load))
        joints.append(Joint.fixed(world, bodies[-1], bodies[-2]))
    return bodies[1:], joints


def assert_at_rest(world, bodies, joints, tolerance):
    masses = [body.node().get_mass() for body in bodies]
    seen = run(world, 0.2, lambda: [*(joint.force for joint in joints), *velocity(bodies[-1])])
    weights = G * np.cumsum(masses[::-1])[::-1][: len(joints)]
    assert abs(seen[:, :-3] / weights - 1).max() < tolerance
    assert abs(seen[:, -3:]).max() < 0.005


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(s, marks=pytest.mark.slow) for s in range(10, 100))]
)
def test_a_loaded_arm_comes_to_rest_and_each_joint_reads_all_beyond_it(seed):
    pick = np.random.default_rng(seed).choice
    mass, angle = pick([0.2, 1, 5, 50]), pick(360)
    along = math.cos(angle) * X + math.sin(angle) * Y
    sizes = pick([1, 2, 4, 10]), pick([0.1, 0.5, 2]), mass, mass * pick([1, 10, 100])
    with World(rate=int(pick([30, 60, 120, 240]))) as world:
        bodies, joints = arm(world, KINDS[seed % 5], *sizes, along=along)
        run(world, 1.5)
        assert_at_rest(world, bodies, joints, 0.01)


@every_system
@pytest.mark.parametrize("kind", ["motor", "stop"])
def test_an_arm_reads_its_moment_and_does_not_sag(axes, kind):
    up, along = np.array(axes.up, float), np.array(axes.forward, float)
    with using(axes), World(gravity=-G * up) as world:
        bodies, joints = arm(world, kind, 3, 1, 2, 20, along=along, up=up)
        run(world, 0.3)
        assert joints[0].torque == pytest.approx(G * (2 * 4.5 + 20 * 3.2), rel=0.005)
        assert position(bodies[-1]) == pytest.approx(3.2 * along, abs=1e-4)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["weld", "motor"])
def test_an_arm_on_a_follower_does_not_creep(world, kind):
    base = box(world, (-0.3, 0, 0), mass=10)
    FloatingFollow(world, base, marker(world, (-0.3, 0, 0)))
    bodies, joints = arm(world, kind, 3, 0.3, 5, 100, base)
    run(world, 2)
    assert_at_rest(world, bodies, joints, 0.02)


def test_a_beam_that_is_clamped_at_both_ends_shares_its_load(world):
    links = [box(world, (x, 0, 0), (1, 0.2, 0.2), 100 if x == 2 else 1) for x in range(5)]
    pairs = [(links[0], None), *pairwise(links), (links[-1], None)]
    joints = [
        Joint.hinge(world, *pair, pivot=(x - 0.5, 0, 0), axis=Y, limits=(0, 0))
        for x, pair in enumerate(pairs)
    ]
    run(world, 0.5)
    assert (joints[0].force, joints[-1].force) == pytest.approx((52 * G, 52 * G), rel=0.05)
    assert position(links[2])[2] == pytest.approx(0, abs=1e-4)


def test_an_arm_whose_bodies_are_kept_in_a_plane_holds_too(world):
    bodies, joints = arm(world, "motor", 3, 0.5, 2, 20)
    for body in bodies:
        body.node().set_linear_factor((1, 0, 1))
        body.node().set_angular_factor((0, 1, 0))
    run(world, 1.5)
    assert_at_rest(world, bodies, joints, 0.01)


@pytest.mark.parametrize("rate", [30, 240])
@pytest.mark.parametrize("direction", [X, Y, -Z], ids=["along", "across", "down"])
def test_a_weld_breaks_at_its_force_and_throws_nothing(rate, direction):
    with World(rate=rate, gravity=(0, 0, 0)) as world:
        bodies, joints = arm(world, "weld", 4, 0.5, 2, 0)
        joints[1].break_force, pull = 200, 150
        while not joints[1].broken and pull < 250:
            pull += 1
            bodies[-1].node().set_active(True)
            bodies[-1].node().apply_central_force(tuple(direction * pull))
            world.step()
        assert pull == pytest.approx(200, abs=1)
        assert run(world, 0.2, lambda: [velocity(body) for body in bodies]).max() < 0.05


@pytest.mark.parametrize("speed", [-2, 2])
def test_a_motor_of_unlimited_force_stops_at_the_limit_and_comes_back(world, speed):
    door = box(world, (0.5, 0, 0), (1, 0.05, 2), 20)
    hinge = Joint.hinge(world, door, pivot=(0, 0, 0), axis=Z, limits=(-60, 60))
    hinge.set_motor(speed)
    assert abs(run(world, 1, lambda: hinge.position)).max() == pytest.approx(60, abs=0.01)
    hinge.set_motor(-speed)
    run(world, 0.5)
    assert abs(hinge.position) == pytest.approx(60 - math.degrees(1), abs=0.05)


@pytest.mark.parametrize("lever", [0, 1, 5])
def test_a_motor_per_mass_keeps_its_pace_on_any_lever(world, lever):
    sim, frame = world._impl, LMatrix4f.ident_mat()
    body = sim.bodies.track("body", box(world, (lever, 0, 0), mass=5))
    drive = Motor(5, position=1, stiffness=25, damping=10, per_mass=True)
    hinge = join(sim, None, body, frame, frame, [Limit(LINEAR, 0, 0), Limit((3, 4), 0, 0)], [drive])
    run(world, 0.4)
    # Critically damped at w = 5 rad/s, the angle is 1 - (1 + w t) exp(-w t).
    assert math.radians(hinge.position) == pytest.approx(1 - 3 * math.exp(-2), abs=0.015)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("tilt", [0, 0.001])
def test_a_four_bar_linkage_swings_freely_even_if_its_hinges_are_not_quite_parallel(world, tilt):
    cranks = [box(world, (x, 0, -0.5), (0.1, 0.1, 1)) for x in (0, 2)]
    bar = box(world, (1, 0, -1), (2, 0.1, 0.1), 20)
    for x, crank in zip((0, 2), cranks, strict=True):
        top = Joint.hinge(world, crank, pivot=(x, 0, 0), axis=(tilt * x, 1, 0))
        Joint.hinge(world, bar, crank, pivot=(x, 0, -1), axis=Y)
    bar.node().set_linear_velocity((1, 0, 0))
    seen = run(world, 4, lambda: (spin(cranks[0])[1], top.force))
    assert seen[-240:, 0].max() > 0.9 * abs(seen[:10, 0]).max()
    assert seen[10:, 1].max() < 22 * G


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "count", "mass"), [(120, 4, 20), (60, 4, 40), (240, 1, 40)])
def test_a_crate_rests_on_a_welded_shelf_without_creeping(rate, count, mass):
    with World(rate=rate) as world:
        bodies, joints = arm(world, "weld", count, 2, 2, 0)
        start = (2 * count - 1, 0, 0.35)
        crate = box(world, start, (0.3, 0.3, 0.3), mass)
        run(world, 3)
        assert_at_rest(world, [*bodies, crate], joints, 0.02)
        assert position(crate)[:2] == pytest.approx(start[:2], abs=0.01)


@pytest.mark.parametrize("kind", ["weld", "motor"])
def test_an_arm_on_a_loose_base_comes_to_rest(world, kind):
    floor(world, -0.5)
    base = box(world, (-1, 0, 0), (2, 2, 1), 500)
    bodies, joints = arm(world, kind, 3, 0.5, 2, 40, base)
    run(world, 2)
    assert_at_rest(world, bodies, joints, 0.02)
    assert position(base) == pytest.approx((-1, 0, 0), abs=0.002)


def test_a_folding_door_of_free_hinges_hangs_still(world):
    bodies, joints = arm(world, "sideways", 6, 0.5, 5, 20)
    for joint in joints[:-1]:
        joint.relax()
    run(world, 2)
    assert_at_rest(world, bodies, joints, 0.02)
    assert position(bodies[-1])[2] == pytest.approx(0, abs=0.01)


def test_a_drive_with_a_speed_and_a_weak_spring_keeps_turning(world):
    sim, frame = world._impl, LMatrix4f.ident_mat()
    key = box(world)
    drive = Motor(5, speed=10, stiffness=10, damping=10, per_mass=True)
    limits = [Limit(LINEAR, 0, 0), Limit((3, 4), 0, 0)]
    join(sim, None, sim.bodies.track("body", key), frame, frame, limits, [drive])
    assert run(world, 3, lambda: spin(key)[2])[-120:].min() > 10 - math.pi


def test_a_flap_on_a_conveyor_keeps_to_its_pivot_as_that_starts_moves_and_stops(world):
    belt, flap = box(world, (0, 0, 2), mass=0), box(world, (0.5, 0, 0))
    hinge = Joint.hinge(world, flap, belt, pivot=(0, 0, 0), axis=Y)
    hinge.set_motor(0)
    for speed, x in ((3, 0), (3, 0.01), (0, 0.02)):
        belt.node().set_linear_velocity((speed, 0, 0))
        belt.set_x(x)
        flap.node().set_active(True)
        run(world, 0.3)
        assert position(flap) == pytest.approx((0.5 + x, 0, 0), abs=1e-4)
        assert (hinge.force, hinge.torque) == pytest.approx((G, G / 2), rel=0.01)


def test_a_link_that_is_not_finite_is_set_aside_and_the_rest_holds(world):
    bodies, joints = arm(world, "motor", 2, 1, 1, 0)
    run(world, 0.1)
    bodies[1].node().set_inertia((math.nan,) * 3)
    with pytest.warns(FollowRigWarning, match="not finite"):
        run(world, 0.2)
    assert_at_rest(world, bodies[:1], joints[:1], 0.01)
