"""Where OMI's physics means what Godot takes it to, and not what the same words do in KHR."""

import json
import math

import numpy as np
import pytest
from support.axes import every_system, using
from support.scenes import G, run
from support.wired import in_file

from followrig import FollowRigError, FollowRigWarning, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx
JOINT = "OMI_physics_joint"
PIN = {"linearAxes": [0, 1, 2], "min": 0, "max": 0, "stiffness": 0.3, "damping": 1}
HINGE_Z = [PIN, {"angularAxes": [0, 1], "min": 0, "max": 0, "stiffness": 0.3}]


def machine(folder, limits=None, drives=(), *, motion=None, early=None, shared=None, used=()):
    """A 1 m cube at the origin, held to a static body by a joint there."""

    def body(**motion):
        return {"OMI_physics_body": {"motion": motion, "collider": {"shape": 0}}}

    joint = early or {"joint": 0, "connectedNode": 1}
    file = {
        "asset": {"version": "2.0"},
        "extensionsUsed": list(used),
        "extensions": {
            "OMI_physics_shape": {"shapes": [{"type": "box"}]},
            JOINT: shared or {"physicsJoints": [{"limits": limits, "drives": list(drives)}]},
        },
        "nodes": [
            {"translation": [0, 9, 0], "children": [2], "extensions": body(type="static")},
            {"name": "Cube", "extensions": body(type="dynamic", **motion or {})},
            {"translation": [0, -9, 0], "extensions": {JOINT: joint} if limits or early else {}},
        ],
    }
    (folder / "machine.gltf").write_text(json.dumps(file).replace("Infinity", "1e99999"))
    return folder / "machine.gltf"


def after(seconds, path):
    with World() as world:
        rig = load_rig(world, path)
        run(world, seconds)
        return in_file(rig, "Cube")


def angle(pose):
    return math.atan2(pose[0, 1], pose[0, 0])


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("stiffness", "sag"), [(0.01, 0), (0.3, 0), (16, 0), (-1, 0), (math.inf, 0), (100, G / 100)]
)
def test_a_stiffness_that_godot_can_write_is_no_spring(tmp_path, stiffness, sag):
    path = machine(tmp_path, [PIN | {"stiffness": stiffness, "damping": 15}])
    assert after(2, path)[3, 1] == approx(-sag, abs=1e-3)


def test_each_axis_is_limited_by_itself_and_by_its_last_entry(tmp_path):
    limits = [PIN | {"min": -0.5, "max": 0.5}, {"linearAxes": [2], "min": 1, "max": -1}]
    path = machine(tmp_path, limits, motion={"linearVelocity": [1, 0, 1]})
    assert after(1, path)[3, :3] == approx((0.5, -0.5, 1), abs=0.01)


@pytest.mark.sweep(1)
@every_system
def test_angles_are_clockwise(tmp_path, axes):
    limits = [*HINGE_Z, {"angularAxes": [2], "min": 0, "max": 0.5, "stiffness": 0.9}]
    with using(axes):
        path = machine(tmp_path, limits, motion={"angularVelocity": [0, 0, -2]})
        assert angle(after(1, path)) == approx(-0.5, abs=0.01)
        spring = {"type": "angular", "mode": "force", "axis": 2, "stiffness": 20, "damping": 4}
        path = machine(tmp_path, HINGE_Z, [spring | {"positionTarget": 0.3}])
        assert angle(after(2, path)) == approx(-0.3, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "max_force", "turn"),
    [("angular", math.inf, 2), ("angular", 1 / 6, 0.5), ("linear", 1 / 360, 0.5)],
)
def test_a_motor_needs_no_damping(tmp_path, kind, max_force, turn):
    """The add-on writes a hinge's motor as linear, with an impulse for each 1/60 s."""
    motor = {"type": kind, "mode": "force", "axis": 2, "velocityTarget": 2, "maxForce": max_force}
    assert angle(after(1, machine(tmp_path, HINGE_Z, [motor]))) == approx(-turn, rel=0.02)


@pytest.mark.parametrize("other", [0, -1])
def test_the_earlier_draft_of_a_joint_is_read(tmp_path, other):
    shared = {"constraints": [{"linearAxes": [0, 2], "stiffness": 0.3}]}
    rail = {"linearAxes": [1], "lowerLimit": -0.4}
    early = {"constraints": [0, rail], "nodeA": other, "nodeB": 1}
    path = machine(tmp_path, early=early, shared=shared, motion={"linearVelocity": [1, 0, 0]})
    assert after(1, path)[3, :3] == approx((0, -0.4, 0), abs=0.01)
    with pytest.raises(FollowRigError, match=r"constraints\[0\] must be an object, not 7"):
        after(0, machine(tmp_path, early=early | {"constraints": [7]}, shared=shared))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("follows", [False, True])
def test_a_moment_of_zero_is_worked_out(world, tmp_path, axis, follows):
    given = np.where(np.arange(3) == axis, 0, [3, 4, 5])
    path = machine(tmp_path, motion={"mass": 6, "inertiaDiagonal": given.tolist()})
    file = json.loads(path.read_text())
    file["nodes"][1]["extras"] = {"follow_target": "self"} if follows else {}
    path.write_text(json.dumps(file))
    inertia = load_rig(world, path).body("Cube").node().get_inertia()
    assert tuple(inertia) == approx(np.where(given, given, 1)[[0, 2, 1]], rel=1e-4)


def test_a_mass_of_zero_is_the_default(world, tmp_path):
    assert after(1, machine(tmp_path, motion={"mass": 0}))[3, 1] == approx(-G / 2, rel=0.01)


@pytest.mark.parametrize("name", ["OMI_physics_gravity", "OMI_collider", "MSFT_rigid_bodies"])
def test_physics_that_is_not_read_is_told(tmp_path, name):
    with pytest.warns(FollowRigWarning, match=f"{name}.*physics is left out"):
        after(0, machine(tmp_path, used=[name]))
