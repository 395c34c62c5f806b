"""The KHR draft's 62 test scenes, each against what its folder's README says should happen.

Their nodes have no names, so they go by index. All is in glTF's axes, where Y is up.
"""

import math

import numpy as np
import pytest
from support.scenes import G, run
from support.wired import in_file

from followrig import load_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx


@pytest.fixture
def scene(world, shared_physics):
    def scene(group, number):
        name = f"RigidBodies_{group}"
        return load_rig(world, shared_physics / "khr" / name / f"{name}_{number:02}.gltf")

    return scene


def poses(world, rig, seconds, *nodes):
    """For each node, its 4x4 after every step."""
    return run(world, seconds, lambda: [in_file(rig, node) for node in nodes]).swapaxes(0, 1)


def turned(track, axis):
    """Radians about a coordinate axis, whole turns included."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    return np.unwrap(np.arctan2(track[:, first, second], track[:, first, first]))


@pytest.mark.sweep(4)
@pytest.mark.parametrize("number", range(36))
def test_each_kind_of_shape_rests_on_each_other(world, scene, number):
    """The README puts each above Y = 0. The top of the static box is in fact at -0.5."""
    rig = scene("ColliderTypeMatrix", number)
    top = (1, -0.5, 1, 1, 0, 0)[number // 6]
    # From the origin of the dropped shape to its lowest point, however it may lie.
    low, high = ((1, 1), (0.5, 0.5), (0.25, 0.75), (0.5, 0.5), (0, 0), (0, 0))[number % 6]
    (track,) = poses(world, rig, 2, 1 if number < 24 else 2)
    assert track[:, 3, 1].min() > top + low - 0.1  # It lands at 0.07 m a step.
    assert top + low - 0.01 < track[-1, 3, 1] < top + high + 0.01


@pytest.mark.parametrize("number", [0, 1])
def test_a_filter_lets_one_of_two_balls_through_the_floor(world, scene, number):
    held, dropped = poses(world, scene("CollisionFilter", number), 2, 0, 1)
    assert held[-1, 3, 1] == approx(1, abs=0.01)
    assert dropped[-1, 3, 1] == approx(5 - G * 2**2 / 2, abs=0.1)


@pytest.mark.parametrize("number", [2, 3])
def test_a_filter_lets_one_half_of_a_compound_through_the_floor(world, scene, number):
    upright, upside_down = poses(world, scene("CollisionFilter", number), 2, 0, 3)
    assert (upright[-1, 3, 1], upside_down[-1, 3, 1]) == approx((1.5, -0.5), abs=0.01)


def rebound(track):
    """The greatest gap under a ball of radius 1, after it first lands."""
    gaps = track[:, 3, 1] - 1
    return gaps[np.argmax(gaps < 0.1) + 2 :].max()


@pytest.mark.parametrize(("number", "restitutions"), [(0, (0.5, 1)), (1, (0, 0.5))])
def test_balls_bounce_by_their_combined_restitution(world, scene, number, restitutions):
    tracks = poses(world, scene("Materials", number), 2.2, 0, 1)
    heights = [4 * restitution**2 for restitution in restitutions]
    assert list(map(rebound, tracks)) == approx(heights, rel=0.05, abs=0.002)


def test_of_two_boxes_on_a_slope_only_the_smooth_one_slides(world, scene):
    smooth, rough = poses(world, scene("Materials", 2), 1, 0, 1)
    friction = (0 + 0.6) / 2  # The slope has no material.
    slid = G * math.sqrt(0.5) * (1 - friction) / 2
    assert np.linalg.norm(smooth[-1, 3] - smooth[0, 3]) == approx(slid, rel=0.02)
    assert rough[-1] == approx(rough[0], abs=2e-3)


@pytest.mark.parametrize(
    ("number", "node", "speed", "spin"),
    [(0, 0, 0, 0), (1, 0, 1, 0), (2, 0, 0, 1), (3, 1, 1, 0), (4, 1, 0, 1)],
)
def test_with_no_gravity_a_body_keeps_its_first_velocity(world, scene, number, node, speed, spin):
    """In the last two the velocity is along the node's Z, which a parent turns to X."""
    rig = scene("MotionProperties", number)
    start = in_file(rig, node)
    run(world, 1)
    cos, sin = math.cos(spin), math.sin(spin)
    move = np.array([[1, 0, 0, 0], [0, cos, sin, 0], [0, -sin, cos, 0], [speed, 0, 0, 1]])
    assert in_file(rig, node) == approx(start @ move, abs=1e-3)


