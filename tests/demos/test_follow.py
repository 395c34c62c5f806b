"""Plays the scene of the `follow` demo."""

import numpy as np
import pytest
from panda3d.core import LPoint3f
from support.xvfb import play

from demos.follow import Scene
from models.follow import LOOP, PIT, WALL

RADIUS = 0.6  # the chaser's
WALL_FACE = WALL[0] - 0.11
CRATES = [f"Crate {number}" for number in range(1, 16)]


@pytest.fixture
def scene():
    scene = Scene()
    yield scene
    scene.world.close()


def steps_until(scene, seconds):
    while scene.world.time < seconds - 1e-9:
        scene.world.step()
        yield scene.world.time


def run_until(scene, seconds):
    for _ in steps_until(scene, seconds):
        pass


def test_the_chaser_is_held_by_the_wall_ploughs_through_the_crates_and_catches_up(scene):
    events, follower = [], scene.follower
    follower.on_blocked.connect(lambda _: events.append("blocked"))
    follower.on_caught_up.connect(lambda _: events.append("caught up"))
    run_until(scene, 2.4)
    assert scene.body.get_x() == pytest.approx(WALL_FACE - RADIUS, abs=0.01)
    assert follower.error > 2 and events[-1] == "blocked"
    assert max(scene.rig.followers[name].error for name in CRATES) < 0.01

    run_until(scene, 6)
    assert sum(scene.rig.followers[name].error > 0.5 for name in CRATES) >= 8
    assert events[-1] == "caught up"
    assert max(follower.error for _ in steps_until(scene, 7)) < 1e-4


@pytest.mark.slow
def test_loop_after_loop_the_crates_restack_and_nothing_is_spilt(scene):
    rig = scene.rig
    for loop in (1, 2):
        errors, heights, headings = [], [], []
        for _ in steps_until(scene, loop * LOOP):
            errors.append(rig.followers["Lift"].error)
            heights.append(rig.body("Load").get_z() - rig.body("Lift").get_z())
            headings.append(rig.body("Paddle").get_h())
        assert max(errors[60:]) < 0.02 and np.ptp(heights) < 0.01
        assert np.ptp(np.unwrap(headings, period=360)) == pytest.approx(720, abs=2)
        assert max(rig.followers[name].error for name in CRATES) < 0.02
        for number in range(1, 17):
            assert (rig.body(f"Ball {number}").get_pos() - tuple(PIT)).length() < 2.5


@pytest.mark.slow
def test_the_three_modes_differ_as_the_demo_says(scene):
    scene.set_mode("Kinematic")
    run_until(scene, 2.4)
    assert scene.body.get_x() > WALL_FACE + 1
    scene.set_mode("ClassicDrive")
    run_until(scene, 6)
    assert 0.05 < np.mean([scene.follower.error for _ in steps_until(scene, 8)]) < 1
    scene.set_mode("Drive")
    run_until(scene, 10)
    assert scene.follower.error < 1e-4 and scene.follower.drive is scene.drive


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["Drive", "Kinematic"])
def test_the_target_can_be_taken_and_given_back(scene, mode):
    scene.set_mode(mode)
    run_until(scene, 6)
    scene.point_at(LPoint3f(500, -500, 0.9))
    run_until(scene, 9)
    assert tuple(scene.body.get_pos()) == pytest.approx((10, -7, 0.9), abs=0.01)
    scene.let_go()
    run_until(scene, 9.1)
    assert scene.follower.target is scene.keyed and not scene.taken


@pytest.mark.slow
def test_real_keys_and_mouse(tmp_path):
    with play("from demos.follow import show; scene = show(stage)", tmp_path) as game:
        for key, mode in (("2", "ClassicDrive"), ("3", "Kinematic"), ("1", "Drive")):
            game.key(key)
            game.wait_until(f"stage.status.startswith('{mode}:')")
            assert game.ask("scene.body.node().is_kinematic()") == (mode == "Kinematic")

        game.move(*game.ask("on_screen((3, 0, 0.9))"))
        game.button_down()
        game.wait_until("scene.taken")
        game.move(*game.ask("on_screen((4, 1, 0.9))"))
        game.wait_until("(scene.pointer.get_pos() - (4, 1, 0.9)).length() < 0.2")
        game.button_up()
        game.wait_until("scene.follower.target is scene.keyed")

        game.key("d")
        game.wait_until("stage.root.find('debug view/lines').node().get_num_geoms()")
        game.key("s")
        game.key("space")
        game.wait_until("scene.world.paused and scene.world.time_scale < 1")
        game.key("Escape")
        assert game.process.wait(60) == 0
