"""OMI's examples, each against what it shows. All is in glTF's axes, where Y is up."""

import math

import numpy as np
import pytest
from support.scenes import G, box, run
from support.wired import in_file

from followrig import load_rig
from followrig.base.axes import BLENDER, GLTF

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*(KHR_lights_punctual|texture)")
approx = pytest.approx
to_game = GLTF.to(BLENDER).vector


@pytest.fixture
def example(world, shared_physics):
    def example(name):
        (path,) = (shared_physics / "omi").rglob(f"{name}.gltf")
        return load_rig(world, path)

    return example


def top_at(world, x, z):
    """The height of what is solid there, if anything is."""
    hit = world.bullet.ray_test_closest(*(tuple(to_game((x, y, z))) for y in (9, -9)))
    return hit.get_hit_pos().z if hit.has_hit() else None


def triggers_at(world, rig, point):
    probe = box(world, to_game(point), (0.05, 0.05, 0.05))
    probe.node().set_linear_factor((0, 0, 0))
    run(world, 2 / world.rate)
    found = {name for name, trigger in rig.triggers.items() if probe in trigger.bodies}
    world.remove_body(probe)
    return found


def track(world, rig, seconds, *nodes):
    """For each node, its 4x4 after every step."""
    return run(world, seconds, lambda: [in_file(rig, node) for node in nodes]).swapaxes(0, 1)


@pytest.mark.parametrize(
    ("name", "tops"),
    [
        ("default_box", {(0.45, 0.45): 0.5, (0.55, 0): None}),
        ("box_collider", {(0.45, 0.45): 0.5, (0.55, 0): None}),
        ("sphere_collider", {(0, 0): 0.5, (0.3, 0): 0.4, (0.4, 0.4): None}),
        ("capsule_collider", {(0, 0): 1, (0.3, 0): 0.9, (0.4, 0.4): None}),
        ("cylinder_collider", {(0, 0): 1, (0.3, 0.3): 1, (0.4, 0.4): None}),
        ("convex_hull", {(0.25, 0): 0.5, (0.9, 0.8): -0.8, (1.1, 0): None}),
        ("convex_hull_only", {(0.25, 0): 0.5, (0.9, 0.8): -0.8, (1.1, 0): None}),
        ("concave_trimesh", {(0.45, 0.4): 0.5, (0.55, 0): None}),
        ("concave_trimesh_only", {(0.45, 0.4): 0.5, (0.55, 0): None}),
        ("static_body_motion", {(0.45, 1.45): 1, (0.55, 0): None, (0, 1.55): None}),
        ("static_compound_collider", {(0.45, 1.45): 1, (0.55, 0): None, (0, 1.55): None}),
    ],
)
def test_a_static_shape_stays_where_it_is(world, example, name, tops):
    example(name)
    run(world, 0.5)
    for (x, z), top in tops.items():
        assert top_at(world, x, z) == (None if top is None else approx(top, abs=0.01))


def test_dynamic_box(world, example):
    rig = example("dynamic_box")
    node = rig.body("DynamicBox").node()
    assert node.get_mass() == 1
    assert tuple(node.get_inertia()) == approx(abs(to_game((13, 10, 5))) / 12, rel=1e-4)
    run(world, 1)
    assert in_file(rig, "DynamicBox")[3, 1] == approx(-G / 2, rel=0.01)


def test_dynamic_with_velocity(world, example):
    rig = example("dynamic_with_velocity")
    run(world, 1)
    assert in_file(rig, 0)[3, :3] == approx((1, 2 - G / 2, 3), abs=0.05)
    assert tuple(rig.body(0).node().get_angular_velocity()) == approx(to_game((4, 5, 6)), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("trigger_box", {(0.4, 0.4, 0.4): {"TriggerBox"}, (0.6, 0, 0): set()}),
        (
            "compound_trigger",
            {
                (2.3, 0, 0): {"CompoundTriggerL"},
                (0, 3.3, 0): {"CompoundTriggerL"},
                (1, 1.2, 0): set(),
                (1.3, 0, 4): {"SeparateTrigger"},
            },
        ),
        ("two_boxes", {(1, 0, 0): {"TriggerBody"}, (0, 0, 0): set()}),
        ("static_with_trigger", {(1.8, 0, 0): {"TriggerShape"}, (1.6, 1.6, 0): set()}),
        (
            "indirect_children",
            {
                (0, 0, -2): {"TriggerDirect"},
                (-2, 0, -2): {"TriggerIndirect"},
                (2, 0, -2): {"TriggerSameNode"},
                (1, 0, -2): set(),
            },
        ),
    ],
)
def test_a_trigger_notices_what_is_inside_it(world, example, name, found):
    rig = example(name)
    assert {point: triggers_at(world, rig, point) for point in found} == found