def test_a_kinematic_body_neither_falls_nor_is_pushed_out(world, scene):
    (track,) = poses(world, scene("MotionProperties", 5), 1, 1)
    assert track[-1, 3, :3] == approx((0, 0.5, 0))


def test_a_heavy_body_is_slowed_less_by_what_it_hits(world, scene):
    rig = scene("MotionProperties", 6)
    run(world, 1)
    speeds = [rig.body(node).node().get_linear_velocity().x for node in range(4)]
    assert speeds == approx([5 / 2, 500 / 101] * 2, rel=0.01)


def test_a_body_of_infinite_inertia_does_not_tip_off_a_corner(world, scene):
    (track,) = poses(world, scene("MotionProperties", 7), 2, 1)
    assert track[-1, :3, :3] == approx(np.eye(3), abs=1e-6)
    assert track[-1, 3, :3] == approx((-0.75, 1, -0.75), abs=0.01)


def test_a_fixed_joint_holds_still(world, scene):
    (track,) = poses(world, scene("Joint", 0), 1, 3)
    assert np.ptp(track, axis=0).max() < 1e-3
    assert track[-1, 3, :3] == approx((0, -1, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("number", "axis"), [(1, (1, 0, -1)), (2, (1, 0, 0)), (3, (0, 0, 1)), (4, (0, 0, 1))]
)
def test_a_cube_swings_by_its_corner_on_a_ball_joint_or_a_hinge(world, scene, number, axis):
    (track,) = poses(world, scene("Joint", number), 1, 3)
    corner, axis = np.array([0.5, -0.5, 0.5]), np.array(axis) / np.linalg.norm(axis)
    assert abs(((0.5, 0.5, 0.5, 1) @ track)[:, :3] - corner).max() < 2e-3
    assert abs(axis @ track[:, :3, :3] - axis).max() < 2e-3
    arm = math.sqrt(0.75 - (axis @ (0.5, 0.5, 0.5)) ** 2)
    assert track[:, 3, 1].min() == approx(-0.5 - arm, abs=2e-3)


@pytest.mark.parametrize(("number", "end"), [(5, -2), (6, 1)])
def test_a_slider_runs_to_its_limit_or_until_its_bodies_collide(world, scene, number, end):
    (track,) = poses(world, scene("Joint", number), 2, 3)
    rail = np.array([-1, 1, 0]) / math.sqrt(2)
    assert abs(np.cross(track[:, 3, :3], rail)).max() < 5e-3
    assert np.ptp(track[:, :3, :3], axis=0).max() < 5e-3
    assert track[-1, 3, :3] @ rail == approx(end, abs=0.01)


def test_a_stiff_spring_keeps_a_corner_within_a_metre(world, scene):
    (track,) = poses(world, scene("Joint", 7), 2, 3)
    gaps = np.linalg.norm((0.5, 0.5, 0.5, 1) @ track - (0, -0.5, 0, 1), axis=1)
    assert gaps.max() == approx(1, abs=0.02)
    assert gaps[0] < 0.75


def test_an_offset_centre_of_mass_swings_a_hinge(world, scene):
    (track,) = poses(world, scene("Joint", 8), 1.5, 3)
    assert abs(track[:, 3, :3] - (1, 0, 0)).max() < 2e-3
    assert turned(track, 0).max() == approx(math.pi, rel=0.03)  # From level to level.


def test_an_angular_drive_nears_its_speed_at_the_rate_of_its_damping(world, scene):
    (track,) = poses(world, scene("Joint", 9), 2, 3)
    assert turned(track, 0)[-1] == approx(math.pi / 2 * (2 - 1 + math.exp(-2)), rel=0.02)


def test_a_linear_drive_bobs_as_its_spring_does(world, scene):
    (track,) = poses(world, scene("Joint", 10), 0.6, 3)
    times, pace = np.arange(1, len(track) + 1) / world.rate, math.sqrt(100 - 0.25)
    swing = np.exp(-times / 2) * (np.cos(pace * times) + np.sin(pace * times) / (2 * pace))
    assert track[:, 3, 1] == approx(2 - G / 100 * (1 - swing), abs=0.01)
