"""Conveyors, against Coulomb friction: a load gains mu * g each second until it keeps pace."""

import numpy as np
import pytest
from panda3d.bullet import BulletPlaneShape, BulletSphereShape
from panda3d.core import LMatrix4f
from support.ragdolls import astronaut
from support.scenes import G, box, box_mesh, floor, marker, position, run, spin, velocity

from followrig import (
    Drive,
    FloatingFollow,
    FollowRigWarning,
    Ragdoll,
    Snapshot,
    Tether,
    Walker,
    World,
)

FRICTION = 0.25
"""Between two bodies that each have Bullet's default of 0.5."""
SHAPES = ["box", "hull", "mesh", "plane"]


def belt(world, speed=(0, 0, 0), shape="box"):
    """Its top is at a height of 0."""
    if shape == "plane":
        body = world.add_body(marker(world), mass=0, shape=BulletPlaneShape((0, 0, 1), 0))
    else:
        body = world.add_body(box_mesh((40, 8, 0.5), (0, 0, -0.25)), mass=0, shape=shape)
    body.node().set_linear_velocity(speed)
    return body


@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_crate_is_dragged_up_to_speed_and_the_belt_stays_put(rate, shape):
    with World(rate=rate) as world:
        conveyor, crate = belt(world, (2, 0, 0), shape), box(world, (-5, 1, 0.25), mass=5)
        placed = conveyor.get_transform()
        speeds = run(world, 2, lambda: velocity(crate)[0])
        assert speeds[: rate // 2].mean() == pytest.approx(FRICTION * G / 4, rel=0.05)
        assert speeds[rate:].mean() == pytest.approx(2, rel=0.01)
        travel = 2 * 2 - 2**2 / (2 * FRICTION * G)
        assert position(crate) == pytest.approx((-5 + travel, 1, 0.25), abs=0.05)
        node = conveyor.node()
        assert conveyor.get_transform() == placed
        assert (node.get_mass(), node.is_static(), node.is_kinematic()) == (0, True, False)
        assert tuple(node.get_linear_velocity()) == (2, 0, 0)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", ["box", "mesh"])
def test_a_slow_belt_wakes_a_stack_keeps_it_going_and_lets_it_sleep_once_stopped(world, shape):
    conveyor, _ = belt(world, shape=shape), floor(world, top=-0.5)
    crates = [box(world, (0, 0, z)) for z in (0.25, 0.75)]
    beside = box(world, (0, 5, -0.25))
    run(world, 2.5)
    assert not crates[0].node().is_active()
    conveyor.node().set_linear_velocity((0.1, 0, 0))
    run(world, 4)
    assert [crate.get_x() for crate in crates] == pytest.approx([0.4, 0.4], abs=0.02)
    assert not beside.node().is_active()
    conveyor.node().set_linear_velocity((0, 0, 0))
    run(world, 2.3)
    assert not crates[0].node().is_active()


@pytest.mark.parametrize("shape", ["box", "hull", "mesh"])
@pytest.mark.parametrize("end", [-1, 1])
def test_the_end_of_a_belt_is_a_wall_that_neither_swallows_nor_shoves(world, shape, end):
    floor(world, top=-0.5)
    belt(world, (2, 0, 0), shape)
    crate = box(world, (end * 20.4, 0, -0.35), (0.3, 0.3, 0.3))
    world.gravity = (-end * 4, 0, -G)
    run(world, 1)
    assert run(world, 0.5, crate.get_x) == pytest.approx(end * 20.15, abs=0.005)


@pytest.mark.parametrize("degrees", [-10, 10])
def test_a_sloping_belt_with_a_level_velocity_carries_along_its_slope(world, degrees):
    conveyor, crate = belt(world, (1, 0, 0), "mesh"), box(world, (0, 0, 0.25))
    conveyor.node().set_friction(2)
    for body in (conveyor, crate):
        body.set_mat(body.get_mat() * LMatrix4f.rotate_mat(degrees, (0, 1, 0)))
    run(world, 0.5)
    along, _, height = run(world, 1, lambda: tuple(crate.get_pos(conveyor))).T
    assert np.ptp(height) < 0.002
    assert np.ptp(along) == pytest.approx(np.cos(np.radians(degrees)), rel=0.02)


def test_a_crate_that_was_put_to_sleep_as_it_was_made_is_carried_too(world):
    belt(world, (1, 0, 0))
    crate = box(world, (0, 0, 0.249))
    crate.node().set_active(False)
    run(world, 1)
    assert velocity(crate)[0] == pytest.approx(1, rel=0.01)


def test_a_ball_ends_up_rolling_at_two_sevenths_of_the_belts_speed(world):
    belt(world, (2, 0, 0))
    ball = world.add_body(marker(world, (0, 0, 0.2)), shape=BulletSphereShape(0.2))
    run(world, 1)
    assert velocity(ball)[0] == pytest.approx(2 * 2 / 7, rel=0.01)


def test_a_static_body_with_a_spin_is_a_turntable(world):
    table, crate = belt(world), box(world, (2, 0, 0.25))
    table.node().set_angular_velocity((0, 0, 0.5))
    run(world, 2)
    assert spin(crate)[2] == pytest.approx(0.5, rel=0.05)
    assert velocity(crate) == pytest.approx(np.cross((0, 0, 0.5), position(crate)), abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["box", "mesh"])
def test_a_limp_ragdoll_a_walker_and_a_followers_load_keep_pace(world, shape):
    belt(world, (1.5, 0, 0), shape)
    actor = astronaut()
    actor.reparent_to(world.root)
    ragdoll, walker = Ragdoll(world, actor), Walker(world, (0, 3, 0))
    ragdoll.strength = 0
    tray, load = box(world, (0, -3, 0.1), (1, 1, 0.2), mass=20), box(world, (0, -3, 0.45))
    FloatingFollow(
        world,
        tray,
        marker(world, (0, -3, 0.1)),
        Drive(position_weights=(0, 1, 0), gravity_compensation=0, load_compensation=0),
    )
    run(world, 4)
    riders = [*ragdoll.bodies.values(), tray, load]
    before, walked = np.array([position(body) for body in riders]), walker.position.x
    run(world, 2)
    moved = np.array([position(body) for body in riders]) - before
    assert moved[:, 0] == pytest.approx(3, abs=0.05)
    # A limb may still be sinking, so the ragdoll's other moves are judged as a whole.
    wholes = np.array([moved[:-2].mean(0), *moved[-2:]])
    assert wholes == pytest.approx(np.tile((3, 0, 0), (3, 1)), abs=0.05)
    assert walker.position.x - walked == pytest.approx(3, abs=0.01)


def test_a_tether_that_is_tied_to_a_belt_holds_a_crate_against_its_friction(world):
    conveyor, crate = belt(world, (2, 0, 0)), box(world, (1, 0, 0.25), mass=4)
    post = conveyor.attach_new_node("post")
    post.set_pos(world.root, 0, 0, 0.25)
    tether = Tether(world, crate, post, length=2)
    run(world, 3)
    assert crate.get_x() == pytest.approx(2, abs=0.01)
    assert run(world, 0.5, lambda: tether.tension).mean() == pytest.approx(
        FRICTION * 4 * G, rel=0.05
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_a_belt_runs_on_from_a_snapshot_in_a_world_where_it_never_started(shape):
    with World() as first, World() as second:
        (conveyor, crate), (_, twin) = (
            (belt(world, shape=shape), box(world, (0, 0, 0.25))) for world in (first, second)
        )
        run(first, 2.3)
        stopped = first.snapshot()
        conveyor.node().set_linear_velocity((0.5, 0, 0))
        second.restore(Snapshot.from_bytes(first.snapshot().to_bytes()))
        for world in (first, second):
            run(world, 1)
        assert crate.get_x() == pytest.approx(0.5 - 0.5**2 / (2 * FRICTION * G), abs=0.02)
        assert twin.get_x() == pytest.approx(crate.get_x(), abs=0.01)
        first.restore(stopped)
        run(first, 0.5)
        assert crate.get_x() == pytest.approx(0, abs=0.001)


def test_the_frame_rate_changes_nothing():
    def ride(fps):
        with World() as world:
            belt(world, (0.3, 0.1, 0))
            crate = box(world, (0, 0, 0.5))
            for _ in range(3 * fps):
                world.advance(1 / fps)
            return tuple(crate.get_pos())

    assert ride(20) == ride(60) == ride(240)


def test_a_body_that_is_frozen_as_it_moves_is_no_conveyor(world):
    raft = box(world, (0, 0, -0.25), (9, 9, 0.5), mass=100)
    raft.node().set_linear_velocity((3, 0, 0))
    world.step()
    raft.node().set_mass(0)
    crate = box(world, (0, 0, 0.25))
    run(world, 1)
    assert crate.get_x() == pytest.approx(0, abs=0.001)


def test_an_infinite_belt_is_set_aside_and_spoils_nothing(world):
    belt(world, (np.inf, 0, 0))
    crate = box(world, (0, 0, 0.25))
    with pytest.warns(FollowRigWarning, match="not finite"):
        run(world, 0.5)
    assert position(crate) == pytest.approx((0, 0, 0.25 - G / 8), abs=0.03)
