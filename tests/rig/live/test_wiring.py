"""Scenes that custom properties wire, and files that are made physical."""

import numpy as np
import pytest
from panda3d.core import NodePath
from support.gltf_samples import sample
from support.scenes import position, run
from support.wired import Scene, matrix, where

from followrig import FloatingFollow, FollowRigError, FollowRigWarning, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")


def worst_error(world, rig):
    errors = []
    rig.play()
    for _ in range(round(rig.duration * world.rate)):
        world.step()
        errors += [follower.error for follower in rig.followers.values()]
    return max(errors)


def lift_scene():
    scene = Scene()
    scene.floor()
    scene.move(scene.empty("Path", (0, 0, 1)), [0, 2], [(0, 0, 1), (2, 0, 2)])
    scene.box("Lift", (0, 0, 1), mass=50, follow_target="Path")
    scene.box("Crate", (-3, 0, 1), mass=5)
    return scene


def test_followers_free_bodies_and_static_ones(world, load):
    rig = load(lift_scene())
    assert worst_error(world, rig) < 1e-4
    assert where(rig, "Lift") == pytest.approx((2, 0, 2), abs=1e-4)
    assert where(rig, "Crate") == pytest.approx((-3, 0, 0.5), abs=2e-3)
    assert rig.body("Floor").node().is_static()
    assert list(rig.followers) == ["Lift"]
    with pytest.raises(FollowRigError, match=r"'Path'.*no body.*'Crate'"):
        rig.body("Path")


def test_visuals_do_not_change_the_simulation(tmp_path):
    states = []
    for visuals in (True, False):
        with World() as world:
            rig = load_rig(world, lift_scene().save(tmp_path / "scene.glb"), visuals=visuals)
            assert bool(world.root.find_all_matches("**/+GeomNode")) == visuals
            worst_error(world, rig)
            states.append([matrix(rig.body(name)).tolist() for name in ("Lift", "Crate")])
    assert states[0] == states[1]


def test_closing_takes_everything_out(world, load):
    scene = lift_scene()
    scene.move(scene.box("Part", (0, 0, 1.2)), [0, 1], [(0, 0, 1.2), (0, 0, 2)])
    rig = load(scene, physical=True)
    assert world.bullet.get_num_constraints() == 1
    world.step()
    world.remove_body(rig.body("Crate"))
    rig.body("Floor").remove_node()
    run(world, 0.1)
    rig.close()
    world.step()
    assert (world.bullet.get_num_rigid_bodies(), world.bullet.get_num_constraints()) == (0, 0)
    assert (world.followers, world.root.get_num_children()) == ((), 0)


@pytest.mark.parametrize("scale", [1, 2, (1, 2, 3)])
def test_a_wired_rig_can_be_placed(world, load, scale):
    rig = load(lift_scene())
    rig.root.set_pos_hpr_scale((10, 0, 5), (90, 0, 0), scale)
    assert worst_error(world, rig) < 1e-3
    placement = matrix(rig.root)
    for name, at in (("Lift", (2, 0, 2)), ("Crate", (-3, 0, 0.5)), ("Floor", (0, 0, -0.5))):
        expected = np.vstack([placement[:3], (*at, 1) @ placement])
        assert matrix(rig.model(name)) == pytest.approx(expected, abs=0.01)


def test_static_bodies_go_with_a_rig_that_is_moved_later(world, load):
    rig = load(lift_scene())
    run(world, 4)
    assert not rig.body("Crate").node().is_active()
    rig.root.set_z(-2)
    rig.root.set_sx(2)
    run(world, 2)
    assert where(rig, "Crate")[2] == pytest.approx(-1.5, abs=0.01)
    assert where(rig, "Lift")[2] == pytest.approx(-1, abs=0.01)


def test_placing_after_play_or_through_the_worlds_root(world, load):
    scene = Scene()
    scene.floor()
    scene.move(scene.box("Cube", (9, 0, 1), follow_target="self"), [0, 1], [(1, 0, 1), (2, 0, 1)])
    rig = load(scene)
    rig.play()
    rig.root.set_scale(2)
    world.root.set_y(5)
    world.step()
    assert where(rig, "Cube") == pytest.approx((2 + 2 / 120, 5, 2), abs=1e-4)
    assert where(rig, "Floor") == pytest.approx((0, 5, -1))


