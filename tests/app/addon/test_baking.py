"""Bake, on scenes as animators leave them."""

from pathlib import Path

import numpy as np
import pytest
from support.programs import REPO

FLOOR = 'floor = box("Floor", (30, 30, 0.2), (0, 0, -0.1), "STATIC")'
FALL = f"""
{FLOOR}
doll = man()
doll.followrig.follow_ragdoll = True
key(doll.followrig, "follow_ragdoll_strength", (10, 1), (11, 0))
bones, frames = doll.pose.bones, range(1, 49)
"""


def places(matrices):
    return np.array(matrices)[..., :3, 3]


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
def test_a_follower_in_free_space_is_shown_on_its_keys_however_it_is_animated(blender, seed):
    keyed, shown, said, before, after = blender.run(
        """
        import runpy
        assign(scene, frame_end=1024, frame_start=1001)
        things = runpy.run_path(tangles)["tangle"](seed, 16, box, empty, key, attach, assign)
        frames = (1001, 1008, 1017, 1024)
        keyed, before = [matrices(obj, frames) for obj in things], state()
        bpy.ops.followrig.bake()
        shown, said = [matrices(obj, frames) for obj in things], report()
        bpy.ops.followrig.back_to_keys()
        keyed, shown, said, before, state()
        """,
        tangles=REPO / "tests/support/blender_tangles.py",
        seed=seed,
    )
    assert np.abs(np.subtract(shown, keyed)).max((1, 2, 3)) == pytest.approx(0, abs=1e-3)
    assert said == []
    assert after == before


@pytest.mark.sweep(1)
def test_no_key_is_lost_and_a_cancelled_bake_changes_nothing(blender):
    blender.run(
        """
        door = box("Door", (1, 1, 1), (0, 0, 1), "FOLLOWER")
        key(door, "location", (1, (0, 0, 1)), (24, (2, 0, 1)))
        door.constraints.new("LIMIT_LOCATION")
        data = door.animation_data
        track = data.nla_tracks.new()
        track.strips.new("Open", 1, data.action).select = True
        data.action, data.nla_tracks.active, data.use_tweak_mode = None, track, True
        scene.frame_end = 24
        bpy.ops.followrig.bake()
        key(door.followrig, "follow_strength", (10, 1), (11, 0))
        edited = objects["Door baked"].animation_data.action
        curves(edited)[0].keyframe_points.insert(5, 7)
        scene.frame_set(3)
        before = state()

        from followrig_blender.bake.baking import bake
        from followrig_blender.shot.options import options_of
        for doing in "Reading the keys", "Simulating", "Comparing":
            work = bake(scene, options_of(scene))
            next(stage for stage in work if stage.doing == doing)
            work.close()
            assert state() == before, doing
        bpy.ops.followrig.bake()
        """
    )
    assert places(blender.run("matrices(door, [24])"))[0, 2] < 0
    assert blender.run("edited.use_fake_user and report()[0][0] == edited.name")
    blender.run("bpy.ops.followrig.back_to_keys(); scene.frame_set(20)")
    assert blender.run("door.followrig.follow_strength, data.use_tweak_mode") == [0, True]
    assert blender.run("[c.mute for c in door.constraints]") == [False]


@pytest.mark.sweep(1)
def test_a_scene_in_centimetres_under_the_moons_gravity_and_before_frame_0(blender):
    ball, load, slider, rope, said = blender.run(
        """
        scene.unit_settings.scale_length, scene.gravity.z = 0.01, -162
        assign(scene, use_preview_range=True, frame_preview_start=-20, frame_end=28)
        ball = box("Ball", [20] * 3, (0, 0, 0), "FREE", follow_start_velocity=(100, 0, 0))
        load = box("Load", [20] * 3, (0, 200, -50), "FREE", follow_tether_length=100)
        load.followrig.follow_tether = empty("Hook", (0, 200, 0))
        slider = box("Slider", [20] * 3, (0, 400, 0), rigid="ACTIVE")
        limits = {"use_limit_lin_x": True, "limit_lin_x_lower": -30, "limit_lin_x_upper": 30}
        joint("Rail", "SLIDER", None, slider, (0, 400, 0), (0, 1.5708, 0), **limits)
        bpy.ops.followrig.bake()
        found = [matrices(obj, (-20, 28)) for obj in (ball, load, slider)]
        curve = objects["Load rope"].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        *found, [point.co[:3] for point in curve.splines[0].points], report()
        """
    )
    assert places(ball) == pytest.approx(np.array([(0, 0, 0), (200, 0, -324)]), abs=2)
    assert places(load)[1] == pytest.approx((0, 200, -100), abs=1)
    assert places(slider)[1] == pytest.approx((0, 400, -30), abs=1)
    assert np.array(rope) == pytest.approx(np.linspace((0, 200, 0), places(load)[1], 11), abs=0.5)
    assert said == []


