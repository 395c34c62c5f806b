"""In a file, a target on a ragdoll's bone is the bone that physics moves."""

import copy

import pytest
from support.programs import REPO
from support.ragdolls import astronaut, play

from followrig import JointTarget, Snapshot, World, load_rig
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack

pytestmark = pytest.mark.filterwarnings("error")


def armed(path, how):
    """The astronaut as a ragdoll, with a cup that follows its hand, or is roped to it."""
    document = read_gltf(REPO / "models/astronaut.glb")
    builder, hand = repack(document, path), document.names.index("Hand.R")
    nodes, cup = builder.json["nodes"], builder.add_box((0.08, 0.08, 0.08))
    nodes[int(document.parents[document.json["skins"][0]["joints"][0]])]["extras"] = {
        "follow_ragdoll": True
    }
    builder.json["animations"] = copy.deepcopy(document.json["animations"])
    floor = builder.add_box((40, 1, 40))
    builder.add_node("Floor", mesh=floor, translation=(0, -0.5, 0), extras={"mass": 0})
    x, y, z = JointTarget(astronaut(), "Hand.R").matrix.get_row3(3)
    if how == "child":
        builder.add_node(
            "Cup", mesh=cup, parent=hand, extras={"mass": 0.3, "follow_target": "self"}
        )
    elif how:
        extras = {"mass": 0.3, how: "Hand.R"}
        builder.add_node(
            "Cup", mesh=cup, translation=(x, z - 0.3 * ("tether" in how), -y), extras=extras
        )
    return builder.save(path)


@pytest.mark.parametrize(
    ("how", "scale", "reach"),
    [("follow_target", 1, 0.1), ("child", 2, 0.2), ("follow_tether", 1, 0.5)],
)
@pytest.mark.slow
def test_a_cup_goes_down_with_the_hand(world, tmp_path, how, scale, reach):
    rig = load_rig(world, armed(tmp_path / "a.glb", how))
    rig.root.set_pos_hpr_scale((3, 0, 0), (40, 0, 0), scale)
    rig.play("Idle", loop=True)
    play(world, 0.2)
    (ragdoll,), cup = rig._impl.ragdolls.values(), rig.body("Cup")
    assert world.owner(cup) is (None if "tether" in how else ragdoll)
    ragdoll.strength = 0
    play(world, 1.5 * scale**0.5, fps=30)
    hand = JointTarget(ragdoll.visible, "Hand.R").matrix.get_row3(3)
    assert hand.z < 0.5 * scale and (cup.get_pos() - hand).length() < reach


def test_the_cup_is_no_part_of_the_hand_and_is_still_held_after_a_restore(tmp_path):
    with World() as world, World() as later, World() as bare:
        files = armed(tmp_path / "a.glb", "child"), armed(tmp_path / "b.glb", None)
        rigs = [load_rig(w, f) for w, f in ((world, files[0]), (later, files[0]), (bare, files[1]))]
        first, second, unarmed = (next(iter(rig._impl.ragdolls.values())) for rig in rigs)
        assert first.setup.masses == pytest.approx(unarmed.setup.masses)
        play(world, 0.1)
        later.restore(Snapshot.from_bytes(world.snapshot().to_bytes()))
        assert later.owner(rigs[1].body("Cup")) is second
