"""A bake that is shown while the animator works on: kept, added to, edited, saved and linked."""

import numpy as np
import pytest

DOLL = """
box("Floor", (30, 30, 0.2), (0, 0, -0.1), "STATIC")
doll, goal = man(), empty("Goal", (0.5, -0.3, 1.3))
assign(doll.pose.bones["Forearm.L"].constraints.new("IK"), target=goal, chain_count=2)
key(doll, "location", (1, (0, 0, 0)), (24, (0.1, 0, 0)))
scene.frame_end = 24

def poses():
    bones = bpy.context.scene.objects["Man"].pose.bones
    return [matrices(bones[name], (2, 12, 23)) for name in ("Head", "Hand.L", "Shin.R")]
"""
LIMP = """
doll.followrig.follow_ragdoll, doll.followrig.follow_ragdoll_strength = True, 0
bpy.ops.followrig.bake(frame_start=5, frame_end=20, ease=2)
"""
REOPEN = """
bpy.ops.wm.save_as_mainfile(filepath=folder + "/shot.blend")
bpy.ops.wm.open_mainfile(filepath=folder + "/shot.blend")
scene, objects = bpy.context.scene, bpy.context.scene.objects
"""


def heights(matrices):
    return np.array(matrices)[..., 2, 3]


@pytest.mark.sweep(1)
def test_a_kept_character_stays_as_it_is_whatever_is_keyed_until_it_is_released(blender):
    baked = np.array(blender.run(DOLL + LIMP + "poses()"))
    kept, released = blender.run(
        """
        before = state()
        select(doll)
        bpy.ops.followrig.keep()
        bpy.ops.followrig.keep(release=True)
        assert state() == before
        from followrig_blender.bake.keeping import keep
        work = keep(scene, [doll])
        next(stage for stage in work if stage.doing == "Keying")
        work.close()
        assert state() == before

        bpy.ops.followrig.keep()
        key(doll, "location", (12, (3, 0, 0)))
        key(doll.pose.bones["Chest"], "rotation_quaternion", (1, (0.8, 0.6, 0, 0)))
        goal.location.z = 2
        kept = poses()
        bpy.ops.followrig.keep(release=True)
        kept, poses()
        """
    )
    assert kept == pytest.approx(baked, abs=1e-4)
    assert abs(released - baked).max() > 1


@pytest.mark.sweep(1)
def test_a_range_replaces_only_the_ranges_that_it_overlaps(blender):
    blender.run(
        """
        ball = box("Ball", [0.2] * 3, (0, 0, 0), "FREE", follow_tether_length=9)
        ball.followrig.follow_tether = empty("Hook", (0, 0, 1))
        before = state()

        def baked(**options):
            bpy.ops.followrig.bake(ease=0, **options)
            ropes = sum(obj.type == "CURVE" for obj in objects)
            return matrices(ball, (11, 26, 41)), ropes

        bpy.ops.followrig.bake(frame_start=5, frame_end=15, ease=0)
        """
    )
    for first, falling in (35, [1, 0, 1]), (20, [1, 1, 0]):
        shown, ropes = blender.run("baked(frame_start=first, frame_end=40 + 2)", first=first)
        seconds = np.array([6, 6 * falling[1], 41 - first]) / 24
        assert heights(shown) == pytest.approx(-9.81 / 2 * seconds**2, abs=0.04)
        assert ropes == 2
    assert blender.run("bpy.ops.followrig.back_to_keys(); matrices(ball, [1]); state() == before")


