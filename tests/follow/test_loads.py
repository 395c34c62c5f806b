"""Followers that hold, carry and press: the drive solved together with contacts and joints."""

import math

import numpy as np
import pytest
from panda3d.bullet import BulletGenericConstraint, BulletSphereShape, BulletWorld
from panda3d.core import TransformState
from support.scenes import G, box, floor, keyed_file, marker, position, run, spin, velocity

from followrig import ClassicDrive, Drive, FloatingFollow, FollowRigError, Walker, World, load_rig


@pytest.fixture(params=["120 Hz", "60 Hz", "adopted"])
def any_world(request):
    """An adopted world has Bullet's default of ten iterations."""
    own = {"bullet": BulletWorld(), "gravity": (0, 0, -G)} if request.param == "adopted" else {}
    with World(rate=60 if request.param == "60 Hz" else 120, **own) as world:
        yield world


def weld(world, a, b):
    frames = TransformState.make_identity(), a.get_transform(b)
    joint = BulletGenericConstraint(a.node(), b.node(), *frames, True)
    for axis in range(3):
        joint.set_linear_limit(axis, 0, 0)
        joint.set_angular_limit(axis, 0, 0)
    world.bullet.attach_constraint(joint, True)


def lift(world, mass, load, at=(0, 0), drive=None):
    deck = box(world, size=(2, 2, 0.2), mass=mass)
    return FloatingFollow(world, deck, marker(world), drive), box(world, (*at, 0.35), mass=load)


def pressing(world, body):
    """Newtons with which the last step's contacts pushed a body, along their normals."""
    total = np.zeros(3)
    for manifold in world.bullet.get_manifolds():
        sign = (manifold.get_node0() == body.node()) - (manifold.get_node1() == body.node())
        for point in manifold.get_manifold_points():
            total += np.array(point.get_normal_world_on_b()) * point.get_applied_impulse() * sign
    return np.linalg.norm(total) * world.rate


@pytest.mark.sweep(1)
@pytest.mark.parametrize("at", [(0.6, 0), (0.5, 0.5)])
def test_a_light_lift_holds_fifty_times_its_mass_off_centre(any_world, at):
    follower, crate = lift(any_world, 10, 500, at)
    run(any_world, 3)
    sag, tilt = run(any_world, 1, lambda: (follower.error, follower.angle_error)).max(0)
    assert sag < 0.005
    assert tilt < 1
    assert position(crate) == pytest.approx((*at, 0.35), abs=0.05)


def test_a_light_lift_takes_a_heavy_load_along_its_clip(world, tmp_path):
    follower, crate = lift(world, 10, 500, (0.5, 0))
    crate.node().set_friction(3)
    times = np.linspace(0, 4, 97)
    path = np.outer(1 - np.cos(times * np.pi / 2), (0.4, 0, 1.5))
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", times, path))
    follower.target = rig.target("Target")
    run(world, 1)
    rig.play()
    assert run(world, 5, lambda: follower.error).max() < 0.005
    assert position(crate) == pytest.approx((0.5, 0, 0.35), abs=0.03)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("mass", [0.5, 2])
def test_a_hand_holds_out_a_stick(any_world, mass):
    hand = box(any_world, size=(0.08, 0.16, 0.06))
    weld(any_world, hand, box(any_world, (0, 0.4, 0), (0.06, 0.6, 0.06), mass))
    follower = FloatingFollow(any_world, hand, marker(any_world))
    run(any_world, 3)
    assert run(any_world, 1, lambda: follower.angle_error).max() < 3


@pytest.mark.sweep(1)
@pytest.mark.parametrize("weights", [(0, 0, 0), (1, 0, 1)])
def test_a_load_hung_by_its_control_point_is_a_physical_pendulum(any_world, weights):
    world, angle, arm = any_world, math.radians(5), 0.8
    body = box(world, (arm * math.sin(angle), 0, -arm * math.cos(angle)), (0.3, 0.3, 1.6), 4)
    body.set_r(-5)
    drive = Drive(rotation_weights=weights)
    follower = FloatingFollow(world, body, marker(world), drive, control_point=(0, 0, arm))
    t, x, error = run(world, 12, lambda: (world.time, body.get_x(), follower.error)).T
    at = np.flatnonzero(x[:-1] * x[1:] < 0)
    crossings = t[at] - x[at] / (x[at + 1] - x[at]) / world.rate
    inertia = body.node().get_inertia()[1] + 4 * arm**2
    period = math.tau * math.sqrt(inertia / (4 * G * arm)) * (1 + angle**2 / 16)
    assert 2 * np.diff(crossings).mean() == pytest.approx(period, rel=0.002)
    assert x[-3 * int(world.rate) :].max() == pytest.approx(arm * math.sin(angle), rel=0.02)
    assert error.max() < 1e-3


