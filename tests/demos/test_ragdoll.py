"""Plays the scene of the `ragdoll` demo."""

import numpy as np
import pytest
from panda3d.core import LVector3f
from support.actors import MODELS, joint_matrices, tick  # noqa: F401
from support.ragdolls import astronaut
from support.skinning import drawn_vertices

from demos.ragdoll import SIZE, SPEED, TRACK, Scene
from followrig import FollowRigError, JointTarget


def play(scene, advance_clock, seconds):
    for _ in range(round(seconds * 30)):
        advance_clock(1 / 30)
        scene.advance(1 / 30)


def head_height(scene):
    return joint_matrices(scene.ragdoll.visible, ["Head"])[0, 3, 2]


def test_it_walks_through_the_course_is_knocked_down_and_gets_up(tick):  # noqa: F811
    scene, hits = Scene(), []
    with scene.world:
        scene.ragdoll.on_hit.connect(lambda _, joint, impulse: hits.append(joint))
        play(scene, tick, 5)
        assert "Head" in hits  # a bag
        assert any(joint.startswith(("Foot", "Shin")) for joint in hits)  # a crate
        assert not scene.ragdoll.down
        assert scene.actor.get_pos().xy.length() == pytest.approx(TRACK, abs=0.3)

        behind = scene.actor.get_quat().get_forward()
        scene.throw(scene.ragdoll.bodies["Chest"].get_pos() + behind, LVector3f(-behind))
        play(scene, tick, 1.5)
        assert scene.ragdoll.down
        assert head_height(scene) < 0.8
        play(scene, tick, 3)
        assert not scene.ragdoll.down
        assert head_height(scene) > 1.25

        scene.fall(0)
        play(scene, tick, 2.5)
        assert scene.ragdoll.down  # until the key is pressed
        scene.get_up()
        play(scene, tick, 2)
        assert not scene.ragdoll.down


@pytest.mark.parametrize("kind", ["gltf", "egg"])
def test_another_character_is_scaled_and_stood_on_the_track(request, tick, kind):  # noqa: F811
    file = MODELS / "panda-model.egg.pz"
    if kind == "gltf":
        file = request.getfixturevalue("shared_gltf") / "khronos" / "Fox.glb"
    scene = Scene(model=str(file))
    with scene.world:
        play(scene, tick, 0.3)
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
