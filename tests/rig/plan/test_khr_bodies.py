"""The bodies and colliders of KHR physics, alone and with our properties."""

import math
import sys

import numpy as np
import pytest
from support.axes import every_system, using
from support.khr import PhysicsScene
from support.scenes import run
from support.wired import in_file, where

from followrig import FollowRigError, FollowRigWarning, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx


def top_at(world, x, y=0):
    hit = world.bullet.ray_test_closest((x, y, 50), (x, y, -50))
    return hit.get_hit_pos().z if hit.has_hit() else None


@pytest.mark.parametrize(
    ("kind", "sizes", "scale", "tops"),
    [
        ("sphere", {"radius": 1}, (2, 2, 2), {0: 2, 1: 3**0.5}),
        ("sphere", {"radius": 1}, (2, 1, 1), {0: 1, 1: 0.75**0.5}),
        ("box", {}, (-2, 3, 1), {0.9: 1.5, 1.1: None}),
        ("capsule", {"height": 2, "radiusTop": 1, "radiusBottom": 1}, (1, 1, 1), {0.6: 1.8}),
        ("capsule", {"height": 2, "radiusTop": 0.5, "radiusBottom": 1}, (1, 1, 1), {0: 1.5}),
        ("cylinder", {"height": 2, "radiusTop": 1, "radiusBottom": 1}, (2, 1, 2), {1.8: 1}),
        ("cylinder", {"height": 2, "radiusTop": 0, "radiusBottom": 1}, (1, 1, 1), {0.5: 0}),
        ("plane", {}, (1, 1, 1), {900: 0}),
        ("plane", {"sizeX": 4, "sizeZ": 2, "doubleSided": True}, (1, 1, 1), {1.9: 0, 2.1: None}),
        ("box", {}, (0, 0, 0), {0: None}),
    ],
)
def test_shapes_take_their_nodes_scale(world, load, kind, sizes, scale, tops):
    scene = PhysicsScene()
    node = scene.add_node("Shape", scale=scale)
    scene.physics(node, collider={"geometry": scene.geometry(kind, **sizes)})
    load(scene)
    for x, top in tops.items():
        assert top_at(world, x) == (None if top is None else approx(top, abs=0.02))


@pytest.mark.parametrize("spelling", ["mesh", "node"])
@pytest.mark.parametrize("hull", [False, True])
def test_both_spellings_of_a_mesh(world, load, spelling, hull):
    scene = PhysicsScene()
    points = [(x, y, z) for x, y in ((-1, 1), (0, 0), (1, 1)) for z in (-1, 1)]
    valley = scene.add_mesh(points, [0, 1, 2, 1, 3, 2, 2, 3, 4, 3, 5, 4])
    source = scene.add_node("Source", mesh=valley, translation=(50, 0, 0))
    geometry = {spelling: source if spelling == "node" else valley, "convexHull": hull}
    scene.physics(scene.empty("Valley", (0, 0, 2)), collider={"geometry": geometry})
    load(scene)
    assert top_at(world, 0.25, 0.1) == approx(3 if hull else 2.25, abs=0.01)


def test_a_compound_has_the_centre_and_inertia_of_its_colliders(load):
    scene = PhysicsScene()
    body = scene.physics(scene.empty("Body"), motion={"mass": 3})
    scene.solid("Small", (-2, 0, 0), (1, 1, 1), parent=body)
    scene.solid("Large", (4, 0, 0), (2, 1, 1), parent=scene.empty("Between", parent=body))
    rig = load(scene)
    made = rig.body("Body")
    assert rig.body("Large") == made
    about_y = (2 / 12 + 4**2) + 2 * (5 / 12 + 2**2)
    assert tuple(made.get_pos()) == approx((2, 0, 0), abs=1e-5)
    assert tuple(made.node().get_inertia()) == approx((3 * 2 / 12, about_y, about_y), rel=1e-4)


