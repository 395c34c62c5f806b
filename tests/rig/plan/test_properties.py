"""Custom properties, as artists type them."""

import dataclasses
import math
from pathlib import Path

import pytest
from support.wired import Scene

from followrig import Drive, FollowRigError, FollowRigWarning, load_rig
from followrig.rig.plan.schema import KEYS, drive_properties

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def load(world, tmp_path):
    def load(extras):
        scene = Scene()
        scene.floor()
        scene.empty("Target", (0, 0, 2))
        scene.empty("Twin"), scene.empty("Twin")
        scene.dial("7", [0, 1], [0, 1])
        scene.box("Cube", (0, 0, 2), **extras)
        return load_rig(world, scene.save(tmp_path / "scene.glb"))

    return load


@pytest.mark.parametrize(
    ("typed", "mass"),
    [(5, 5), ("5", 5), (" 5.0 ", 5), ("0,5", 0.5), ("0,125", 0.125), (".5", 0.5), ("1E3", 1000)],
)
def test_numbers(load, typed, mass):
    assert load({" Mass": typed}).body("Cube").node().get_mass() == pytest.approx(mass)


@pytest.mark.parametrize(
    ("typed", "value"), [(1, 1), (True, 1), ("True", 1), (" FALSE", 0), (False, 0), ("off", 0)]
)
def test_flags(load, typed, value):
    rig = load(
        {"follow_target": "self", "follow_feed_forward": typed, "follow_lock_rotation": typed}
    )
    assert rig.followers["Cube"].drive.feed_forward == value
    assert rig.body("Cube").node().get_angular_factor() == (1 - value,) * 3


@pytest.mark.parametrize(
    "typed", [[1, 0, 0.5], "1 0 0,5", "1,0,0.5", "(1, 0, 0.5)", "1; 0; 0,5", [True, "no", "0,5"]]
)
def test_vectors(load, typed):
    rig = load({"follow_target": "self", "follow_position_weights": typed})
    assert rig.followers["Cube"].drive.position_weights == (1, 0, 0.5)


@pytest.mark.parametrize("typed", ["Target", " target ", {"name": "Target", "type": "Object"}])
def test_targets(load, typed):
    assert "Target" in repr(load({"FOLLOW_TARGET": typed}).followers["Cube"].target)


def test_keys_and_choices_in_any_case(load):
    extras = {
        "Follow Target": "SELF",
        "follow_PRESET": " Soft",
        "follow_when_lost": "Release",
        "follow_max_speed": "Inf",
        "follow_rotation_weights_Z": 1,
        "follow_rotation_weights": 0,
        "Collider": "Convex Hull",
    }
    rig = load(extras)
    changes = {"when_lost": "release", "max_speed": math.inf, "rotation_weights": (0, 0, 1)}
    assert rig.followers["Cube"].drive == Drive.preset("soft", **changes)
    assert rig.body("Cube").node().get_shape(0).get_type().name == "BulletConvexHullShape"


def test_other_tools_properties_are_left_alone(load):
    rig = load({"mass": 2, "stiffness": "?", "followers": 3, "cfg": {"mass": "x"}, "damping": []})
    assert rig.followers == {}


@pytest.mark.parametrize(
    ("key", "meant"), [("follow_stregth", "follow_strength"), ("followTarget", "follow_target")]
)
def test_a_misspelt_key_warns(load, key, meant):
    with pytest.warns(FollowRigWarning, match=f"'Cube'.*'{key}'.*nearest is '{meant}'"):
        load({key: 1})


def test_a_collider_with_no_body_warns(load):
    with pytest.warns(FollowRigWarning, match="add mass = 0"):
        load({"collider": "box"})


def test_a_drive_setting_with_no_target_warns(load):
    with pytest.warns(FollowRigWarning, match=r"follow_max_force.*without follow_target"):
        load({"mass": 1, "follow_max_force": 5})