def test_child_meshes_ride_on_a_body_and_shape_its_collider(world, load):
    scene = Scene()
    scene.floor()
    table = scene.empty("Table", (0, 0, 2), mass=10, collider="box")
    scene.box("Top", size=(2, 2, 0.1), parent=table)
    scene.box("Leg", (0, 0, -0.5), (0.1, 0.1, 1), parent=table)
    scene.box("Glow", size=(9, 9, 9), parent=table, collider="none")
    scene.move(scene.box("Moth", (0, 0, -5), parent=table), [0, 1], [(0, 0, -5), (0, 0, 5)])
    scene.box("Cup", (5, 0, 0), parent=table, mass=1)
    rig = load(scene)
    rig.play()
    run(world, 2)
    heights = [where(rig, name)[2] for name in ("Top", "Leg", "Moth", "Cup")]
    assert heights == pytest.approx([1, 0.5, 6, 0.5], abs=0.01)


def test_a_node_with_no_mesh(world, load):
    scene = Scene()
    scene.add_node("Fence", scale=(3, 1, 3), extras={"mass": 0, "collider": "box"})
    scene.empty("Point", (0, 0, 2), mass=1)
    with pytest.warns(FollowRigWarning, match="'Point' has no mesh"):
        rig = load(scene)
    run(world, 2)
    assert position(rig.body("Point"))[2] == pytest.approx(1.1, abs=0.01)


def test_a_target_that_is_a_body_is_chased_where_it_really_is(world, load):
    scene = Scene()
    scene.box("Rock", (0, 0, 0), mass=1)
    scene.box("Bird", (3, 0, 0), follow_target="Rock", follow_position_weights="0 0 1")
    rig = load(scene)
    run(world, 1)
    assert where(rig, "Bird") == pytest.approx((3, 0, -4.9), abs=0.15)


def test_the_first_play_starts_bodies_on_the_first_key(world, load):
    """Blender's rest pose is whichever frame was showing at the export."""
    scene = Scene()
    scene.move(scene.box("Cube", (9, 0, 0), follow_target="self"), [0, 1], [(0, 0, 0), (1, 0, 0)])
    scene.move(scene.empty("Far", (9, 9, 0)), [0, 1], [(0, 9, 0), (1, 9, 0)])
    scene.box("Chaser", (9, 5, 0), follow_target="Far")
    rig = load(scene)
    rig.play()
    assert where(rig, "Cube") == pytest.approx((0, 0, 0))
    assert where(rig, "Chaser") == pytest.approx((9, 5, 0))
    run(world, 1)
    rig.play()
    assert where(rig, "Cube") == pytest.approx((1, 0, 0), abs=1e-4)


def test_an_animated_static_body_warns(load):
    scene = Scene()
    scene.move(scene.box("Cube", mass=0), [0, 1], [(0, 0, 0), (1, 0, 0)])
    with pytest.warns(FollowRigWarning, match="mass = 0 holds it still"):
        load(scene)


def test_a_skinned_mesh_is_not_a_body(world, load):
    builder = sample()
    assert list(load(builder, physical=True).followers) == ["Mover"]
    builder.json["nodes"][3]["extras"] = {"mass": 1}
    with pytest.raises(FollowRigError, match=r"'Skin'.*Ragdoll"):
        load(builder)


def test_overlapping_parts_do_not_fight_but_others_collide(world, load):
    scene = Scene()
    scene.box("Cylinder", size=(2, 2, 2))
    scene.move(scene.box("Piston"), [0, 1], [(0, 0, 0), (0, 0, 3)])
    scene.move(scene.box("Rod", (0.5, 0, 0)), [0, 1], [(0.5, 0, 0), (0, 0, -3)])
    scene.box("Wall", (0, 12, 0), (4, 1, 4), collider="mesh")
    scene.move(scene.box("Ram", (0, 10, 0)), [0, 1], [(0, 10, 0), (0, 12, 0)])
    scene.box("Shell", (20, 0, 0), (3, 3, 3), collider="mesh")
    scene.move(scene.box("Chick", (20, 0, 0)), [0, 1], [(20, 0, 0), (20, 0, 4)])
    scene.box("Cloud", (0, 0, 3), collider="none")
    rig = load(scene, physical=True)
    rig.play()
    run(world, 1)
    errors = {name: follower.error for name, follower in rig.followers.items()}
    assert errors.pop("Ram") == pytest.approx(1, abs=0.002)
    assert errors == pytest.approx({"Piston": 0, "Rod": 0, "Chick": 0}, abs=1e-4)
    world.remove_body(rig.body("Piston"))
    world.step()
    assert world.bullet.get_num_constraints() == 2


def test_what_stands_on_a_floor_is_still_held_by_it(world, load):
    scene = Scene()
    scene.box("Floor", (0, 0, -0.5), (9, 9, 1))
    scene.move(scene.box("Sled", (0, 0, 0.5)), [0, 1], [(0, 0, 0.5), (2, 0, 0.5)])
    rig = load(scene, physical=True)
    assert worst_error(world, rig) < 1e-3
    rig.followers["Sled"].strength = 0
    run(world, 1)
    assert where(rig, "Sled")[2] == pytest.approx(0.5, abs=0.01)


