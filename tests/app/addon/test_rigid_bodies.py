"""Blender's own rigid bodies and constraints. Its own simulation gives the answers."""

import numpy as np
import pytest
from support.blender import validator_errors
from support.scenes import run
from support.wired import where

from followrig import load_rig
from followrig.formats.reader import read_gltf


def both_ways(blender, world, names, frames=48, **options):
    """The last matrices of some objects in Blender's simulation, and then in ours."""
    theirs = blender.run(
        """
        scene.rigidbody_world.solver_iterations = 50
        ends = [matrices(objects[name], range(1, frames + 2))[-1] for name in names]
        export(glb, **options)
        assert scene.rigidbody_world.enabled
        ends
        """,
        names=names,
        frames=frames,
        options=options,
    )
    rig = load_rig(world, blender.run("glb"))
    rig.play()
    rig.seek(1 / 24)
    run(world, frames / 24)
    return np.array(theirs), rig


def test_each_shape_rests_where_it_does_in_blender(blender, world):
    names = blender.run(
        """
        box("Floor", (40, 40, 1), (0, 0, -0.5), rigid="PASSIVE")
        shapes = "BOX", "SPHERE", "CAPSULE", "CYLINDER", "CONE", "CONVEX_HULL", "COMPOUND"
        for x, shape in enumerate(shapes):
            size = (0.4, 0.4, 1) if shape == "CAPSULE" else (0.8, 0.8, 0.5)
            obj = box(shape, size, (2 * x, 0, 1), rigid="ACTIVE", collision_shape=shape)
            assign(obj.rigid_body, use_margin=True, collision_margin=0.001)
            obj.rotation_euler.x = 1.5708 * (shape == "CAPSULE")
        for y in -1, 1:
            box("Piece", (1, 1, 1), (0, y, -0.5), rigid="ACTIVE").parent = obj
        ghost = box("Ghost", (1, 1, 1), (0, 5, 1), rigid="ACTIVE")
        ghost.rigid_body.collision_collections = [i == 3 for i in range(20)]
        [*shapes, "Ghost"]
        """
    )
    theirs, rig = both_ways(blender, world, names, export_current_frame=True)
    ours = np.array([where(rig, name) for name in names])
    assert ours[:-1, 2] == pytest.approx(theirs[:-1, 2, 3], abs=0.01)
    assert ours[-1, 2] == pytest.approx(theirs[-1, 2, 3], rel=0.01)
    assert validator_errors(blender.run("glb")) == []


def test_a_shape_is_fitted_to_the_mesh_wherever_the_origin_is(blender, world):
    path = blender.run(
        """
        bpy.ops.mesh.primitive_plane_add(size=9)
        bpy.ops.rigidbody.object_add(type="PASSIVE")
        bpy.context.object.rigid_body.collision_shape = "BOX"
        box("Crate", (1, 2, 0.5), (1, 1, 1), rigid="ACTIVE", mass=7)
        bpy.ops.object.origin_set(type="ORIGIN_CURSOR")
        export(glb)
        """
    )
    rig = load_rig(world, path)
    run(world, 2)
    assert where(rig, "Crate") == pytest.approx((0, 0, -0.75), abs=0.005)
    assert rig.body("Crate").node().get_mass() == pytest.approx(7)


def limits(*axes, low=-0.2, high=0.5):
    names = ("use_limit_{}", "limit_{}_lower", "limit_{}_upper")
    return {n.format(a): v for a in axes for n, v in zip(names, (True, low, high), strict=True)}


LOCKED = limits("lin_x", "lin_y", "lin_z", "ang_x", "ang_y", "ang_z", low=0, high=0)
SPRING = {"use_spring_y": True, "spring_stiffness_y": 40, "spring_damping_y": 12}
MOTORS = {"use_motor_ang": True, "motor_ang_target_velocity": 0.7, "motor_ang_max_impulse": 50}
JOINTS = {
    "fixed": ("FIXED", {}),
    "hinge": ("HINGE", limits("ang_z")),
    "slider": ("SLIDER", limits("lin_x")),
    "piston": ("PISTON", limits("lin_x", "ang_x")),
    "generic": ("GENERIC", LOCKED | limits("lin_z", "ang_x")),
    "spring": ("GENERIC_SPRING", LOCKED | {"use_limit_lin_y": False} | SPRING),
    "point": ("POINT", {}),
    "motor": ("PISTON", limits("lin_x", low=0, high=0)),
    "strong": ("FIXED", {"use_breaking": True, "breaking_threshold": 0.4}),
}


