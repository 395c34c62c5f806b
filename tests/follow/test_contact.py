"""Followers that push, carry, and are held up."""

import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletGhostNode,
    BulletHingeConstraint,
    BulletRigidBodyNode,
    BulletSphereShape,
)
from panda3d.core import BitMask32, TransformState
from support.rates import assert_rate, seed_counts
from support.scenes import (
    G,
    H,
    box,
    box_mesh,
    floor,
    keyed_file,
    marker,
    position,
    run,
    turns,
    velocity,
)

from followrig import Drive, FloatingFollow, World, load_rig


def lift_with(world, load, drive=None, at=(0, 0)):
    lift = box(world, size=(2, 2, 0.2), mass=50)
    crate = box(world, (*at, 0.35), mass=load)
    return FloatingFollow(world, lift, marker(world), drive), crate


@pytest.mark.parametrize("at", [(0, 0), (0.7, 0.5)])
def test_a_lift_carries_a_rider_without_sag(world, at):
    follower, crate = lift_with(world, 80, at=at)
    run(world, 3)
    assert follower.error < 1e-3
    assert follower.angle_error < 0.05
    assert crate.get_z() == pytest.approx(0.35, abs=0.005)


def test_a_lift_too_weak_for_the_weight_sinks(world):
    follower, _ = lift_with(world, 80, Drive(max_force=0.9 * 130 * G))
    run(world, 3)
    assert follower.body.get_z() < -3
    assert follower.saturated == ("max_force",)
    assert velocity(follower.body)[2] == pytest.approx(-0.1 * G * 3, rel=0.25)


def test_a_lift_just_strong_enough_holds(world):
    follower, _ = lift_with(world, 80, Drive(max_force=1.1 * 130 * G))
    run(world, 4)
    assert follower.error < 5e-3


def test_a_heavy_follower_rests_on_a_thin_wall_then_catches_up_without_a_lurch(world):
    wall = box(world, (2, 0, 0), (0.05, 10, 10), mass=0)
    body, target = box(world, size=(1, 1, 1), mass=1000), marker(world)
    follower = FloatingFollow(world, body, target)
    told = []
    for name in ("on_blocked", "on_lost", "on_caught_up"):
        getattr(follower, name).connect(lambda _, name=name: told.append(name))
    run(world, 0.5)
    target.set_x(10)
    run(world, 3)
    assert run(world, 2, body.get_x) == pytest.approx(1.475, abs=2e-3)
    assert follower.blocked
    world.remove_body(wall)
    x, speed = run(world, 3, lambda: (body.get_x(), velocity(body)[0])).T
    assert np.diff(speed, prepend=0).max() / H < 1.02 * follower.drive.catch_up_acceleration
    assert x.max() < 10.01
    assert follower.error < 1e-3
    assert told == ["on_blocked", "on_lost", "on_caught_up"]
    assert not follower.blocked


def test_a_blocked_body_does_not_bounce_back_when_its_target_stops(world, tmp_path):
    box(world, (1, 0, 0), (0.1, 10, 10), mass=0)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 1], [(0, 0, 0), (5, 0, 0)]))
    body = box(world)
    FloatingFollow(world, body, rig.target("Target"))
    rig.play()
    run(world, 0.7)
    assert run(world, 1, body.get_x) == pytest.approx(0.7, abs=2e-3)


def test_a_blocked_door_stays_on_its_hinge(world, tmp_path):
    door = world.add_body(box_mesh((1, 0.06, 2), centre=(0.5, 0, 0)), mass=20)
    box(world, (0.5, 0.7, 0), (0.2, 0.2, 3), mass=0)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 2], None, turns([0, 1.5])))
    drive = Drive(max_torque=30)
    follower = FloatingFollow(world, door, rig.target("Target"), drive)
    rig.play()
    assert run(world, 4, lambda: follower.error).max() < 0.03
    assert follower.angle_error > 30
    assert follower.blocked