@pytest.mark.sweep(1)
def test_a_kept_take_and_what_is_not_selected_stay_as_they_are_and_are_in_the_way(blender):
    first, kept, pushed, ball = blender.run(
        f"""
        {FLOOR}
        crate = box("Crate", [0.5] * 3, (0, 0, 0.25), "FREE", follow_start_velocity=(3, 0, 0))
        bpy.ops.followrig.bake()
        first = matrices(crate, (1, 12, 48))
        select(crate)
        bpy.ops.followrig.keep()
        crate.location.y = 5
        safe = box("Safe", [0.5] * 3, (1, 0, 0.25), "FREE", mass=500)
        ball = box("Ball", [0.5] * 3, (0, 3, 2), "FREE")
        select(safe)
        bpy.ops.followrig.bake(selected=True)
        found = [matrices(obj, (1, 12, 48)) for obj in (crate, safe, ball)]
        bpy.ops.followrig.back_to_keys()
        assert crate.constraints and not safe.constraints
        select(crate)
        bpy.ops.followrig.keep(release=True)
        bpy.ops.followrig.back_to_keys()
        assert len(objects) == 4
        first, *found
        """
    )
    assert kept == first
    assert places(pushed)[2, 0] > places(first)[2, 0] + 0.49 > 2
    assert places(ball)[:, 2] == pytest.approx([2, 2, 2])


@pytest.mark.sweep(1)
def test_a_range_eases_from_the_keys_and_back_to_them(blender):
    keyed, shown = places(
        blender.run(
            """
            ball = box("Ball", [0.2] * 3, (0, 0, 0), "FREE")
            ball.driver_add("location", 0).driver.expression = "frame / 12"
            keyed = matrices(ball, range(1, 49))
            bpy.ops.followrig.bake(frame_start=10, frame_end=34, ease=6)
            keyed, matrices(ball, range(1, 49))
            """
        )
    )
    gap = keyed - shown
    assert gap[np.r_[:10, 33:48]] == pytest.approx(0, abs=1e-5)
    assert gap[:, 0] == pytest.approx(0, abs=2e-3), "it is thrown at the speed of its keys"
    assert gap[21, 2] == pytest.approx(9.81 / 8, abs=0.03)
    eased = 3 / 6**2 - 2 / 6**3  # Smoothstep, one frame in six from the end.
    assert gap[32, 2] == pytest.approx(eased * 9.81 / 2 * (23 / 24) ** 2, abs=0.01)


@pytest.mark.slow
def test_a_character_gets_few_keys_and_takes_a_layer(blender):
    exact, thinned, counts, keyed, said = blender.run(
        FALL
        + """
found, counts = [], []
for tolerance in 0, 0.01:
    bpy.ops.followrig.bake(tolerance=tolerance)
    found.append([matrices(bone, frames) for bone in bones])
    baked = [c for a in bpy.data.actions if "followrig_bake" in a for c in curves(a)]
    counts.append(sum(len(curve.keyframe_points) for curve in baked))
*found, counts, [bone.name for bone in bones if bone.constraints], report()
"""
    )
    assert places(exact)[0, -1, 2] < 0.3
    assert np.linalg.norm(places(exact) - places(thinned), axis=-1).max() <= 0.01
    assert counts[1] < 0.7 * counts[0]
    assert "Hips" in keyed and "Finger.L" not in keyed
    assert said == []
    turn = blender.run(
        """
        before = matrices(bones["Head"], [48])[0]
        data = doll.animation_data
        data.nla_tracks.new().strips.new("Base", 10, data.action)
        data.action, data.action_blend_type = None, "COMBINE"
        key(bones["Head"], "rotation_quaternion", (48, (0.8, 0.6, 0, 0)))
        before, matrices(bones["Head"], [48])[0]
        """
    )
    assert (np.linalg.inv(turn[0]) @ turn[1])[1:3, 1] == pytest.approx((0.28, 0.96), abs=1e-3)