@pytest.mark.sweep(1)
def test_a_library_override_is_set_up_baked_and_kept_in_a_file_that_is_opened_again(blender):
    keyed = blender.run(
        DOLL
        + """
keyed, kit = poses(), bpy.data.collections.new("Kit")
for obj in objects:
    kit.objects.link(obj)
bpy.data.libraries.write(folder + "/kit.blend", {kit})
bpy.ops.wm.read_homefile(use_empty=True)
scene = assign(bpy.context.scene, frame_end=24)
with bpy.data.libraries.load(folder + "/kit.blend", link=True) as (_, linked):
    linked.collections = ["Kit"]
linked.collections[0].override_hierarchy_create(scene, bpy.context.view_layer)
doll = scene.objects["Man"]
doll.override_library.is_system_override = False
assert not doll.followrig.is_property_readonly("follow_ragdoll")
keyed
"""
    )
    baked = np.array(blender.run(LIMP + "poses()"))
    blender.run(
        """
        scene.frame_set(12)
        doll.pose.bones["Head"].followrig.follow_ragdoll_strength = 0.5
        doll.override_library.operations_update()  # As each step of Undo does.
        """
    )
    assert abs(baked - keyed).max() > 0.05
    assert blender.run(REOPEN + "poses()") == pytest.approx(baked, abs=1e-4)
    assert blender.run("objects['Man'].followrig.follow_ragdoll")
    assert blender.run("objects['Man'].pose.bones['Head'].followrig.follow_ragdoll_strength") == 0.5
    blender.run("select(objects['Man']); bpy.ops.followrig.keep()" + REOPEN)
    assert blender.run("bpy.ops.followrig.back_to_keys(); poses()") == pytest.approx(
        baked, abs=1e-4
    )
    blender.run("bpy.ops.followrig.keep(release=True); bpy.ops.followrig.back_to_keys()")
    assert blender.run(REOPEN + "poses()") == pytest.approx(np.array(keyed), abs=1e-4)


@pytest.mark.sweep(1)
def test_baked_objects_are_renamed_duplicated_and_deleted(blender):
    shown, keyed, left = blender.run(
        """
        scene.frame_end = 12
        ball, gone = (box("Ball", [0.2] * 3, (x, 0, 0), rigid="ACTIVE") for x in (0, 1))
        bpy.ops.followrig.bake()
        ball.name, ball.constraints[0].name = "Stone", "Mine"
        select(ball)
        bpy.ops.object.duplicate()
        objects.remove(gone)
        """.replace("\n        ", "\n")
        + REOPEN
        + """
shown = matrices(objects["Stone"], [12])
bpy.ops.followrig.back_to_keys()
assert scene.rigidbody_world.enabled and not bpy.data.actions
left = {obj.name: [len(obj.constraints), obj.animation_data] for obj in objects}
shown, matrices(objects["Stone.001"], [1]), left
"""
    )
    assert heights(shown) < -1 and heights(keyed) == 0
    assert left == {"Stone": [0, None], "Stone.001": [0, None]}


@pytest.mark.sweep(1)
def test_gravity_is_what_the_panel_shows_but_for_the_default(blender):
    found = blender.run(
        """
        from followrig_blender.shot.exporting import _gravity
        found = []
        for unit, number in (0.01, -9.81), (0.01, -981), (0.01, -50), (0.3048, -5.315), (10, -0.5):
            scene.gravity.z = number
            found.append(_gravity(scene, unit)[2])
        found
        """
    )
    assert found == pytest.approx([-9.81, -9.81, -0.5, -1.62, -5], rel=1e-3)


@pytest.mark.sweep(1)
def test_time_stretching_slows_a_bake_as_it_does_keys(blender):
    shown, said, stretch = blender.run(
        """
        assign(scene, frame_end=148, frame_start=100).render.frame_map_new = 200
        ball = box("Ball", [0.2] * 3, (0, 0, 0), "FREE")
        bpy.ops.followrig.bake()
        matrices(ball, (100, 124, 148)), report(), scene.render.frame_map_new
        """
    )
    assert heights(shown) == pytest.approx([0, -9.81 / 8, -9.81 / 2], abs=0.05)
    assert (said, stretch) == ([], 200)


@pytest.mark.slow
def test_ik_that_cannot_be_paused_is_named_as_the_cause(blender):
    driven = (
        'doll.pose.bones["Forearm.L"].constraints[0].driver_add("mute").driver.expression = "0"'
    )
    ((name, text, _),) = blender.run(DOLL + driven + LIMP + "report()")
    assert name == "Man" and "IK's Influence" in text
