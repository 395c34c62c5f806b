"""Ragdolls and spring bones that a file's properties ask for."""

import copy

import numpy as np
import pytest
from support.programs import REPO
from support.skinning import drawn_vertices
from support.wired import Scene, where

from followrig import FollowRigError, FollowRigWarning, load_rig
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack
from followrig.rig.plan.properties import read_properties
from followrig.rig.plan.schema import PROPERTIES
from followrig.rig.rig import build_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx
ASTRONAUT = REPO / "models/astronaut.glb"


def astronaut(path, extras, keys=()):
    """On a floor. `extras` are by node name, and None stands for the armature."""
    document = read_gltf(ASTRONAUT)
    builder = repack(document, path)
    armature = int(document.parents[document.json["skins"][0]["joints"][0]])
    nodes = {name: armature if name is None else document.names.index(name) for name in extras}
    for name, own in extras.items():
        builder.json["nodes"][nodes[name]]["extras"] = own
    builder.json["animations"] = copy.deepcopy(document.json["animations"])
    clip = [clip.name for clip in document.clips].index("Idle")
    for name, key, times, values in keys:
        builder.add_channel(clip, nodes[name], f"extras/{key}", times, values)
    floor = builder.add_box((20, 1, 20))
    builder.add_node("Floor", mesh=floor, translation=(0, -0.5, 0), extras={"mass": 0})
    return builder.save(path)


def run(world, seconds):
    for _ in range(round(seconds * 10)):
        world.advance(0.1)


def height(rig):
    return drawn_vertices(rig.root, visible_only=True)[:, 2].max()


@pytest.mark.slow
def test_a_clip_acts_goes_limp_and_recovers(world, tmp_path):
    keys = [(None, "follow_ragdoll_strength", [0.4, 0.5, 2.5, 3.2, 5], [1, 0, 0, 1, 1])]
    extras = {None: {"follow_ragdoll": True, "follow_ragdoll_mass": 90}}
    rig = load_rig(world, astronaut(tmp_path / "a.glb", extras, keys))
    rig.root.set_x(4)
    rig.play("Idle")
    standing, heights = height(rig), []
    for seconds in (0.4, 2.1, 3.5):  # It gets up by itself, which takes 2.5 s.
        run(world, seconds)
        heights.append(height(rig) / standing)
    assert heights[::2] == approx([1, 1], abs=0.02)
    assert heights[1] < 0.6
    assert sum(node.get_mass() for node in world.bullet.get_rigid_bodies()) == approx(90)
    rig.close()
    assert (world.bullet.get_num_rigid_bodies(), world.root.get_num_children()) == (0, 0)


def test_a_limbs_strength_is_a_share_of_the_wholes(world, tmp_path):
    extras = {
        None: {"follow_ragdoll": 1, "follow_ragdoll_strength": 0.8},
        "UpperArm.L": {"follow_ragdoll_strength": 1},
        "Hand.R": {"follow_ragdoll_strength": 0.25},
    }
    keys = [("UpperArm.L", "follow_ragdoll_strength", [0, 0.2], [1, 0.5])]
    rig = load_rig(world, astronaut(tmp_path / "a.glb", extras, keys), visuals=False)
    rig.play("Idle")
    run(world, 0.3)
    (ragdoll,) = rig._impl.ragdolls.values()
    pins = [ragdoll.strength_at(name)[0] for name in ("Head", "Hand.L", "Hand.R")]
    assert pins == approx([0.8, 0.4, 0.2])


def test_every_character_can_be_a_ragdoll_with_no_properties(world, tmp_path):
    document = read_gltf(ASTRONAUT)
    rig = build_rig(world._impl, document, {}, True, physical=True, ragdoll=True)
    (ragdoll,) = rig._impl.ragdolls.values()
    assert world.bullet.get_num_rigid_bodies() == len(ragdoll.bodies) > 10
    (scene := Scene()).floor()
    document = read_gltf(scene.save(tmp_path / "floor.glb"))
    with pytest.raises(FollowRigError, match="no skinned mesh to make a ragdoll of"):
        build_rig(world._impl, document, read_properties(document), True, False, ragdoll=True)