@every_system
def test_a_turned_inertia_is_kept(axes, tmp_path):
    """A body that spins about a principal axis keeps to it. About any other it would wobble."""
    scene, half = PhysicsScene(), math.radians(30) / 2
    axis = np.array([math.cos(2 * half), math.sin(2 * half), 0])
    motion = {
        "mass": 2,
        "centerOfMass": [0, 1, 0],
        "inertiaDiagonal": [1, 4, 4.5],
        "inertiaOrientation": [0, 0, math.sin(half), math.cos(half)],
        "angularVelocity": (3 * axis).tolist(),
        "gravityFactor": 0,
    }
    scene.solid("Top", motion=motion)
    with using(axes), World() as world:
        rig = load_rig(world, scene.save(tmp_path / "top.glb"))
        assert in_file(rig, "Top") == approx(np.eye(4), abs=1e-5)
        run(world, 1)
        pose = in_file(rig, "Top")
        assert axis @ pose[:3, :3] == approx(axis, abs=1e-3)
        assert pose[2, 2] == approx(math.cos(3), abs=1e-3)
        assert (0, 1, 0, 1) @ pose == approx([0, 1, 0, 1], abs=1e-4)


def test_a_gravity_factor_outlasts_a_change_of_gravity(world, load):
    scene = PhysicsScene()
    scene.solid("Balloon", motion={"gravityFactor": -0.5})
    node = load(scene).body("Balloon").node()
    run(world, 1)
    world.gravity = 0, 0, -2
    run(world, 1)
    assert node.get_linear_velocity().z == approx(9.81 / 2 + 1, abs=1e-3)


def test_a_kinematic_body_keeps_its_velocity_whatever_it_meets(world, load):
    scene = PhysicsScene()
    scene.ground()
    scene.solid("Ram", (0, 0, 0.5), motion={"isKinematic": True, "linearVelocity": [0.5, 0, 0]})
    scene.solid("Crate", (1.2, 0, 0.5), motion={"mass": 500})
    rig = load(scene)
    run(world, 4)
    assert tuple(rig.body("Ram").get_pos()) == approx((2, 0, 0.5), abs=2e-3)
    assert rig.body("Crate").get_x() == approx(3, abs=0.02)


@pytest.mark.parametrize("motion", [None, {"isKinematic": True, "mass": 1}, {"mass": 300}])
def test_keys_win_over_physics(world, load, motion):
    scene = PhysicsScene()
    scene.ground()
    pusher = scene.solid("Pusher", (0, 0, 0.45), **({"motion": motion} if motion else {}))
    scene.move(pusher, [0, 2], [(0, 0, 0.45), (2, 0, 0.45)])
    scene.solid("Crate", (1.5, 0, 0.5), motion={"mass": 20})
    rig = load(scene)
    rig.play()
    run(world, 2)
    assert rig.followers["Pusher"].error < 5e-3
    assert rig.body("Crate").get_x() == approx(3, abs=0.05)


def test_a_free_body_does_not_follow_its_keyed_parent(world, load):
    scene = PhysicsScene()
    arm = scene.move(scene.empty("Arm"), [0, 1], [(0, 0, 0), (5, 0, 0)])
    scene.solid("Crate", motion={}, parent=arm)
    rig = load(scene)
    rig.play()
    run(world, 1)
    assert tuple(rig.body("Crate").get_pos()) == approx((0, 0, -9.81 / 2), abs=0.05)


def test_our_properties_win(world, load):
    scene = PhysicsScene()
    ice = {"dynamicFriction": 0.1, "staticFriction": 0.1}
    scene.solid("Heavier", motion={"mass": 2}, material=ice, mass=7, friction=0.9)
    scene.solid("Pinned", (3, 0, 0), motion={"mass": 2}, mass=0)
    scene.empty("Goal", (6, 0, 0))
    scene.solid("Chaser", (6, 0, 0), 0.25, motion={"mass": 4}, follow_target="Goal")
    scene.solid("Damped", (9, 0, 0), motion={"mass": 5}, linear_damping=0.5)
    drawn = scene.box("Refitted", (12, 0, 0), (1, 1, 4), collider="box")
    scene.physics(drawn, collider={"geometry": scene.geometry("sphere")})
    scene.solid("Ghost", (15, 0, 0), collider="none")
    scene.solid("Limb", (0, 0, 1), parent=scene.box("Ours", (18, 0, 0), mass=3))
    rig = load(scene)
    nodes = {name: rig.body(name).node() for name in ("Heavier", "Pinned", "Chaser", "Damped")}
    assert [node.get_mass() for node in nodes.values()] == approx([7, 0, 4, 5])
    assert nodes["Heavier"].get_friction() == approx(0.9)
    assert nodes["Damped"].get_linear_damping() == 0.5
    assert [top_at(world, x) for x in (6, 12, 18)] == approx([0.25, 2, 1.5], abs=0.01)
    assert (top_at(world, 15), list(rig.followers)) == (None, ["Chaser"])