def test_each_constraint_ends_as_it_does_in_blender(blender, world):
    """The frames are askew and the bodies unevenly scaled, so that any wrong axis or sign shows."""
    blender.run(
        """
        for y, (name, (kind, settings)) in enumerate(joints.items()):
            post = box(f"{name} post", (0.1, 0.2, 0.3), (0, 5 * y, 3), rigid="PASSIVE")
            arm = box(name, (0.4, 0.3, 0.2), (0.5, 5 * y + 0.3, 0), rigid="ACTIVE", mass=2)
            arm.rotation_euler, arm.rigid_body.angular_damping = (0.3, 0.2, 0.1), 0.9
            if name == "point":  # So that it has come to hang still.
                arm.rigid_body.linear_damping = 0.99
            place = post, arm, (0, 5 * y, 0), (1, 0.5, 0.3)
            joint(f"{name} pin", kind, *place, **settings)
            if name == "motor":
                joint("Motor", "MOTOR", *place, **motors)
        weak = box("weak", (0.4, 0.4, 0.4), (9, 0, 0), rigid="ACTIVE", mass=2)
        joint("Weak", "FIXED", post, weak, (9, 0, 0), use_breaking=True, breaking_threshold=0.07)
        """,
        joints=JOINTS,
        motors=MOTORS,
    )
    theirs, rig = both_ways(blender, world, [*JOINTS, "weak"])
    errors = {
        n: np.linalg.norm(where(rig, n) - m[:3, 3]) for n, m in zip(JOINTS, theirs, strict=False)
    }
    assert errors == pytest.approx(dict.fromkeys(JOINTS, 0), abs=0.04)
    assert where(rig, "weak")[2] == pytest.approx(theirs[-1, 2, 3], rel=0.02)
    assert validator_errors(blender.run("glb")) == []


def test_keying_animated_off_lets_go(blender, world):
    blender.run(
        """
        box("Floor", (40, 40, 1), (0, 0, -0.5), rigid="PASSIVE")
        crate = box("Crate", (1, 1, 1), (0, 0, 1), rigid="ACTIVE")
        key(crate, "location", (1, (0, 0, 1)), (20, (2, 0, 2)))
        key(crate.rigid_body, "kinematic", (1, True), (24, False))
        """
    )
    theirs, rig = both_ways(blender, world, ["Crate"])
    assert where(rig, "Crate") == pytest.approx(theirs[0, :3, 3], abs=0.02)


def test_each_instance_of_a_collection_has_its_own_joint(blender, world):
    path = blender.run(
        """
        bob = box("Bob", (0.2, 0.2, 0.2), (1, 0, 0), "FREE", linear_damping=0.9)
        top = box("Top", (0.2, 0.2, 0.2), (0, 0, 0), "STATIC")
        bpy.ops.rigidbody.world_add()
        pendulum = bpy.data.collections.new("Pendulum")
        for obj in bob, top, joint("Pin", "POINT", top, bob, (0, 0, 0)):
            pendulum.objects.link(obj)
            scene.collection.objects.unlink(obj)
        for y in 3, 6:
            copy = empty("Copy", (0, y, 0))
            assign(copy, instance_type="COLLECTION", instance_collection=pendulum)
        export(glb)
        """
    )
    rig = load_rig(world, path)
    run(world, 6)
    bobs = [node for node, name in enumerate(read_gltf(path).names) if name == "Bob"]
    places = sorted((tuple(where(rig, node)) for node in bobs), key=lambda place: place[1])
    assert np.array(places) == pytest.approx(np.array([(0, 3, -1), (0, 6, -1)]), abs=0.02)