def antenna(root, owner=None):
    """A level chain of three bones on a base that is flicked sideways, with a ball at its tip."""
    scene = Scene()
    base = scene.empty("Base", (0, 0, 5), **(owner or {}))
    scene.move(base, [0, 0.2, 0.3, 4], [(0, 0, 5), (0, 0, 5), (0, 0.3, 5), (0, 0.3, 5)])
    bone = scene.empty("Root", parent=base, **root)
    for name in ("Middle", "End"):
        bone = scene.empty(name, (0.5, 0, 0), parent=bone)
    scene.box("Tip", (0.5, 0, 0), (0.05, 0.05, 0.05), parent=bone)
    return scene


@pytest.mark.parametrize("end", ["low", "high"])
def test_a_spring_chain_takes_all_that_the_panel_allows(world, load, end):
    ranged = (one for one in PROPERTIES if one.group == "spring" and one.range)
    extremes = {one.key: getattr(one.range, end) for one in ranged}
    rig = load(antenna({"follow_spring": True, **extremes}), physical=True)
    rig.play()
    run(world, 0.3)
    assert np.linalg.norm(np.subtract(where(rig, "Tip"), where(rig, "Root"))) < 1.501


def test_a_spring_chain_lags_and_comes_back(world, load):
    rig = load(antenna({"follow_spring": True, "follow_spring_frequency": 2}), physical=True)
    rig.play()
    run(world, 0.3)
    assert where(rig, "Tip")[1] < 0.2
    run(world, 3.5)
    assert where(rig, "Tip") == approx([1.5, 0.3, 5], abs=2e-3)
    assert not world.bullet.get_num_rigid_bodies()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("for_all", [False, True])
def test_a_spring_chain_goes_limp_by_its_keys(world, load, for_all):
    keyed = {"follow_spring_strength": "Grip"}
    scene = antenna({"follow_spring": 1} | ({} if for_all else keyed), keyed if for_all else {})
    scene.dial("Grip", [0, 1], [1, 0])
    rig = load(scene)
    rig.play()
    run(world, 1)
    assert where(rig, "Tip")[2] == approx(5, abs=0.01)
    run(world, 3)
    assert where(rig, "Tip")[2] < 4


@pytest.mark.parametrize("key", ["follow_spring_frequency", "follow_ragdoll_strength"])
def test_settings_that_nothing_uses_are_told(load, key):
    with pytest.warns(FollowRigWarning, match=f"'Root' has {key}, which does nothing without"):
        load(antenna({key: 1}))


def test_a_vrm_file_needs_no_code(world, shared_physics):
    rig = load_rig(world, shared_physics / "vrm/sphere-collider.gltf")
    names = [f"Spring {letter}" for letter in "ABCDE"]
    rest = np.array([where(rig, name) for name in names])
    for step in range(30):
        rig.root.set_y(step / 60)
        world.step()
    shown = np.array([where(rig, name) for name in names])
    assert np.linalg.norm(np.diff(shown, axis=0), axis=1) == approx(0.5, rel=1e-3)
    assert shown[-1, 1] < shown[0, 1] - 0.1
    run(world, 4)
    assert where(rig, "Spring E") == approx(rest[-1] + (0, 29 / 60, 0), abs=0.02)


def test_a_chain_starts_where_the_rig_is_cued_and_placed(world, load):
    rig = load(antenna({"follow_spring": True}))
    start = world.snapshot()
    rig.root.set_pos_hpr_scale((0.2, 0, 0), (0, 0, 0), 1)
    rig.play()
    rig.seek(1)
    run(world, 0.1)
    assert where(rig, "Tip") == approx([1.7, 0.3, 5], abs=1e-3)
    world.restore(start)
    assert where(rig, "Tip") == approx([1.5, 0, 5], abs=1e-3)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("scale", [1, 2])
def test_a_ragdoll_starts_where_the_rig_is_cued_and_placed(world, tmp_path, scale):
    rig = load_rig(world, astronaut(tmp_path / "a.glb", {None: {"follow_ragdoll": 1}}))
    plain = load_rig(world, ASTRONAUT)
    for each in (rig, plain):
        each.play("Walk")
        each.seek(0.3)
        each.root.set_pos_hpr_scale((3, 0, 0), (90, 0, 0), scale)
    run(world, 0.1)
    physical, keyed = (drawn_vertices(each.root, visible_only=True) for each in (rig, plain))
    assert np.abs(physical - keyed).max() < 0.02 * scale
