"""Preview, Check and Bake, pressed in real Blender."""

import sys
from pathlib import Path

import numpy as np
import pytest

SHOVE = """
floor = box("Floor", (9, 9, 0.2), (0, 0, -0.1), rigid="PASSIVE")
base = empty("Base", (0, 0, 0.3), (0, 0, 0.5))
ram = box("Ram", (0.5, 2, 0.4), (-1, 0, 0), "FOLLOWER", mass=50)
ram.parent = base
key(ram, "location", (1, (-1, 0, 0)), (24, (1, 0, 0)))
crate = box("Crate", (0.5, 0.5, 0.5), (0, 0, 1), rigid="ACTIVE")
crate.location.z = 0.25
own = ram.animation_data.action
"""


def test_bake_plays_the_motion_and_leaves_the_keys_alone(blender):
    blender.run(SHOVE)
    before = blender.run("matrices(ram, (1, 12, 48))")
    assert blender.run("list(bpy.ops.followrig.bake())") == ["FINISHED"]
    ram, crate = np.array(blender.run("[matrices(obj, (1, 12, 48)) for obj in (ram, crate)]"))
    assert ram == pytest.approx(np.array(before), abs=0.02)
    assert crate[0, :3, 3] == pytest.approx((0, 0, 0.25), abs=0.01)
    assert crate[-1, :2, 3] @ (np.cos(0.5), np.sin(0.5)) > 1.45
    assert blender.run("ram.animation_data.action == own and not floor.constraints")

    # A second bake starts from the keys too, and so does one after the file is opened again.
    again = blender.run(
        """
        own = own.name
        bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/baked.blend")
        bpy.ops.wm.open_mainfile(filepath=f"{folder}/baked.blend")
        ram, crate = bpy.data.objects["Ram"], bpy.data.objects["Crate"]
        bpy.ops.followrig.bake()
        matrices(crate, (1, 12, 48))
        """
    )
    assert np.array(again) == pytest.approx(crate, abs=1e-4)
    after = blender.run(
        """
        bpy.ops.followrig.back_to_keys()
        assert ram.animation_data.action.name == own and crate.animation_data is None
        assert tuple(crate.location) == (0, 0, 0.25) and bpy.context.scene.rigidbody_world.enabled
        matrices(ram, (1, 12, 48))
        """
    )
    assert after == before


@pytest.mark.slow
def test_bake_brings_back_spring_bones_and_a_ragdoll_that_goes_limp(blender):
    tail, doll = blender.run(
        """
        box("Floor", (20, 20, 0.2), (0, 0, -0.1), "STATIC")
        bones = [(f"Bone{i}", (0, i * 0.4, 0), (0, i * 0.4 + 0.4, 0)) for i in range(3)]
        tail = armature("Tail", (0, 0, 1), *bones)
        key(tail, "location", (1, (0, 0, 1)), (6, (1, 0, 1)))
        tail.pose.bones["Bone1"].followrig.follow_spring = True
        doll = armature("Doll", (5, 0, 1), *((f"Limb{name}", *ends) for name, *ends in bones))
        doll.followrig.follow_ragdoll = True
        key(doll.followrig, "follow_ragdoll_strength", (12, 1), (13, 0))
        bpy.ops.followrig.bake()
        [matrices(obj.pose.bones[2], range(1, 49)) for obj in (tail, doll)]
        """
    )
    tail, doll = np.array(tail)[:, :3, 3], np.array(doll)[:, :3, 3]
    assert tail[5:, 0].max() > 1.03
    assert tail[-1] == pytest.approx((1, 0.8, 1), abs=0.05)
    assert doll[10] == pytest.approx((5, 0.8, 1), abs=0.02)
    assert doll[-1, 2] < 0.2


def test_check_reports_by_object(blender):
    blender.run(SHOVE)
    lines = blender.run(
        """
        box("Stray", (1, 1, 1), (20, 0, 0), "FREE")
        joint("Weld", "FIXED", floor, crate, (0, 0, 0), use_breaking=True, breaking_threshold=1)
        bpy.ops.followrig.check()
        report()
        """
    )
    problems = {name: text for name, text, problem in lines if problem}
    assert set(problems) == {"Stray", "Weld"}
    assert "leaves the scene" in problems["Stray"]
    assert "breaks at frame " in problems["Weld"]
    assert any(name == "Ram" and "at worst" in text for name, text, _ in lines)


def test_a_fault_in_the_scene_is_told_in_followrigs_words(blender):
    said = blender.run(
        """
        box("Crate", (1, 1, 1), (0, 0, 0), "FREE", collider="none")
        refusal(bpy.ops.followrig.check)
        """
    )
    assert "'Crate' has collider = 'none'" in said


@pytest.mark.slow
def test_preview_opens_one_viewer_and_then_rewrites_its_file(blender, tmp_path):
    blender.run(SHOVE)
    started, path, *_ = blender.run(
        """
        import os
        viewers = bpy.app.driver_namespace.setdefault("followrig_viewers", {})
        bpy.ops.followrig.preview()
        ((path, viewer),) = viewers.items()
        import signal
        viewer.send_signal(signal.SIGSTOP)  # With no display it would soon end.
        first = path.read_bytes()
        ram.followrig.mass = 60
        bpy.ops.followrig.preview()
        assert viewers == {path: viewer} and path.read_bytes() != first
        viewer.send_signal(signal.SIGCONT)
        viewers.pop(path).wait(), str(path)
        """
    )
    assert started == 0
    assert list(Path(path).parent.glob("*.png")), "with no display, the viewer saves a picture"


def test_it_says_how_to_point_to_followrig(blender, tmp_path):
    blender.run(SHOVE)
    for program in tmp_path / "nowhere", tmp_path, "/bin/false":
        blender.run("preferences.program = program", program=program)
        assert "Preferences > Add-ons" in blender.run("refusal(bpy.ops.followrig.check)")
    found = blender.run(
        "preferences.program = program; sys.modules['followrig_blender'].program.command()",
        program=sys.executable,
    )
    assert found == [sys.executable, "-m", "followrig"]


def test_the_report_shows_any_name_as_text(blender):
    name = "Дверь\x1b[2J\n"
    lines = blender.run(
        """
        box(name, (1, 1, 1), (0, 0, 0), "FREE")
        box("Floor", (1, 1, 1), (9, 0, -2), "STATIC")
        bpy.ops.followrig.check()
        [(line.name, line.text) for line in bpy.context.window_manager.followrig_report]
        """,
        name=name,
    )
    assert lines[0][0] == name, "the button must still find its object"
    assert r"Дверь\x1b[2J\n" in lines[0][1]
