import itertools
import math

import numpy as np
import pytest
from direct.showbase.MessengerGlobal import messenger
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import AsyncTaskManager, ClockObject, ConfigVariableInt, NodePath, TransformState
from support.scenes import G, H, box, box_mesh, floor, marker, position, run

from followrig import FloatingFollow, FollowRigError, World


def own_body(bullet, parent):
    node = BulletRigidBodyNode("own")
    node.add_shape(BulletBoxShape((0.2, 0.2, 0.2)))
    node.set_mass(2)
    path = parent.attach_new_node(node)
    bullet.attach(node)
    return path


def test_a_step_leaves_the_true_state(world):
    body = box(world)
    run(world, 1)
    assert world.time == 1
    assert body.get_z() == pytest.approx(-G * H * H * 120 * 121 / 2, rel=1e-5)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("frames", [[1 / 20], [1 / 144], [1 / 60], [0.001, 0.07, 0.013, 0.016]])
def test_no_time_is_lost(world, frames):
    for dt in itertools.islice(itertools.cycle(frames), 1440):
        world.advance(dt)
    assert world.time == pytest.approx(1440 * np.mean(frames), abs=1e-9)


def test_a_stall_is_caught_up_by_a_quarter_second_and_no_more(world):
    world.advance(30)
    world.advance(0)
    assert world.time == 0.25


def test_pause_and_time_scale(world):
    world.paused = True
    world.advance(0.1)
    assert world.time == 0
    world.step()
    world.paused, world.time_scale = False, 0.25
    world.advance(0.2)
    assert world.time == pytest.approx(H + 0.05)


@pytest.mark.parametrize("own", [False, True])
def test_models_do_not_judder_at_144_fps(own):
    with World(gravity=(0, 0, 0)) as world:
        model = box_mesh()
        if own:
            body = own_body(world.bullet, world.root)
            model.reparent_to(body)
            world.smooth(body)
        else:
            body = world.add_body(model)
        body.node().set_linear_velocity((3, 0, 0))
        body.node().set_angular_velocity((0, 0, 1))
        seen = []
        for _ in range(200):
            world.advance(1 / 144)
            seen.append((model.get_x(world.root), math.radians(model.get_h(world.root))))
            assert seen[-1][0] == pytest.approx(3 * world.display_time, abs=1e-4)
            assert body.get_x() == pytest.approx(3 * world.time, abs=1e-4)
        assert np.diff(seen, axis=0)[2:] * 144 == pytest.approx(np.tile((3, 1), (197, 1)), rel=0.01)
        world.step()
        assert position(model) == pytest.approx(position(body), abs=1e-6)


def test_a_teleported_model_is_not_smeared(world):
    model = box_mesh()
    body = world.add_body(model)
    world.advance(0.03)
    body.set_x(100)
    world.advance(0.01)
    assert position(model)[0] == pytest.approx(100)


def test_two_worlds_live_side_by_side_and_change_no_setting():
    iterations = ConfigVariableInt("bullet-solver-iterations").value
    with World() as earth, World(rate=60, gravity=(0, 0, 1)) as other:
        first, second = box(earth), box(other)
        run(earth, 1, lambda: other.advance(H))
        assert (first.get_z(), second.get_z()) == pytest.approx((-4.946, 0.508), abs=1e-3)
        assert tuple(other.up) == (0, 0, -1)
        with pytest.raises(FollowRigError, match="not attached"):
            FloatingFollow(earth, second, marker(earth))
    assert ConfigVariableInt("bullet-solver-iterations").value == iterations == 10


def test_an_adopted_world_is_given_back_as_it_was():
    bullet, scene = BulletWorld(), NodePath("render")
    bullet.set_gravity(0, -3, 0)
    own = own_body(bullet, scene)
    with World(scene, bullet=bullet) as world:
        box(world, (9, 0, 0))
        follower = FloatingFollow(world, own, NodePath("anywhere"))
        run(world, 0.1)
        assert follower.error < 1e-6
        assert tuple(world.gravity) == (0, -3, 0)
    assert list(bullet.get_rigid_bodies()) == [own.node()]
    assert list(scene.get_children()) == [own]
    assert own.node().is_deactivation_enabled()
    with pytest.raises(FollowRigError, match="closed"):
        world.step()


