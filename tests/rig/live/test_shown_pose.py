"""What a rig draws when physics moves its bones, and that `bake` writes the same."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from support.programs import REPO
from support.skinning import drawn_vertices
from support.wired import Scene

from followrig import Ragdoll, SpringBones, World, load_rig
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack
from followrig.rig.bake import bake

ASTRONAUT = REPO / "models/astronaut.glb"


def tail(path):
    """A skinned strip on three bones. The middle one follows its keys softly."""
    scene = Scene()
    root = scene.move(scene.empty("Root"), [0, 0.2, 1], [(0, 0, 0), (0, 1, 0), (0, 1, 0)])
    soft = {"follow_preset": "soft", "follow_feed_forward": 0, "collider": "sphere"}
    middle = scene.empty("Middle", (3, 0, 0), parent=root, mass=1, follow_target="self", **soft)
    tip = scene.empty("Tip", (3, 0, 0), parent=middle)
    corners = [(x, y, 0) for x in (0, 3, 6) for y in (0, 0.1)]
    joints = [(bone, 0, 0, 0) for bone in (0, 0, 1, 1, 2, 2)]
    mesh = scene.add_mesh(corners, [0, 2, 1, 3, 4, 5], joints=joints, weights=[(1, 0, 0, 0)] * 6)
    binds = np.tile(np.eye(4), (3, 1, 1))
    binds[:, 0, 3] = 0, -3, -6
    scene.add_node("Skin", mesh=mesh, skin=scene.add_skin([root, middle, tip], binds))
    return scene.save(path)


def limp(world, rig, path):
    document = read_gltf(path)
    character = rig._impl.shown.character(document, document.json["skins"][0]["joints"][0])
    Ragdoll(world, character.actor).strength = 0


def shown_and_baked(path, output, seconds, dress=lambda *_: None):
    """The vertices that a viewer draws at 50 fps, and those of the baked file."""
    document = read_gltf(path)
    with World() as world:
        rig = load_rig(world, path)
        rig.play(0)
        dress(world, rig, path)
        world.advance(1 / world.rate)
        for _ in range(round(seconds * 50)):
            world.advance(1 / 50)
        shown, placement = drawn_vertices(rig.root, visible_only=True), rig.root.get_transform()
        assert len(drawn_vertices(world.root, visible_only=True)) == len(shown)
    with World() as world:
        rig, builder = load_rig(world, path, visuals=False), repack(document, output)
        rig.play(0)
        dress(world, rig, path)
        bake(rig._impl, document, builder, seconds, 25)
    with World() as world:
        rig = load_rig(world, builder.save(output))
        rig.root.set_transform(placement)
        rig.seek(seconds)
        assert not world.bullet.get_num_rigid_bodies()
        return shown, drawn_vertices(rig.root)


def test_a_skin_follows_the_bodies_on_its_bones(tmp_path):
    shown, baked = shown_and_baked(tail(tmp_path / "a.glb"), tmp_path / "out.glb", 0.2)
    ahead = shown[np.argsort(shown[:, 0]), 1]
    assert ahead[:2] == pytest.approx([1, 1], abs=1e-3)
    assert ahead[2:].max() < 0.8
    assert baked == pytest.approx(shown, abs=1e-3)


@pytest.mark.slow
def test_a_ragdoll_is_baked_to_its_own_skeleton_as_it_is_shown(tmp_path):
    shown, baked = shown_and_baked(ASTRONAUT, tmp_path / "out.glb", 0.6, limp)
    assert shown[:, 2].max() < 0.2  # it has fallen further than its height
    assert baked == pytest.approx(shown, abs=1e-3)
    before, after = read_gltf(ASTRONAUT), read_gltf(tmp_path / "out.glb")
    assert (after.names, after.json["skins"]) == (before.names, before.json["skins"])
    bones = before.json["skins"][0]["joints"]
    assert after.rotations[bones] == pytest.approx(before.rotations[bones])
    (clip,) = after.clips
    stretched = {c.node for c in clip.channels if c.property != "rotation"}
    assert len(stretched) == 1  # the root's place


@pytest.mark.parametrize("strength", [1, 0.5])
def test_spring_bones_that_carry_meshes_are_baked_with_their_lengths(world, tmp_path, strength):
    scene = Scene()
    bone = scene.move(scene.empty("Root"), [0, 0.2, 1], [(0, 0, 0), (0, 1, 0), (0, 1.4, 0)])
    for index in range(3):
        bone = scene.box(f"Link{index}", (0.5, 0, 0), (0.1, 0.1, 0.1), parent=bone)

    def springy(world, rig, path):
        rig.root.set_pos_hpr(3, 2, 1, 40, 0, 0)
        character = rig._impl.shown.character(read_gltf(path), 1)
        SpringBones(world, character.actor, "Link0").strength = strength

    output = tmp_path / "out.glb"
    shown, baked = shown_and_baked(scene.save(tmp_path / "a.glb"), output, 0.28, springy)
    assert baked == pytest.approx(shown, abs=1e-3)
    rig = load_rig(world, output)
    rig.seek(0.28)
    places = np.array([rig.target(node).matrix.get_row3(3) for node in range(4)])
    assert places[:2] == pytest.approx(np.array([(0, 1.04, 0), (0.5, 1.04, 0)]), abs=1e-4)
    assert np.linalg.norm(np.diff(places, axis=0), axis=1) == pytest.approx([0.5] * 3, rel=1e-3)
    assert abs(places[3, 1] - 1.04) > 0.05


BLENDER_SCRIPT = """
import json, sys, bpy, numpy
numpy.bool = bool  # which the importer of Blender 3.4 still uses
bpy.ops.import_scene.gltf(filepath=sys.argv[-1])
bpy.context.scene.frame_set(12)
(rig,) = (thing for thing in bpy.data.objects if thing.type == "ARMATURE")
heads = {bone.name: list(rig.matrix_world @ bone.head) for bone in rig.pose.bones}
print("RESULT", json.dumps([len(bpy.data.actions), heads]))
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("blender"), reason="needs Blender")
def test_blender_imports_a_baked_ragdoll_as_one_action(world, tmp_path):
    shown_and_baked(ASTRONAUT, output := tmp_path / "out.glb", 0.6, limp)
    command = ["blender", "-b", "--factory-startup", "--python-expr", BLENDER_SCRIPT, "--", output]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    actions, heads = json.loads(printed.partition("RESULT")[2].splitlines()[0])
    rig = load_rig(world, output)
    rig.seek(12 / 24)
    ours = [rig.target(name).matrix.get_row3(3) for name in heads]
    assert (actions, len(heads) > 10) == (1, True)
    assert np.array(list(heads.values())) == pytest.approx(np.array(ours), abs=2e-3)