@pytest.mark.parametrize(
    ("extras", "words"),
    [
        ({"mass": "1,000"}, "'1,000'.*ambiguous: write 1000 or 1"),
        ({"mass": "heavy"}, "'heavy'.*number.*dial"),
        ({"mass": "nan"}, "'nan'"),
        ({"mass": "inf"}, "'inf'"),
        ({"mass": -1}, "-1.*at least 0"),
        ({"mass": 10**400}, "must be a number"),
        ({"mass": True}, "True"),
        ({"mass": [1]}, r"\[1\]"),
        ({"mass": "7"}, "ambiguous.*animated node"),
        ({"mass": 1, "MASS": 2}, "ambiguous: mass is 1"),
        ({"mass": 1, "collider": "blob"}, "'blob'.*box, sphere"),
        ({"mass": 1, "collider": "mesh"}, "'mesh'.*use 'hull'"),
        ({"mass": 1, "collider": "none"}, "'none'"),
        ({"mass": 0, "follow_target": "Target"}, "mass = 0"),
        ({"follow_target": "Targte"}, "'Targte'.*nearest: 'Target'.*Visible Objects"),
        ({"follow_target": "Twin"}, r"'Twin'.*ambiguous.*\[2, 3\]"),
        ({"follow_target": 1}, "= 1.*self"),
        ({"follow_target": "self", "follow_strength": "1,5"}, "'1,5'.*from 0 to 1"),
        ({"follow_target": "self", "follow_frequency": 0}, "above 0"),
        ({"follow_target": "self", "follow_position_weights": [1, 0]}, "three values"),
    ],
)
def test_a_bad_value_names_the_node_and_leaves_the_world_alone(load, world, extras, words):
    with pytest.raises(FollowRigError, match=f"scene.glb: node 'Cube'.*{words}"):
        load(extras)
    assert (world.bullet.get_num_rigid_bodies(), world.root.get_num_children()) == (0, 0)


def test_a_later_format_version_is_refused(load):
    load({"followrig_version": "1"})
    with pytest.raises(FollowRigError, match=r"is 2.*version 1"):
        load({"followrig_version": 2})


def test_every_drive_setting_goes_there_and_back(load):
    changes = {
        name: {float: 0.25, tuple: (0.5, 0, 1), str: "teleport", bool: True}[type(value)]
        for name, value in dataclasses.asdict(Drive()).items()
    }
    for drive in (Drive(**changes), Drive(max_speed=math.inf), Drive.preset("rigid", dead_zone=1)):
        rig = load({"follow_target": "self", **drive_properties(drive, 0.5)})
        assert (rig.followers["Cube"].drive, rig.followers["Cube"].strength) == (drive, 0.5)
    assert drive_properties(drive) == {"follow_preset": "rigid", "follow_dead_zone": 1}


def test_a_stored_version_1_file_keeps_its_meaning(world):
    """Never regenerate this file: it stands for those that users have exported."""
    rig = load_rig(world, Path(__file__).with_name("format_version_1.gltf"))
    assert rig.body("Floor").node().is_static()
    node = rig.body("Ball").node()
    assert (node.get_mass(), node.get_shape(0).get_radius()) == pytest.approx((2.5, 0.5))
    assert (node.get_friction(), node.get_restitution()) == pytest.approx((0.75, 0.25))
    assert (node.get_linear_damping(), node.get_angular_damping()) == pytest.approx((0.1, 0.2))
    assert (node.get_linear_factor(), node.get_angular_factor()) == ((1, 0, 1), (0, 1, 1))
    assert rig.followers["Door"].drive == Drive.preset("soft")
    lift = rig.followers["Lift"]
    assert lift.drive == Drive(
        **{"frequency": 3, "damping_ratio": 0.9, "max_speed": 7, "max_acceleration": 500},
        **{"max_force": 9000, "max_angular_speed": 8, "max_angular_acceleration": 90},
        **{"max_torque": 700, "catch_up_speed": 5, "catch_up_acceleration": 40},
        **{"catch_up_angular_speed": 6, "catch_up_angular_acceleration": 70, "feed_forward": 0.75},
        **{"gravity_compensation": 0.5, "load_compensation": 0.25, "dead_zone": 0.01},
        **{"position_weights": (1, 0.5, 1), "rotation_weights": (0, 0, 1), "lost_distance": 4},
        **{"lost_time": 3, "when_lost": "release"},
    )
    rig.play()
    assert (lift.strength, lift.body.node().get_mass()) == (1, 50)
    for _ in range(130):
        world.step()
    assert (lift.strength, lift.body.node().get_mass()) == (0, pytest.approx(80))


def test_every_property_is_in_the_manual():
    page = (Path(__file__).parents[3] / "docs/properties.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if key[-2] != "_" and f"`{key}`" not in page] == []