def test_bodies_and_targets_under_moving_and_scaled_parents(world):
    ship, crane = marker(world, (5, 0, 0)), marker(world, (0, 3, 0))
    ship.set_hpr_scale(30, 10, 0, 2, 2, 2)
    crane.set_hpr_scale(0, 0, 45, 1, 2, 3)
    target = crane.attach_new_node("hook")
    target.set_pos_hpr(1, 1, 1, 20, 30, 0)
    follower = FloatingFollow(world, own_body(world.bullet, ship), target, control_point=(1, 0, 0))
    run(world, 2)
    assert follower.error < 1e-3
    assert follower.angle_error < 0.01
    follower.body.node().set_deactivation_enabled(False)
    for _ in range(120):
        target.set_x(target, 0.001)
        ship.set_pos_hpr(ship, 0.05, 0, 0, 1, 0, 0)
        world.step()
        assert follower.error < 1e-3


def test_a_follower_can_chase_another_body_at_any_frame_rate():
    def final(fps):
        with World() as world:
            leader = box(world, (0, 0, 0))
            leader.node().set_linear_velocity((3, 0, 9))
            follower = FloatingFollow(
                world, box(world, (0, 2, 0)), leader, control_point=(0, -2, 0)
            )
            for _ in range(fps):
                world.advance(1 / fps)
            return follower.error, *position(follower.body)

    assert final(20) == final(120)
    assert final(20)[0] < 0.04


def test_start_runs_it_as_a_task(world):
    clock, tasks = ClockObject.get_global_clock(), AsyncTaskManager.get_global_ptr()
    mode = clock.get_mode()
    clock.set_mode(ClockObject.M_non_real_time)
    clock.set_dt(0.05)
    try:
        world.start()
        world.start()
        for frame in range(8):
            if frame == 4:
                world.stop()
            clock.tick()
            tasks.poll()
    finally:
        clock.set_mode(mode)
    assert world.time == pytest.approx(0.2)


def test_old_transforms_are_freed(world):
    for x in range(20):
        box(world, (x, 0, 0))
    run(world, 0.1)
    before = TransformState.get_num_states()
    run(world, 2)
    assert TransformState.get_num_states() < before + 200


def test_an_overlap_does_not_launch_a_body(world):
    floor(world)
    body = box(world, (0, 0, 0.2), (1, 1, 1))
    assert run(world, 1, body.get_z).max() < 0.51


def test_a_callback_that_raises_stops_neither_the_others_nor_the_frame(world):
    seen = []
    failing = world.on_step.connect(lambda _: 1 / 0)
    world.on_step.connect(lambda _: seen.append(world.time))
    with pytest.raises(ZeroDivisionError):
        world.advance(3 * H)
    world.on_step.disconnect(failing)
    world.step()
    assert seen == pytest.approx([H, 2 * H, 3 * H, 4 * H])


def test_stepping_from_a_callback_is_refused_and_closing_is_not(world):
    nested = world.on_step.connect(World.step)
    with pytest.raises(FollowRigError, match="callbacks"):
        world.step()
    world.on_step.disconnect(nested)
    FloatingFollow(world, world.add_body(box_mesh()), marker(world))
    world.before_step.connect(World.close)
    world.advance(0.1)
    assert world.time == H


def test_events_can_go_to_the_messenger(world):
    heard = []
    world.on_step.to_messenger("stepped")
    messenger.accept("stepped", world, heard.append)
    world.step()
    messenger.ignore("stepped", world)
    assert heard == [world]
    with pytest.raises(FollowRigError, match="connect"):
        world.on_step = print


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: World(rate=0), "rate.*0"),
        (lambda w: World(gravity=(0, math.nan, 0)), "gravity.*nan"),
        (lambda w: World(NodePath()), "root.*empty"),
        (lambda w: World(bullet="yes"), "'yes'"),
        (lambda w: w.advance(-1), "dt.*-1"),
        (lambda w: w.advance(math.nan), "dt.*nan"),
        (lambda w: setattr(w, "time_scale", -2), "time_scale.*-2"),
        (lambda w: w.remove_body(marker(w)), "rigid body"),
    ],
)
def test_bad_input_is_named(world, call, words):
    with pytest.raises(FollowRigError, match=words):
        call(world)


def test_a_change_of_gravity_reaches_sleeping_bodies(world):
    floor(world)
    crate = box(world, (0, 0, 0.25))
    run(world, 3)
    assert not crate.node().is_active()
    world.gravity = (0, 0, 4)
    run(world, 1)
    assert crate.get_z() == pytest.approx(0.25 + 4 / 2, abs=0.02)
