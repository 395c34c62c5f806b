"""The panel's settings, from a scene in real Blender to a simulated result."""

from pathlib import Path

import numpy as np
import pytest
from support.blender import validator_errors
from support.scenes import run
from support.wired import where

from followrig import Drive, load_rig
from followrig.formats.reader import read_gltf
from followrig.rig.plan.schema import PROPERTIES

LIFT = """
floor = box("Floor", (6, 6, 0.2), (0, 0, -0.1), "STATIC")
goal = empty("Goal")
key(goal, "location", (0, (0, 0, 1)), (24, (0, 0, 2)))
lift = box("Lift", (1, 1, 0.2), (0, 0, 1), "FOLLOWER", mass=20, follow_target=goal)
crate = box("Crate", (0.4, 0.4, 0.4), (0, 0, 1.3), "FREE", mass=5)
"""


def extras(path):
    document = read_gltf(path)
    return {name: document.extras(node) for node, name in enumerate(document.names)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"export_extras": True, "export_format": "GLTF_SEPARATE"},
        {"use_visible": True, "export_force_sampling": False},
        {"use_selection": True, "export_current_frame": True},
    ],
    ids=str,
)
def test_a_lift_raises_a_crate_whatever_is_ticked(blender, world, tmp_path, options):
    path = tmp_path / ("lift.gltf" if "export_format" in options else "lift.glb")
    blender.run(LIFT)
    blender.run(
        """
        scene.frame_set(0)
        goal.hide_viewport = True
        for obj in (floor, lift, crate):
            obj.select_set(True)
        export(path, **options)
        assert goal.hide_viewport
        """,
        path=path,
        options=options,
    )
    assert extras(path) == {
        "Floor": {"mass": 0},
        "Goal": {},
        "Lift": {"mass": 20, "follow_target": "Goal"},
        "Crate": {"mass": 5},
    }
    rig = load_rig(world, path)
    rig.play()
    run(world, 2)
    assert where(rig, "Crate") == pytest.approx((0, 0, 2.3), abs=0.01)


def test_every_property_of_the_reader_has_a_field_with_a_tooltip(blender):
    tips = blender.run(
        """
        fields = empty("Any").followrig.bl_rna.properties
        {field.identifier.removeprefix("add_"): field.description for field in fields}
        """
    )
    assert {row.key: tips[row.key] for row in PROPERTIES} == {r.key: r.help for r in PROPERTIES}
    assert blender.run("[fields[k].unit for k in ('mass', 'follow_max_speed')]") == [
        "MASS",
        "VELOCITY",
    ]


def test_a_preset_shows_its_numbers_and_changes_go_on_top(blender, world):
    blender.run(LIFT)
    shown, path = blender.run(
        """
        assign(lift.followrig, follow_preset="soft", follow_max_force=900, follow_frequency=2.5)
        assign(lift.followrig, use_follow_max_speed=False, follow_position_weights=(1, 0, 1))
        lift.followrig.follow_catch_up_speed, export(glb)
        """
    )
    changes = {"frequency": 2.5, "max_force": 900, "max_speed": np.inf}
    expected = Drive.preset("soft", position_weights=(1, 0, 1), **changes)
    assert shown == expected.catch_up_speed
    assert load_rig(world, path).followers["Lift"].drive == expected


@pytest.mark.parametrize("how", ["keys", "driver", "custom property", "one clip"])
@pytest.mark.slow
def test_a_setting_is_keyed_directly(blender, world, how):
    blender.run(LIFT)
    path = blender.run(
        """
        options = {}
        if how == "driver":
            lift.followrig.driver_add("follow_strength").driver.expression = "frame < 25"
        elif how == "custom property":
            for frame, lift["follow_strength"] in (24, 1.0), (25, 0.0):
                lift.keyframe_insert('["follow_strength"]', frame=frame)
        else:
            key(lift.followrig, "follow_strength", (24, 1), (25, 0))
        if how == "one clip":
            newer = {"export_animation_mode": "ACTIVE_ACTIONS"}
            options = newer if bpy.app.version >= (3, 6) else {"export_nla_strips": False}
        key(lift.followrig, "follow_position_weights", (0, (1, 1, 1)), (48, (1, 0, 1)))
        export(glb, **options)
        """,
        how=how,
    )
    rig = load_rig(world, path)
    rig.play()
    follower = rig.followers["Lift"]
    strengths = run(world, 2, lambda: follower.strength)
    assert (strengths[:120] == 1).all()
    assert (strengths[125:] == 0).all()
    assert follower.drive.position_weights == pytest.approx((1, 0, 1), abs=1e-3)
    assert where(rig, "Lift")[2] == pytest.approx(0.1, abs=0.02)
    assert len(rig.clips) == 1 or how != "one clip"
    assert validator_errors(path) == []