def test_a_physical_file_looks_as_it_was_keyed(world, load):
    scene = Scene()
    arm = scene.turn(scene.box("Arm", scale=(1, -2, 3)), [0, 1], [0, 90])
    scene.key(arm, "scale", [0, 1], [(1, 3, -2), (2, 3, -2)])
    scene.box("Hand", (5, 0, 0), parent=arm)
    scene.key(scene.box("Pop", (0, 0, 9), scale=(0, 0, 0)), "scale", [0, 1], [(0, 0, 0), (1, 1, 1)])
    rig = load(scene, physical=True)
    rig.play()
    run(world, 0.75)
    for name in ("Arm", "Hand", "Pop"):
        assert matrix(rig.model(name)) == pytest.approx(np.array(rig.target(name).matrix), abs=2e-3)


def test_a_scale_keyed_past_single_precision(world, load):
    scene = Scene()
    scene.key(scene.box("Cube"), "scale", [0, 0.01], [(1, 1, 1), (1, -1e20, 1)])
    rig = load(scene, physical=True)
    rig.play()
    run(world, 0.05)
    assert np.isfinite(matrix(rig.model("Cube"))).all()


def test_too_many_parts_in_one_place_are_refused(world, load):
    scene = Scene()
    mesh = scene.add_box()
    for _ in range(400):
        scene.add_node(mesh=mesh, extras={"mass": 1})
    with pytest.raises(FollowRigError, match="50,000 pairs"):
        load(scene)
    assert (world.bullet.get_num_rigid_bodies(), world.root.get_num_children()) == (0, 0)


def blender_physics_scene():
    scene = Scene()
    scene.json["extensionsUsed"] = ["BLENDER_physics"]
    shape = {"shapeType": "BOX", "boundingBox": [1, 2, 3], "primaryAxis": "Z"}
    physics = {"collisionShapes": [shape], "mass": 7, "static": False}
    scene.box("Cube")
    scene.json["nodes"][0]["extensions"] = {"BLENDER_physics": physics}
    return scene


def test_blenders_own_rigid_body_settings_are_used(load):
    scene = blender_physics_scene()
    scene.json["nodes"][0]["extras"] = {"follow_target": "self"}
    node = load(scene).body("Cube").node()
    assert node.get_mass() == pytest.approx(7)
    assert tuple(node.get_shape(0).get_half_extents_with_margin()) == pytest.approx((0.5, 1, 1.5))


@pytest.mark.parametrize("through_bam", [False, True])
def test_a_body_that_panda3d_gltf_built_follows_as_it_is(world, tmp_path, through_bam):
    import gltf

    path = blender_physics_scene().save(tmp_path / "scene.glb")
    model = NodePath(gltf.load_model(str(path), gltf.GltfSettings(collision_shapes="bullet")))
    if through_bam:  # as blend2bam saves it
        model = NodePath.decode_from_bam_stream(model.encode_to_bam_stream())
    model.reparent_to(world.root)
    body = model.find("**/+BulletRigidBodyNode")
    world.bullet.attach(body.node())
    target = world.root.attach_new_node("target")
    target.set_pos_hpr((1, 2, 3), (40, 0, 0))
    follower = FloatingFollow(world, body, target)
    run(world, 2)
    assert (follower.error, follower.angle_error) == pytest.approx((0, 0), abs=1e-3)


def test_box_animated_plays_within_a_millimetre(world, shared_gltf):
    rig = load_rig(world, shared_gltf / "khronos/BoxAnimated.glb", physical=True)
    assert world.bullet.get_num_rigid_bodies() == 2
    assert worst_error(world, rig) < 1e-3


def test_blenders_exports(world, shared_gltf):
    folder = shared_gltf / "blender"
    with pytest.raises(FollowRigError, match=r"'Cube'.*'Empty'.*Visible Objects"):
        load_rig(world, folder / "a_hidden_visibleonly.glb")
    with pytest.raises(FollowRigError, match="Custom Properties"):
        load_rig(world, folder / "a_noextras.glb").body("Cube")
    rig = load_rig(world, folder / "a_empty_bezier.glb")
    assert rig.body("Cube").node().get_mass() == pytest.approx(5)
    assert worst_error(world, rig) < 1e-3


def test_rigs_of_one_file_share_keys_within_a_world_only(world, tmp_path):
    lift_scene().save(path := tmp_path / "lift.glb")
    first, second = (load_rig(world, path)._impl.motion for _ in range(2))
    with World() as other:
        assert first is second is not load_rig(other, path)._impl.motion
