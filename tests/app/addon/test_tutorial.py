"""The tutorial's scripts, in real Blender."""

import pytest
from panda3d.core import NodePath
from support.programs import REPO
from support.scenes import run
from support.wired import where

from followrig import load_rig
from followrig.app import cli
from followrig.formats.reader import read_gltf


def tutorial(blender, name, *options):
    return blender.run(
        """
        import runpy
        sys.argv = ["blender", "--", glb, *options]
        try:
            runpy.run_path(script)
        finally:  # The door's script goes back to factory settings.
            bpy.ops.preferences.addon_enable(module="followrig_blender")
        glb
        """,
        script=REPO / "docs/blender" / name,
        options=options,
    )


def test_the_door_opens_shoves_the_crate_and_closes(blender, world, tmp_path):
    path = tutorial(blender, "door.py")
    paints = {m["name"]: m["pbrMetallicRoughness"] for m in read_gltf(path).json["materials"]}
    assert paints["Door"]["baseColorFactor"] == pytest.approx((0.05, 0.45, 0.2, 1))
    rig = load_rig(world, path)
    door = rig.followers["Door"]
    rig.play()
    assert run(world, 2.5, lambda: door.error).max() < 0.01
    assert rig.body("Door").get_h() == pytest.approx(100, abs=0.1)
    run(world, 3)
    assert rig.body("Door").get_h() == pytest.approx(0, abs=0.1)
    crate = where(rig, "Crate")
    assert crate[0] < 0

    assert cli.main(["bake", path, "-o", str(tmp_path / "baked.glb")]) == 0
    imported = blender.run(
        """
        import numpy
        vars(numpy).setdefault("bool", bool)  # Blender 3.4's importer predates numpy 1.24.
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.ops.import_scene.gltf(filepath=f"{folder}/baked.glb")
        bpy.context.scene.frame_set(121)
        list(bpy.data.objects["Crate"].matrix_world.translation)
        """
    )
    assert imported == pytest.approx(crate, abs=1e-3)


def test_a_dial_lets_go_of_the_door(blender, world):
    rig = load_rig(world, tutorial(blender, "door.py", "--dial"))
    rig.play()
    strengths = run(world, 3, lambda: rig.followers["Door"].strength)
    assert (strengths[:299] == 1).all()
    assert (strengths[306:] == 0).all()


def test_a_door_with_a_hinge_swings_free_when_it_is_let_go(blender, world):
    tutorial(blender, "door.py")
    path = blender.run(
        """
        bpy.ops.followrig.select(name="Door")
        door = bpy.context.object
        assign(door.followrig, role="FOLLOWER", mass=20)
        key(door.followrig, "follow_strength", (15, 1), (16, 0))
        bpy.data.objects.remove(bpy.data.objects["Crate"])
        bpy.ops.followrig.add_joint(type="HINGE")
        export(glb)
        """
    )
    rig = load_rig(world, path)
    rig.play()
    run(world, 1)
    turns = run(world, 2, lambda: rig.body("Door").node().get_angular_velocity().z)
    assert turns[0] > 0.5
    assert turns[-1] == pytest.approx(turns[0], rel=0.05)
    assert where(rig, "Door") == pytest.approx((0, 0, 0), abs=0.002)


@pytest.mark.slow
def test_the_drawbridge_rises_on_its_chains_and_comes_down(blender, world):
    rig = load_rig(world, tutorial(blender, "drawbridge.py"))
    assert len(rig.joints) == 11
    rig.play()
    run(world, 3.8)
    assert rig.body("Arm").get_r() == pytest.approx(-60, abs=0.1)
    top, bottom = (
        NodePath().get_relative_point(rig.model(name), point)
        for name, point in (("Arm", (2.9, 0.9, -0.05)), ("Deck", (1.4, 0.9, 0.05)))
    )
    assert (top - bottom).length() == pytest.approx(2.4, abs=0.01)
    run(world, 4)
    assert where(rig, "Deck") == pytest.approx((1.5, 0, 0), abs=0.005)