@pytest.mark.sweep(1)
def test_bones_with_ik_and_constraints_are_shown_as_they_were_simulated(blender):
    hand, said, before, after = blender.run(
        FALL
        + """
goal = empty("Goal", (0.5, -0.3, 1.3))
assign(bones["Forearm.L"].constraints.new("IK"), target=goal, chain_count=2)
assign(bones["Head"].constraints.new("DAMPED_TRACK"), target=empty("Up", (0, -1, 5)))
assign(bones["Arm.R"].constraints.new("STRETCH_TO"), target=empty("Far", (-0.482, 0, 1.4)))
bones["Arm.R"].constraints[0].rest_length = 28
stone = box("Stone", [0.2] * 3, (4, 0, 2), "FREE")
post = attach(box("Post", [0.1] * 3, (3, 0, 0.05), "STATIC"), stone)
bpy.context.view_layer.objects.active = doll
bpy.ops.object.mode_set(mode="POSE")
scene.frame_set(1)
before = state()
bpy.ops.followrig.bake()
assert abs(matrices(post, [48])[0][2][3] - 0.05) < 1e-3
hand, said = matrices(bones["Hand.L"], (5, 48)), report()
scene.frame_set(1)
baked = state()
export(glb)
scene.frame_set(1)
bpy.context.view_layer.objects.active = doll
bpy.ops.object.mode_set(mode="POSE")
assert state() == baked
assert b"baked" not in open(glb, "rb").read()
bpy.ops.followrig.back_to_keys()
hand, said, before, state()
"""
    )
    assert places(hand)[0] == pytest.approx((0.5, -0.3, 1.3), abs=0.02)
    assert places(hand)[1, 2] < 0.4
    assert [line for line in said if line[0] != "Post"] == []
    assert after == before


@pytest.mark.sweep(1)
def test_what_is_shown_off_the_simulation_is_named(blender):
    lines = blender.run(
        """
        scene.frame_end = 12
        stone = box("Stone", [0.2] * 3, (0, 0, 0), "FREE")
        attach(box("Flag", [0.2] * 3, (1, 0, 0), "FOLLOWER"), stone)
        select(stone)
        bpy.ops.followrig.bake(selected=True)
        report()
        """
    )
    ((name, text, problem),) = lines
    assert (name, problem) == ("Flag", True)
    assert "mm from the simulation, at frame 12" in text


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_bake_plays_and_is_put_away(blender, version):
    baked, keyed, mute = blender.run(
        """
        bpy.ops.wm.open_mainfile(filepath=sample)
        door = bpy.data.objects["Door"]
        export(glb)
        baked = matrices(door, [24])
        bpy.ops.followrig.back_to_keys()
        baked, matrices(door, [24]), [constraint.mute for constraint in door.constraints]
        """,
        sample=Path(__file__).with_name(f"bake_version_{version}.blend"),
    )
    assert places(baked)[0, 2] < 0
    assert places(keyed)[0] == pytest.approx((2, 0, 1))
    assert mute == [False]


@pytest.mark.slow
def test_a_character_picks_up_a_cup_is_hit_and_falls(blender):
    cup, hand, said = blender.run(
        f"""
        {FLOOR}
        assign(scene, frame_end=1080, frame_start=1001)
        box("Table", (0.5, 0.4, 1.1), (-0.45, -0.6, 0.55), "STATIC")
        doll = man()
        assign(doll.followrig, follow_ragdoll=True, follow_limbs=True)
        doll.pose.bones["Arm.R"].rotation_quaternion = (0.82, -0.57, 0, 0)
        hand, grab = doll.pose.bones["Hand.R"], empty("Grab")
        key(grab, "location", (1018, (-0.4, -0.24, 1.25)), (1030, (-0.3, -0.3, 1.55)))
        hand.followrig.follow_reach = grab
        key_bone(hand, "follow_reach_strength", (1001, 0), (1014, 1))
        cup = box("Cup", (0.08, 0.08, 0.16), (-0.4, -0.46, 1.18), "FOLLOWER", mass=0.3)
        assign(cup.followrig, follow_target=doll, follow_target_bone="Hand.R")
        cup.followrig.follow_keep_offset = True
        key(cup.followrig, "follow_strength", (1016, 0), (1017, 1))
        weight = box("Weight", [0.4] * 3, (2.5, 0, 2.5), "FOLLOWER", mass=60)
        weight.followrig.follow_tether = empty("Hook", (0.3, 0, 4))
        key(weight.followrig, "follow_strength", (1015, 1), (1016, 0))
        key(doll.followrig, "follow_ragdoll_strength", (1035, 1), (1036, 0))
        bpy.ops.followrig.bake()
        *(matrices(one, (1001, 1016, 1032, 1080)) for one in (cup, hand)), report()
        """
    )
    cup, hand = places(cup), places(hand)
    assert cup[:2, 2] == pytest.approx([1.18, 1.18], abs=0.01)
    assert cup[2, 2] > 1.35 and hand[3, 2] < 0.5
    assert np.ptp(np.linalg.norm(cup - hand, axis=1)[1:]) < 0.05
    assert said == []
    again = blender.run(
        """
        select(doll)
        bpy.ops.followrig.keep()
        bpy.ops.followrig.bake()
        matrices(cup, (1001, 1016, 1032, 1080))
        """
    )
    assert places(again) == pytest.approx(cup, abs=0.05), "it is still in the kept hand"