def test_meshes_ride_on_their_body_and_do_not_collide(world, load):
    scene = PhysicsScene()
    scene.ground()
    ball = scene.solid("Ball", (0, 0, 2), 0.5, motion={})
    scene.box("Paint", (0, 0, 0), (3, 3, 3), parent=ball)
    rig = load(scene, physical=True)
    run(world, 2)
    assert where(rig, "Paint") == approx([0, 0, 0.5], abs=0.01)


def test_a_placed_rig_takes_its_velocities_and_centres_along(world, load):
    scene = PhysicsScene()
    motion = {"linearVelocity": [1, 0, 0], "centerOfMass": [1, 0, 0], "gravityFactor": 0}
    scene.solid("Drifter", motion=motion)
    rig = load(scene)
    rig.root.set_pos_hpr_scale((0, 0, 5), (90, 0, 0), 2)
    run(world, 1)
    assert tuple(rig.body("Drifter").get_pos()) == approx((0, 4, 5), abs=1e-3)
    assert top_at(world, 0, 2) == approx(6, abs=0.01)


def test_what_bullet_cannot_do_is_told_by_node(load):
    scene = PhysicsScene()
    scene.solid("Sticky", material={"staticFriction": 0.9, "dynamicFriction": 0.3})
    wall = {"geometry": scene.geometry("plane", sizeX=1, sizeZ=1)}
    scene.physics(scene.empty("Wall"), collider=wall)
    body = scene.physics(scene.empty("Body", (5, 0, 0)), motion={})
    scene.move(scene.solid("Flap", parent=body), [0, 1], [(0, 0, 0), (1, 0, 0)])
    scene.joint("Idle", None, (0, 0, 0), None, (0, 0, 0), [])
    with pytest.warns(FollowRigWarning) as caught:
        load(scene)
    named = {str(warning.message).split("'")[1] for warning in caught}
    assert named == {"Sticky", "Wall", "Flap", "Idle"}


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"motion": {"mass": -1}}, r"nodes\[0\].*motion.mass must be a number of at least 0"),
        ({"motion": {"linearVelocity": [1, 2]}}, "linearVelocity must be 3 finite numbers"),
        ({"motion": {"inertiaOrientation": [0, 0, 0, 0]}}, "must be a unit quaternion"),
        ({"collider": {"geometry": {"shape": 3}}}, "shape must be an index into the 0 shapes"),
        ({"collider": {"geometry": {}}}, "must have a shape, a mesh or a node"),
        ({"collider": {"geometry": {"node": 0}}}, "'Bad' has a collider whose mesh has no vert"),
        ({"joint": {"joint": 0, "connectedNode": 0}}, "into the 0 physicsJoints"),
        ({"trigger": {"nodes": [0]}}, "no trigger under it"),
    ],
)
def test_damage_is_refused(world, load, part, message):
    scene = PhysicsScene()
    scene.physics(scene.empty("Bad"), **part)
    with pytest.raises(FollowRigError, match=f"scene.glb: .*{message}"):
        load(scene)
    assert (world.bullet.get_num_rigid_bodies(), world.root.get_num_children()) == (0, 0)


@pytest.mark.parametrize("axis", range(3))
def test_a_single_moment_of_zero_locks_that_turn_alone(world, load, axis):
    scene, free = PhysicsScene(), np.arange(3) != axis
    scene.solid("Wheel", motion={"inertiaDiagonal": (2.0 * free).tolist(), "gravityFactor": 0})
    node = load(scene).body("Wheel").node()
    node.apply_torque_impulse((1, 1, 1))
    world.step()
    assert tuple(node.get_angular_velocity()) == approx(free[[0, 2, 1]] / 2, abs=0.01)


