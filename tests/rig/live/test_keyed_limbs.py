"""Limbs that a file's properties ask for."""

import copy
import math

import numpy as np
import pytest
from support.limbs import place
from support.skinning import drawn_vertices

from followrig import FollowRigError, FollowRigWarning, World, load_actor, load_rig, model_path
from followrig.app.cli import main
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack

pytestmark = pytest.mark.filterwarnings("error")
SLOPE, LEVER = math.radians(20), (0.2, -0.35, 1.2)


def on_a_slope(path, extras, keys=(), walks=False):
    """The ground rises toward -Y, which the astronaut faces. `extras` are by node name."""
    document = read_gltf(model_path("astronaut.glb"))
    builder = repack(document, path)
    for name, own in extras.items():
        builder.json["nodes"][document.names.index(name)]["extras"] = own
    wanted = [clip.name for clip in document.clips].index("Walk" if walks else "Idle")
    builder.json["animations"] = [copy.deepcopy(document.json["animations"][wanted])]
    for name, key, times, values in keys:
        builder.add_channel(0, document.names.index(name), f"extras/{key}", times, values)
    if walks:
        ends = [(0, 0, 0), (0, math.tan(SLOPE), 1)]
        builder.add_channel(0, document.names.index("Astronaut"), "translation", [0, 1], ends)
    tilt = (-math.sin(SLOPE / 2), 0, 0, math.cos(SLOPE / 2))
    slab = builder.add_box((6, 1, 6), (0, -0.5, 0))
    builder.add_node("Slope", mesh=slab, rotation=tilt, extras={"mass": 0})
    builder.add_node("Lever", translation=(LEVER[0], LEVER[2], -LEVER[1]))
    return builder.save(path)


def sole_gap(rig):
    skin = drawn_vertices(rig.root, visible_only=True)
    skin = skin[np.abs(skin[:, 0]) < 1]
    return (skin[:, 2] + skin[:, 1] * math.tan(SLOPE)).min()


@pytest.mark.parametrize("ragdoll", [False, True])
def test_an_armature_that_is_keyed_up_a_slope_walks_on_it(world, tmp_path, ragdoll):
    extras = {"Astronaut": {"follow_limbs": True, "follow_ragdoll": ragdoll}}
    rig = load_rig(world, on_a_slope(tmp_path / "a.glb", extras, walks=True))
    rig.play()
    gaps = [world.advance(0.1) or sole_gap(rig) for _ in range(9)]
    assert np.abs(gaps[1:]).max() < 0.02


def test_a_keyed_reach_is_baked(tmp_path):
    extras = {
        "Astronaut": {"follow_limbs": True},
        "Hand.L": {"follow_reach": "Lever", "follow_reach_strength": 0},
        "Head": {"follow_reach": "Lever"},
    }
    keys = [("Hand.L", "follow_reach_strength", [0, 0.2, 0.4, 4], [0, 0, 1, 1])]
    source, baked = on_a_slope(tmp_path / "a.glb", extras, keys), tmp_path / "baked.glb"
    assert not main(["bake", str(source), "-o", str(baked), "--seconds", "1"])
    actor, gaps = load_actor(baked), []
    for share in (0.1, 0.8):
        clip = actor.getAnimNames()[0]
        actor.pose(clip, share * actor.getNumFrames(clip))
        gaps.append(np.linalg.norm(place(actor, "Hand.L") - LEVER))
    assert gaps[0] > 0.3
    assert gaps[1] < 0.005


def test_a_reach_that_can_do_nothing_is_reported(tmp_path):
    with World() as world, pytest.warns(FollowRigWarning, match="nothing without follow_limbs"):
        load_rig(world, on_a_slope(tmp_path / "a.glb", {"Hand.L": {"follow_reach": "Lever"}}))
    extras = {"Astronaut": {"follow_limbs": True}, "Chest": {"follow_reach": "Lever"}}
    with World() as world, pytest.raises(FollowRigError, match=r"Chest.*hand or a foot"):
        load_rig(world, on_a_slope(tmp_path / "a.glb", extras))
