"""Plays the scene of the `ragdoll` demo."""

import numpy as np
import pytest
from panda3d.core import LVector3f
from support.actors import MODELS, joint_matrices
from support.ragdolls import astronaut, play
from support.skinning import drawn_vertices
from support.xvfb import play as in_a_window

from demos.ragdoll import GET_UP, SHOVE, SIZE, SPEED, TRACK, Pilot, Scene
from followrig import FollowRigError, JointTarget


def head_height(scene):
    return joint_matrices(scene.ragdoll.visible, ["Head"])[0, 3, 2]


@pytest.mark.slow
def test_it_walks_through_the_bags_and_over_the_deck_is_knocked_down_and_gets_up():
    scene, hits, events = Scene(), [], []
    with scene.world as world:
        Pilot(scene)
        scene.ragdoll.on_hit.connect(lambda _, joint, impulse: hits.append(joint))
        scene.ragdoll.on_knocked_down.connect(lambda _: events.append("down"))
        scene.ragdoll.on_recovered.connect(lambda _: events.append("up"))
        heights = play(world, 8, lambda: scene.player.position.z, fps=30)
        assert "Head" in hits  # a bag
        assert heights.max() == pytest.approx(0.195, abs=0.03)  # the deck
        assert events == []
        assert scene.player.position.xy.length() == pytest.approx(TRACK, abs=0.3)

        assert play(world, 4.5, lambda: head_height(scene), fps=30).min() < 0.7  # the boom
        assert scene.actor.getCurrentAnim() in GET_UP
        play(world, 3, fps=30)
        assert events == ["down", "up"]
        assert head_height(scene) > 1.25


@pytest.mark.slow
def test_a_ball_makes_it_stumble_and_a_key_drops_it():
    scene = Scene()
    with scene.world as world:
        scene.throw(scene.player.position + LVector3f(0, -2, 1.2), LVector3f(0, 1, 0))
        play(world, 0.4, fps=30)
        assert scene.ragdoll.stumbling
        scene.fall(0)
        play(world, 2, fps=30)
        assert head_height(scene) < 0.8
        scene.get_up()
        play(world, 3.2, fps=30)
        assert not scene.ragdoll.down


@pytest.mark.slow
def test_it_shoves_the_bystander_in_front_of_it():
    scene = Scene()
    with scene.world as world:
        scene.player.teleport((2.06, -7.3, 0.3))
        play(world, 0.3, fps=30)
        scene.shove(SHOVE)
        play(world, 0.1, fps=30)
        assert [other.stumbling for other in scene.bystanders] == [False, True, False]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["gltf", "egg"])
def test_another_character_is_scaled_and_stood_on_the_track(request, kind):
    file = MODELS / "panda-model.egg.pz"
    if kind == "gltf":
        file = request.getfixturevalue("shared_gltf") / "khronos" / "Fox.glb"
    scene = Scene(model=str(file))
    with scene.world:
        play(scene.world, 0.3)
        skin = drawn_vertices(scene.ragdoll.visible)
        assert np.ptp(skin, axis=0).max() == pytest.approx(SIZE, rel=0.15)
        assert skin[:, 2].min() == pytest.approx(0, abs=0.05)


def test_a_missing_model_is_named():
    for name in ("nobody.glb", "nobody.bam"):
        with pytest.raises(FollowRigError, match="nobody"):
            Scene(model=name)


def test_the_astronauts_planted_foot_does_not_slide():
    actor, places = astronaut(), []
    foot = JointTarget(actor, "Foot.L")
    for seconds in np.linspace(0.13, 0.35, 8):
        actor.pose("Walk", seconds * actor.getFrameRate("Walk"))
        actor.set_y(-SPEED * seconds)
        places.append(tuple(foot.matrix.get_row3(3)))
    assert np.ptp(places, axis=0).max() < 0.002


@pytest.mark.slow
def test_keys_steer_it_drop_it_and_run_time_backward(tmp_path):
    with in_a_window("from demos.ragdoll import show; scene = show(stage)", tmp_path) as game:
        start = game.ask("tuple(scene.player.position)")
        game.key_down("w")
        game.wait_until(f"(scene.player.position - {start}).length() > 0.3")
        game.key_up("w")
        game.click()
        game.key("l")
        game.wait_until("scene.ragdoll.down and scene.balls")
        game.key_down("BackSpace")
        game.wait_until("not (scene.ragdoll.down or scene.balls)")
        assert game.ask("scene.ragdoll.strength") == 1