@pytest.mark.sweep(3)
@pytest.mark.parametrize("jump", [0.03, 0.6, 3, -0.03, -0.6])
@pytest.mark.parametrize(("fps", "load"), [(30, 5), (144, 200)])
def test_a_jump_of_the_target_throws_no_rider(any_world, jump, fps, load):
    follower, crate = lift(any_world, 50, load)
    gaps = []
    any_world.on_step.connect(lambda _: gaps.append(crate.get_z() - follower.body.get_z() - 0.35))
    for frame in range(round(2.5 * fps)):
        follower.target.set_z(jump * (frame > fps // 3))
        any_world.advance(1 / fps)
    assert max(gaps) < 0.01
    assert follower.error < 0.005


@pytest.mark.sweep(2)
@pytest.mark.parametrize("stall", [0.3, 0.5, 2])
@pytest.mark.parametrize("clock", ["wall", "world"])
def test_a_stall_throws_no_rider(world, stall, clock):
    (follower, crate), now, gaps = lift(world, 500, 10), 0, []
    for frame in range(150):
        dt = stall if frame == 30 else 1 / 60
        now += dt if clock == "wall" else min(dt, 0.25)
        follower.target.set_z(now)
        world.advance(dt)
        gaps.append(crate.get_z() - follower.body.get_z() - 0.35)
    assert max(gaps) < 0.01
    assert follower.error < 0.005


@pytest.mark.sweep(4)
@pytest.mark.parametrize("way", [(1, 0, 0), (0.6, 0.8, 0), (0, 0, 1)])
@pytest.mark.parametrize("depth", [0.005, 0.05, 0.25, 2])
@pytest.mark.parametrize("crate", [0, 30])
def test_what_only_blocks_a_pusher_adds_nothing_to_its_strength(world, way, depth, crate):
    way = np.array(way)
    pusher = box(world, mass=10)
    between = [box(world, 0.5 * way, mass=crate)] if crate else []
    wall = box(world, (1 if crate else 0.5) * way, (3, 0.5, 3), mass=0)
    for body in (pusher, *between, wall):
        body.look_at(body.get_pos() + tuple(way))
    if crate:
        between[0].node().set_gravity((0, 0, -G * way[2]))
    target = marker(world, depth * way)
    target.set_quat(pusher.get_quat())
    FloatingFollow(world, pusher, target)
    run(world, 1)
    # The spring up to catch_up_acceleration, and near the target what friction might need.
    spring, spare = min(193 * depth, 60), 77.6 * min(1, 0.25 / depth) ** 2
    most = 10 * (spring + spare if way[2] and crate else min(spring / 0.03, spring + spare))
    assert 10 * spring * 0.9 < run(world, 0.5, lambda: pressing(world, wall)).mean() <= most


def test_a_loaded_lift_does_not_crush_with_the_strength_that_bears_its_load(world):
    follower, _ = lift(world, 10, 500)
    under = box(world, (0, 0, -0.35), (3, 3, 0.5), mass=0)
    follower.target.set_z(-2)
    run(world, 1)
    assert run(world, 0.5, lambda: pressing(world, under)).mean() < 510 * G + 10 * 62


@pytest.mark.sweep(4)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.8, 1])
@pytest.mark.parametrize("kind", ["rider", "force"])
def test_the_share_of_a_load_that_is_not_cancelled_sags_by_the_formula(world, share, kind):
    follower, crate = lift(world, 50, 40, drive=Drive(load_compensation=share))
    if kind == "force":
        world.remove_body(crate)
        world.before_step.connect(
            lambda _: follower.body.node().apply_central_force((0, 0, -40 * G))
        )
    run(world, 3)
    turn = math.tau * 2.5 / world.rate
    stiffness = 50 * (turn * world.rate) ** 2 / (1 + turn) ** 2
    assert follower.error == pytest.approx((1 - share) * 40 * G / stiffness, rel=0.04, abs=3e-4)


@pytest.mark.parametrize("limit", [300, 900, 2000])
def test_a_force_limit_binds_in_contact(world, limit):
    follower, crate = lift(world, 20, 60, (0.3, 0), Drive(max_force=limit))
    follower.target.set_pos(0.2, 0.1, 1)
    momentum = run(world, 2, lambda: 20 * velocity(follower.body) + 60 * velocity(crate))
    force = np.diff(momentum, axis=0) * world.rate + (0, 0, 80 * G)
    assert 0.95 * limit < np.linalg.norm(force, axis=1).max() < 1.001 * limit