def projectile(world, kind):
    node = BulletRigidBodyNode(kind)
    small = BulletBoxShape((0.05, 0.05, 0.05))
    if kind == "hull":
        return world.add_body(box_mesh((0.1, 0.1, 0.1), (0, 0, 0.2)), shape="hull")
    if kind == "offset":
        node.add_shape(small, TransformState.make_pos((0.1, 0.02, 0)))
    elif kind == "compound":
        for y in (-0.15, 0.15):
            node.add_shape(BulletSphereShape(0.04), TransformState.make_pos((0, y, 0)))
    else:
        node.add_shape({"box": small, "rod": BulletBoxShape((0.5, 0.02, 0.02))}[kind])
    node.set_mass(1)
    path = world.root.attach_new_node(node)
    world.bullet.attach(node)
    return path


@pytest.mark.sweep(4)
@pytest.mark.parametrize("kind", ["box", "offset", "compound", "hull", "rod"])
@pytest.mark.parametrize("wall", ["box", "mesh"])
@pytest.mark.parametrize("speed", [9, 23, 50, 80, 95])
def test_a_small_fast_follower_never_tunnels(world, tmp_path, kind, wall, speed):
    world.add_body(box_mesh((0.02, 90, 90), (5.03, 0, 0)), mass=0, shape=wall)
    path = keyed_file(tmp_path / "a.glb", [0, 20 / speed], [(0, 0, 0), (20, 2, 0)], turns([0, 1]))
    rig, body = load_rig(world, path), projectile(world, kind)
    FloatingFollow(world, body, rig.target("Target"), Drive(max_speed=speed + 1))
    rig.play()
    x, fast = run(world, 1.5, lambda: (body.get_x(), velocity(body)[0])).T
    assert fast.max() > 0.99 * speed
    assert 4.4 < x[-1] <= x.max() < 5.15


@seed_counts(2, 30)
@pytest.mark.parametrize("kind", ["offset", "hull", "rod"])
def test_one_that_spins_off_a_thin_mesh_stays_on_its_side(tmp_path, kind, count):
    def throw(random):
        speed, at = random.uniform((30, 5), (95, 5.5))
        path = keyed_file(
            tmp_path / "a.glb", [0, 20 / speed], [(0, 0, 0), (20, 2, 0)], turns([0, 1])
        )
        with World() as world:
            world.add_body(box_mesh((0.02, 90, 90), (at, 0, 0)), mass=0, shape="mesh")
            rig, body = load_rig(world, path), projectile(world, kind)
            FloatingFollow(world, body, rig.target("Target"), Drive(max_speed=speed + 1))
            rig.play()
            assert run(world, 1.5, body.get_x).max() < at + 0.12

    assert_rate(throw, count)


def test_catching_up_at_two_hundred_metres_a_second_does_not_tunnel(world):
    box(world, (30, 0, 0), (0.05, 9, 9), mass=0)
    body = projectile(world, "offset")
    drive = Drive(max_speed=200, catch_up_speed=200, catch_up_acceleration=1e4, frequency=10)
    FloatingFollow(world, body, marker(world, (100, 0, 0)), drive)
    x, speed = run(world, 2, lambda: (body.get_x(), velocity(body)[0])).T
    assert speed.max() == pytest.approx(200)
    assert x.max() < 30


def test_ghosts_and_masked_bodies_neither_stop_a_fast_follower_nor_hide_a_wall(world, tmp_path):
    ghost = BulletGhostNode("trigger")
    ghost.add_shape(BulletBoxShape((0.01, 5, 5)))
    world.root.attach_new_node(ghost).set_x(4.95)
    world.bullet.attach(ghost)
    box(world, (2, 0, 0), (0.1, 9, 9), mass=0).set_collide_mask(BitMask32.bit(3))
    box(world, (5, 0, 0), (0.02, 9, 9), mass=0)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 0.5], [(0, 0, 0), (22, 0, 0)]))
    body = projectile(world, "box")
    body.set_collide_mask(BitMask32.bit(1))
    follower = FloatingFollow(world, body, rig.target("Target"))
    rig.play()
    assert run(world, 0.1, lambda: follower.error).max() < 1e-4
    run(world, 1)
    assert body.get_x() == pytest.approx(4.94, abs=0.01)
    assert ghost.get_into_collide_mask() == BitMask32.all_on()