def test_each_action_takes_its_own_keys_to_its_clip(blender, world):
    path = blender.run(
        """
        lift = box("Lift", (1, 1, 0.2), (0, 0, 1), "FOLLOWER")
        for name, strength in ("Firm", 1), ("Weak", 0.25):
            key(lift, "location", (0, (0, 0, 1)), (24, (0, 0, 2)))
            key(lift.followrig, "follow_strength", (0, strength), (24, strength))
            data = lift.animation_data
            data.action.name = name
            track = assign(data.nla_tracks.new(), name=name)
            track.strips.new(name, 0, data.action)
            data.action = None
        export(glb)
        """
    )
    rig = load_rig(world, path)
    for clip, strength in ("Weak", 0.25), ("Firm", 1):
        rig.play(clip)
        run(world, 0.1)
        assert rig.followers["Lift"].strength == strength


def test_what_is_not_exported_is_reported_by_object(blender):
    blender.run(LIFT)
    lines = blender.run(
        """
        crate.select_set(False)
        ball = box("Ball", (1, 1, 1), (3, 0, 1), rigid="ACTIVE")
        key(ball.rigid_body, "collision_margin", (0, 0), (9, 0.1))
        export(glb, use_selection=True)
        report()
        """
    )
    told = {name: text for name, text, _ in lines}
    assert set(told) == {"Ball", "Crate", "Floor", "Lift"}
    assert "collision_margin" in told["Ball"]
    assert "Limit To" in told["Crate"]


def test_settings_from_a_newer_add_on_stop_the_export(blender, tmp_path):
    blender.run(LIFT)
    said = blender.run("lift.followrig.version = 99; refusal(export, path=glb)")
    assert "Lift was set up with a newer add-on" in said
    assert not (tmp_path / "scene.glb").exists()


def test_a_blend_file_of_version_1_opens_whole(blender):
    path = blender.run(
        "bpy.ops.wm.open_mainfile(filepath=sample); export(glb)",
        sample=Path(__file__).with_name("settings_version_1.blend"),
    )
    found = extras(path)
    assert found["Floor"] == {"mass": 0, "collider": "box", "friction": 0.8}
    assert found["Lift"] == {
        "mass": 20,
        "follow_target": "Goal",
        "follow_ignore": ["Floor"],
        "follow_preset": "soft",
        "follow_max_force": 900,
        "follow_max_speed": "inf",
        "follow_lock_rotation": [True, True, False],
        "follow_strength": 1,
    }
    assert found["Tip"] == {"follow_spring": True, "follow_spring_frequency": 3}
    keyed = {channel.key for clip in read_gltf(path).clips for channel in clip.channels}
    assert "follow_strength" in keyed


@pytest.mark.parametrize("rigid_body", [False, True])
def test_a_static_body_with_a_surface_velocity_carries_a_crate(blender, world, rigid_body):
    path = blender.run(
        f"""
        belt = box("Belt", (9, 9, 0.2), (0, 0, -0.1), "NONE" if {rigid_body} else "STATIC")
        if {rigid_body}:
            bpy.context.view_layer.objects.active = belt
            bpy.ops.rigidbody.object_add(type="PASSIVE")
            belt.rigid_body.collision_shape = "BOX"
        belt.rotation_euler.z = 3.14159 / 2
        crate = box("Crate", (0.4, 0.4, 0.4), (0, 0, 0.2), "FREE", mass=5)
        for obj in belt, crate:
            obj.followrig.follow_surface_velocity = (-1, 0, 0)
        export(glb)
        """
    )
    assert extras(path)["Crate"] == {"mass": 5}
    rig = load_rig(world, path)
    run(world, 1)
    assert tuple(rig.body("Crate").node().linear_velocity.xy) == pytest.approx((0, -1), abs=0.02)