@pytest.mark.sweep(2)
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rate", [60, 120])
def test_a_thin_follower_that_is_struck_or_tumbles_stays_finite(rate, seed):
    random = np.random.default_rng(seed)
    with World(rate=rate, gravity=(0, 0, 0)) as world:
        knife = box(world, size=(0.02, 0.08, 0.3), mass=0.2)
        follower = FloatingFollow(world, knife, marker(world))
        ball = marker(world, (-0.9, *random.uniform((0.02, 0.09), (0.04, 0.16))))
        ball = world.add_body(ball, mass=5, shape=BulletSphereShape(0.12))
        ball.node().set_linear_velocity((random.uniform(15, 50), 0, 0))
        knife.node().set_angular_velocity(tuple(random.normal(0, 100 * (seed % 2), 3)))
        run(world, 6)
        assert follower.error < 1e-3
        assert follower.angle_error < 0.1


@pytest.mark.sweep(1)
@pytest.mark.parametrize("mass", [2, 40])
@pytest.mark.parametrize("drive", [Drive(), Drive.preset("hand")])
def test_a_holder_feels_the_reaction(mass, drive):
    with World(gravity=(0, 0, 0)) as world:
        holder, held = box(world, size=(1, 1, 1), mass=10), box(world, (2, 0, 0), mass=mass)
        hand = holder.attach_new_node("hand")
        hand.set_pos(1.5, 0.5, 0.3)
        follower = FloatingFollow(world, held, hand, drive, holder=holder)

        def momenta():
            pairs = [(10, holder), (mass, held)]
            turning = sum(
                np.cross(position(b), m * velocity(b)) + b.node().get_inertia()[0] * spin(b)
                for m, b in pairs
            )
            return sum(m * velocity(b) for m, b in pairs), turning

        assert np.abs(run(world, 4, momenta)).max() < 0.01
        assert follower.error < 2e-3
        assert np.linalg.norm(position(holder)) > 0.05


@pytest.mark.parametrize("drive", [Drive(), Drive.preset("hand")])
def test_a_holder_bears_the_weight(world, drive):
    ground = floor(world)
    holder, held = box(world, (0, 0, 0.5), (2, 2, 1), 70), box(world, (0, 0, 2), mass=20)
    follower = FloatingFollow(world, held, marker(world, (0, 0, 2.02)), drive, holder=holder)
    held.node().set_deactivation_enabled(False)
    run(world, 1.8)
    assert follower.error < 1e-3
    assert run(world, 0.1, lambda: pressing(world, ground)).mean() == pytest.approx(
        90 * G, rel=0.02
    )
    world.remove_body(holder)
    assert run(world, 1, lambda: follower.error).max() < 2e-3


@pytest.mark.parametrize("kind", ["body", "walker"])
def test_standing_on_what_you_hold_does_not_lift_you(world, kind):
    floor(world)
    crate = box(world, (0, 0, 0.25), (1, 1, 0.5), 40)
    holder = (
        Walker(world, (0, 0, 0.5)).body if kind == "walker" else box(world, (0, 0, 0.75), mass=70)
    )
    height, hand = holder.get_z(), holder.attach_new_node("hand")
    FloatingFollow(world, crate, hand, Drive.preset("hand"), holder=holder)
    assert run(world, 3, holder.get_z).max() < height + 0.05


def test_a_holder_must_be_another_body_of_the_world(world):
    body, other, target = box(world), box(world, (2, 0, 0)), marker(world)
    for holder, drive, cause in [
        (body, None, "its own holder"),
        (target, None, "holder must be a rigid body"),
        (other, ClassicDrive(), "no reaction"),
    ]:
        with pytest.raises(FollowRigError, match=cause):
            FloatingFollow(world, body, target, drive, holder=holder)
    assert world.followers == ()


@pytest.mark.parametrize("speed", [2, 30])
def test_a_hit_is_told_with_its_speed_and_momentum_however_it_was_caught(world, speed):
    wall, hits = box(world, (2, 0, 0), (0.02, 4, 4), mass=0), []
    body = box(world, size=(0.1, 0.5, 0.5), mass=4)
    follower = FloatingFollow(world, body, marker(world), Drive(jump_speed=math.inf))
    follower.on_hit.connect(lambda _, contact: hits.append(contact))
    world.on_step.connect(lambda _: follower.target.set_x(min(speed * world.time, 2.5)))
    run(world, 1.5)
    (hit,) = hits
    assert hit.bodies == (body, wall)
    assert hit.speed == pytest.approx(speed, rel=0.05)
    assert hit.impulse == pytest.approx(4 * speed, rel=0.25)