def test_a_fast_follower_knocks_a_thin_loose_thing_along(world, tmp_path):
    world.gravity = (0, 0, 0)
    card = box(world, (5, 0, 0), (0.02, 1, 1), mass=0.2)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 0.5], [(0, 0, 0), (20, 0, 0)]))
    body = projectile(world, "box")
    FloatingFollow(world, body, rig.target("Target"))
    rig.play()
    assert run(world, 0.3, lambda: card.get_x() - body.get_x()).min() > 0


@pytest.mark.sweep(1)
@seed_counts(5, 40)
@pytest.mark.parametrize("size", [0.5, 1])
def test_a_capped_pusher_does_not_eject_a_light_crate(size, count):
    def push(random):
        height, goal = size * random.uniform(0.5, 0.6), random.uniform(2.4, 5)
        with World() as world:
            floor(world)
            box(world, (3.5, 0, 1), (1, 6, 2), mass=0)
            crate = box(world, (2, 0, 0.25))
            pusher = box(world, (0, 0, height), (size,) * 3, mass=100)
            FloatingFollow(world, pusher, marker(world, (goal, 0, height)), Drive(max_force=1000))
            assert run(world, 6, lambda: np.linalg.norm(velocity(crate))).max() < 4
            # The crash may throw it aside, but it must end flat on the wall, behind the pusher.
            assert position(crate)[[0, 2]] == pytest.approx((2.75, 0.25), abs=0.01)
            assert abs(crate.get_y()) < size / 4
            assert abs(pusher.get_x() + size / 2 - 2.5) < 5e-3
            assert np.abs(run(world, 1, lambda: velocity(crate))).max() < 0.05

    assert_rate(push, count, 0.9)  # About one crate in forty ends tilted.


def test_a_pusher_too_weak_to_fly_still_drags_itself_along(world):
    floor(world)
    pusher = box(world, (0, 0, 0.5), (1, 1, 1), mass=100)
    follower = FloatingFollow(world, pusher, marker(world, (5, 0, 0.5)), Drive(max_force=700))
    run(world, 8)
    assert follower.error < 0.05


@pytest.mark.sweep(2)
@pytest.mark.parametrize("source", ["seam", "step", "seek", "node", "rig"])
@pytest.mark.parametrize("fps", [30, 120])
def test_a_small_jump_does_not_throw_the_load(world, tmp_path, source, fps):
    follower, crate = lift_with(world, 10)
    depth, kind = (0.2, "STEP") if source == "step" else (-0.2, "LINEAR")
    rig = load_rig(
        world, keyed_file(tmp_path / "a.glb", [0, 2], [(0, 0, 0), (0, 0, depth)], None, kind)
    )
    if source != "node":
        follower.target = rig.target("Target")
        rig.play(loop=source == "seam")
    speeds = []
    world.on_step.connect(lambda _: speeds.append(velocity(crate)[2]))
    for frame in range(3 * fps):
        if frame == 2 * fps and source == "seek":
            rig.seek(0)
        elif frame == 2 * fps and source in ("node", "rig"):
            (rig.root if source == "rig" else follower.target).set_z(0.2)
        world.advance(1 / fps)
    assert 0.5 < max(speeds) < 2