def skinned_deck(spelling):
    """A 2 m square, whose left edge is on a bone 1 m up, and its right on two at 2 and 4 m."""
    scene = PhysicsScene()
    points = [(x, 0, z) for x in (-1, 1) for z in (-1, 1)]
    joints, weights = [(0, 0, 0, 0), (1, 2, 0, 0)], [(1, 0, 0, 0), (0.5, 0.5, 0, 0)]
    mesh = scene.add_mesh(
        points, [0, 1, 2, 1, 3, 2], joints=np.repeat(joints, 2, 0), weights=np.repeat(weights, 2, 0)
    )
    bones = [scene.empty(f"Bone{z}", (0, 0, z + 5)) for z in (1, 2, 4)]
    unbind = np.eye(4)
    unbind[1, 3] = -5
    skin = scene.add_skin(bones, [unbind] * 3)
    deck = scene.add_node("Deck", mesh=mesh, skin=skin, translation=(7, 7, 7))
    holder = scene.empty("Holder", (0, 3, 0)) if spelling == "other" else deck
    geometry = {"mesh": mesh} if spelling == "mesh" else {"node": deck}
    scene.physics(holder, collider={"geometry": geometry})
    return scene, bones


@pytest.mark.parametrize("spelling", ["node", "mesh", "other"])
def test_a_skinned_collider_is_where_it_is_drawn(world, load, spelling):
    load(skinned_deck(spelling)[0])
    assert [top_at(world, x, 0.1) for x in (-0.5, 0.5)] == approx([1.5, 2.5], abs=1e-3)


def test_a_skinned_collider_that_keys_would_bend_is_told(load):
    scene, bones = skinned_deck("node")
    scene.move(bones[0], [0, 1], [(0, 0, 6), (0, 0, 7)])
    with pytest.warns(FollowRigWarning, match="'Deck' has a skinned collider, which does not bend"):
        load(scene)


def test_a_mesh_collider_takes_its_morph_weights(world, load):
    scene = PhysicsScene()
    mesh = scene.add_mesh([(-1, 0, -1), (0, 0, 1), (1, 0, -1)], [0, 1, 2])
    data = scene.json["meshes"][mesh]
    data["primitives"][0]["targets"] = [{"POSITION": scene.add_accessor([(0, 4, 0)] * 3)}]
    data["weights"] = [0.5]
    for x, more in ((0, {}), (3, {"mesh": mesh}), (6, {"mesh": mesh, "weights": [0.25]})):
        node = scene.physics(scene.empty("Lid", (x, 0, 0)), collider={"geometry": {"mesh": mesh}})
        scene.json["nodes"][node] |= more
    load(scene)
    assert [top_at(world, x) for x in (0, 3, 6)] == approx([2, 2, 1], abs=1e-3)


def test_a_kinematic_mesh_that_moves_keeps_its_triangles(world, load, monkeypatch):
    """A rising V of two thin sheets lifts the ball that lies in it, and needs no cutting."""
    monkeypatch.setitem(sys.modules, "coacd", None)
    scene = PhysicsScene()
    points = [(x, y, z) for x, y in ((-1, 1), (0, 0), (1, 1)) for z in (-1, 1)]
    geometry = {"mesh": scene.add_mesh(points, [0, 1, 2, 1, 3, 2, 2, 3, 4, 3, 5, 4])}
    motion = {"isKinematic": True, "linearVelocity": [0, 0.5, 0]}
    scene.physics(scene.empty("Scoop"), motion=motion, collider={"geometry": geometry})
    scene.solid("Ball", (0, 0, 0.3), 0.2, motion={"mass": 1})
    rig = load(scene)
    run(world, 2)
    assert in_file(rig, "Scoop")[3, :3] == approx((0, 1, 0), abs=1e-3)
    assert in_file(rig, "Ball")[3, :3] == approx((0, 1 + 0.2 * 2**0.5, 0), abs=0.01)


def test_a_body_with_no_collider_turns_as_a_ball_of_radius_one_metre(load):
    scene = PhysicsScene()
    scene.physics(scene.empty("Crank"), motion={"mass": 2})
    node = load(scene).body("Crank").node()
    assert (node.get_num_shapes(), *node.get_inertia()) == approx((0, 0.8, 0.8, 0.8))