@pytest.mark.parametrize(
    ("name", "bodies"),
    [
        ("two_boxes", {"StaticBody": -1}),
        ("static_with_trigger", {"StaticBox": 0}),
        (
            "indirect_children",
            {"KinematicDirect": 0, "KinematicIndirect": -2, "KinematicSameNode": 2},
        ),
    ],
)
def test_a_body_beside_a_trigger_is_solid(world, example, name, bodies):
    rig = example(name)
    crates = [box(world, (x, 0, 1)) for x in bodies.values()]
    run(world, 1)
    assert [crate.get_z() for crate in crates] == approx([0.75] * len(bodies), abs=0.01)
    assert all(rig.body(body).node().is_kinematic() == ("Kinematic" in body) for body in bodies)


def test_a_cube_falls_through_a_compound_trigger_to_the_floor(world, example):
    rig, entered = example("triggers"), []
    for name, trigger in rig.triggers.items():
        trigger.on_entered.connect(lambda _, body, name=name: entered.append((name, body.name)))
    run(world, 1.5)
    assert sorted(entered) == [("Standalone", "Cube"), ("Triggers", "Cube")]
    assert in_file(rig, "Cube")[3, 1] == approx(0.17 * 0.168 + 0.104, abs=0.005)


def test_simple_joint(world, example):
    """Two rods land on the edge of a floor, and fold at their pin."""
    a, b = track(world, example("simple_joint"), 1, "BodyA", "BodyB")
    assert abs((0.234, 0, 0, 1) @ a - (-0.23, 0, 0, 1) @ b).max() < 5e-3
    assert b[round(0.4 * world.rate), 3, 1] > 0.125
    assert (a[:, 0] * b[:, 0]).sum(1).min() < math.cos(math.radians(45))


def test_hanging_rope(world, example):
    rig = example("hanging_rope")
    top, middle, bottom = track(
        world, rig, 2, *(f"RopeSegment{n}" for n in ("Top", "Middle", "Bottom"))
    )
    assert abs((0.197, 0.002, 0, 1) @ top - (0, 1.25, 0, 1)).max() < 5e-3
    assert abs((0.225, 0.003, 0, 1) @ middle - (-0.233, -0.004, 0, 1) @ top).max() < 5e-3
    assert abs((0.23, 0, 0, 1) @ bottom - (-0.234, 0, 0, 1) @ middle).max() < 5e-3
    assert bottom[:, 3, 0].max() > 0.7  # It swings across, from -1.03.


def test_slider_ball(world, example):
    (ball,) = track(world, example("slider_ball"), 2.5, "Ball")
    assert abs(ball[:, 3, 1:3]).max() < 5e-3
    assert abs(ball[:, :3, :3] - np.eye(3)).max() < 5e-3
    assert ball[[round(world.rate) - 1, -1], 3, 0] == approx((0.25, 1), abs=0.01)


def test_swing_and_slide(world, example):
    (ball,) = track(world, example("swing_and_slide"), 2, "Ball")
    pivot = (0, 1.202, 0, 1) @ ball
    assert abs(pivot[:, 1:3] - (1, 0)).max() < 5e-3
    # The swing throws it from one end of the rail to the other.
    assert (pivot[:, 0].min(), pivot[:, 0].max()) == approx((-1, 1), abs=5e-3)
    assert ball[:, 3, 1].min() == approx(1 - 1.202, abs=5e-3)