@pytest.mark.sweep(6)
@pytest.mark.parametrize("nudge", [0.005, 0.017, 0.03, 0.05, 0.1])
@pytest.mark.parametrize("fps", [20, 60, 120])
def test_no_nudge_of_a_node_path_throws_the_load(world, nudge, fps):
    follower, crate = lift_with(world, 5)
    speeds = []
    world.on_step.connect(lambda _: speeds.append(velocity(crate)[2]))
    for frame in range(fps):
        follower.target.set_z(nudge * (frame >= fps // 2))
        world.advance(1 / fps)
    assert max(speeds) < 2


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    "drive", [Drive(), Drive(max_torque=40), Drive(max_force=400, max_torque=40)]
)
@pytest.mark.parametrize("crate", [None, 5, 200])
def test_a_door_on_a_real_hinge_comes_back_shut(world, tmp_path, drive, crate):
    floor(world, -1.05)
    door = world.add_body(box_mesh((1, 0.06, 2), centre=(0.5, 0, 0)), mass=20)
    world.bullet.attach(BulletHingeConstraint(door.node(), (-0.5, 0, 0), (0, 0, 1)))
    if crate:
        box(world, (0.5, 0.7, -0.8), mass=crate)
    times = np.linspace(0, 4, 97)
    swing = turns(0.8 * (1 - np.cos(times * np.pi / 2)))
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", times, None, swing))
    follower = FloatingFollow(world, door, rig.target("Target"), drive)
    rig.play()
    assert run(world, 7, door.get_h).min() > -2
    assert run(world, 3, lambda: follower.angle_error).max() < 0.1


def test_a_character_controller_that_the_platform_ignores_is_lifted(world, tmp_path):
    platform = box(world, size=(3, 3, 0.2), mass=100)
    node = BulletCharacterControllerNode(BulletCapsuleShape(0.3, 1.1), 0.3)
    player = world.root.attach_new_node(node)
    player.set_pos(0.5, 0, 1.2)
    player.set_collide_mask(BitMask32.bit(1))
    platform.set_collide_mask(~BitMask32.bit(1))
    node.set_use_ghost_sweep_test(False)
    world.bullet.attach(node)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [1, 3], [(0, 0, 0), (0, 0, 3)]))
    follower = FloatingFollow(world, platform, rig.target("Target"))
    rig.play()
    assert run(world, 4, lambda: follower.error).max() < 1e-3
    assert player.get_z() == pytest.approx(3.95, abs=0.05)


@pytest.mark.parametrize("policy", ["chase", "release", "teleport"])
def test_what_a_lost_follower_does(world, policy):
    floor(world, -0.25)
    box(world, (1, 0, 0), (0.1, 20, 20), mass=0)
    drive = Drive(lost_distance=2, lost_time=1, when_lost=policy)
    follower = FloatingFollow(world, box(world), marker(world, (4, 0, 1)), drive)
    lost, released = [], []
    follower.on_lost.connect(lambda _: lost.append(world.time))
    follower.on_released.connect(lambda _, why: released.append(why))
    run(world, 4)
    assert lost == [pytest.approx(1, abs=1.5 * H)]
    assert released == (["lost"] if policy == "release" else [])
    x, _, z = position(follower.body)
    assert x == pytest.approx(4 if policy == "teleport" else 0.7, abs=0.1)
    assert (z < 0.01) == (policy == "release")


@pytest.mark.parametrize("torque", [40, 100, np.inf])
def test_a_door_on_a_real_hinge_does_not_swing_past_its_target(world, torque):
    door = world.add_body(box_mesh((1, 0.08, 2), centre=(0.5, 0, 1)), mass=25)
    target = marker(world)
    world.bullet.attach(BulletHingeConstraint(door.node(), (-0.5, 0, 0), (0, 0, 1)))
    FloatingFollow(world, door, target, Drive(max_torque=torque, position_weights=(0, 0, 0)))
    run(world, 0.1)
    target.set_h(90)
    headings = run(world, 3, door.get_h)
    assert headings.max() < 90.9
    assert headings[-1] == pytest.approx(90, abs=0.1)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("load", "x", "y"), [(200, 0.7, 0), (375, 0.7, 0), (150, 0.7, 0.7)])
def test_a_heavy_load_near_the_edge_does_not_rock_its_platform(world, load, x, y):
    follower = FloatingFollow(world, box(world, size=(2, 2, 0.2), mass=50), marker(world))
    crate = box(world, (x, y, 0.35), mass=load)
    run(world, 5)
    errors = run(world, 1, lambda: (follower.error, follower.angle_error))
    assert (errors.max(0) < (5e-4, 0.02)).all()
    assert position(crate) == pytest.approx((x, y, 0.35), abs=0.02)
