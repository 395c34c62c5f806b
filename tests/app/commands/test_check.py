"""`followrig check`."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image
from support.axes import every_system, using
from support.khr import HINGE_Y, PhysicsScene
from support.programs import followrig, refusal
from support.scenes import run
from support.wired import Scene

from followrig import World, load_rig, model_path
from followrig.app import cli
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack


@pytest.fixture
def check(tmp_path, capsys):
    def check(scene, *options, status=0):
        path = scene.save(tmp_path / "scene.glb")
        assert cli.main(["check", str(path), *map(str, options)]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in options else printed

    return check


def ram(**extras):
    """A cube keyed 2 m along X in 1 s."""
    scene = Scene()
    scene.move(scene.empty("Path"), [0, 1], [(0, 0, 0), (2, 0, 0)])
    scene.box("Ram", **{"mass": 10, "follow_target": "Path"} | extras)
    return scene


def swoop(**extras):
    """A long box on a curve, turning about its end, from rest."""
    scene, times = Scene(), np.linspace(0, 1.5, 37)
    ease = (1 - np.cos(times * 2 * np.pi / 1.5)) / 2
    mesh = scene.add_box((2, 0.3, 0.5), (1, 0, 0))
    node = scene.add_node("Ram", mesh=mesh, extras={"mass": 30, "follow_target": "self"} | extras)
    scene.move(node, times, np.column_stack([2 * ease, ease**2, ease]))
    scene.turn(node, times, 120 * ease)
    return scene


def test_a_wall_is_named_and_the_floor_is_not(check, tmp_path):
    scene = ram(follow_gravity_compensation=0, follow_position_weights=[1, 1, 0], friction=0)
    scene.box("Floor", (0, 0, -1), (9, 9, 1), mass=0)
    scene.box("Wall", (2, 0, 0), mass=0)
    report = check(scene, "--json", "--max-error", 0.5, "--plot", tmp_path / "a.png", status=1)
    (one,) = report["followers"]
    assert (one["name"], one["target"], report["passed"]) == ("Ram", "Path", False)
    assert (one["worst_error"], one["worst_error_time"]) == pytest.approx((1, 1), abs=0.02)
    assert one["rms_error"] == pytest.approx(6**-0.5, abs=0.02)  # 0, then a ramp to 1
    (wall,) = one["blocked_by"]
    assert wall.pop("name") == "Wall"
    assert wall == pytest.approx({"from": 0.5, "seconds": 0.5}, abs=0.04)
    assert Image.open(tmp_path / "a.png").size == (800, 500)


def test_saturation_is_timed(check):
    (one,) = check(ram(follow_max_speed=1), "--json", "--seconds", 0.5)["followers"]
    assert one["saturated"] == {"max_speed": pytest.approx(0.5, abs=0.01)}
    assert one["worst_error"] == pytest.approx(0.5, abs=0.01)
    assert 2 <= one["suggested_limits"]["max_speed"] < 2.4


def wander(seed, **extras):
    """A box of any shape, off its origin, on a random eased path that is keyed at 24 or 30 fps."""
    random, scene = np.random.default_rng(seed), Scene()
    times = np.arange(37) / random.choice([24, 30])
    waves = 1 - np.cos(times[:, None] * random.uniform(1, 7, 4))
    mesh = scene.add_box(random.uniform(0.2, 2, 3), random.uniform(-0.7, 0.7, 3))
    settings = {"mass": random.uniform(1, 99), "follow_target": "self", "linear_damping": 0.1}
    settings["follow_preset"] = random.choice(["soft", "rigid"]).item()
    node = scene.add_node("Ram", mesh=mesh, extras=settings | extras)
    scene.move(node, times, waves[:, :3] * random.uniform(0.05, 0.6))
    scene.turn(node, times, waves[:, 3] * random.uniform(10, 50))
    return scene


def errors_with(scene, tmp_path):
    with World() as world:
        rig = load_rig(world, scene.save(tmp_path / "tuned.glb"), visuals=False)
        follower = rig.followers["Ram"]
        rig.play()
        return run(world, rig.duration, lambda: (follower.error, follower.angle_error)).max(0)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("make", "count"), [(ram, 3), (swoop, 6), *((partial(wander, i), 6) for i in range(3))]
)
def test_the_advice_tracks_and_half_of_it_does_not(check, tmp_path, make, count):
    (one,) = check(make(follow_max_force=1), "--json")["followers"]
    limits = {f"follow_{name}": value for name, value in one["suggested_limits"].items()}
    assert len(limits) == count
    assert (errors_with(make(**limits), tmp_path) < (0.001, 0.1)).all()
    halved = {key: value / 2 for key, value in limits.items()}
    assert errors_with(make(**halved), tmp_path)[0] > 0.001
    for key, value in halved.items():
        assert (errors_with(make(**limits | {key: value}), tmp_path) > (0.001, 0.1)).any(), key


def test_warnings(check):
    scene = ram(follow_stregth=1)
    scene.empty("Post", (0, 5, 0))
    scene.box("Idle", (0, 5, 1), follow_target="Post")
    scene.box("Rock", (0, 5.5, 1), mass=1)
    hop = scene.box("Hop", (0, -5, 0), follow_target="self")
    scene.move(hop, [0, 0.2, 0.8], [(0, -5, 0), (0, -5, 1), (0, -5, 0)], "STEP")
    found = check(scene, "--json", "--seconds", 0.3, "--loop")["warnings"]
    expected = [
        "nearest is 'follow_strength'",
        "ends do not meet: Path ends 2 m from",
        "Idle starts 1 m from its target Post",
        "Post never moves",
        "Idle and Rock start inside each other, by 500 mm",
        "no limits let Hop track its target at 0.20 s",
    ]
    assert len(found) == len(expected), found
    assert all(words in warning for words, warning in zip(expected, found, strict=True)), found


def test_only_a_clip_that_loops_is_told_that_its_ends_do_not_meet(check):
    assert check(ram(), "--json")["warnings"] == []


@pytest.mark.sweep(1)
@every_system
def test_a_body_that_falls_off_the_floor_fails_and_one_that_lands_does_not(check, axes):
    scene = ram()
    scene.box("Floor", (0, 0, -1), (4, 4, 1), mass=0)
    scene.box("Crate", (1.2, 0, 0), mass=1)
    scene.box("Dropped", (-1, 1.4, 6), (0.5, 0.5, 0.5), mass=1)
    with using(axes):
        report = check(scene, "--json", "--seconds", 2, "--max-error", 9, status=1)
    (finding,) = report["findings"]
    assert (finding["name"], finding["fatal"]) == ("Crate", True)
    assert "Crate leaves the scene at 0.6 s" in finding["message"]


def pendulum(**extras):
    """A 10 kg bob, let go level with its pivot 2 m away."""
    scene = PhysicsScene()
    bob = scene.solid("Bob", (2, 0, 0), 0.2, motion={"mass": 10})
    scene.joint("Pin", None, (0, 0, 0), bob, (-2, 0, 0), HINGE_Y, **extras)
    return scene


@pytest.mark.parametrize("seconds", [0.45, 0.7, 2])
def test_a_pendulum_pulls_three_times_its_weight_and_has_not_left(check, seconds):
    report = check(pendulum(), "--json", "--seconds", seconds, "--max-error", 0.005)
    (joint,) = report["joints"]
    assert (joint["name"], joint["broken_at"], report["warnings"]) == ("Pin", None, [])
    assert seconds < 1 or joint["worst_force"] == pytest.approx(3 * 98.1, rel=0.03)


def test_a_joint_that_breaks_fails_any_bound(check):
    scene = pendulum(follow_joint_break_force=150)
    assert "warning: Pin breaks at 0.4" in check(scene, "--seconds", 0.6).out
    assert "Pin breaks" in check(scene, "--seconds", 0.6, "--max-error", 9, status=1).err


def test_a_soft_joint_is_measured_too(check):
    scene = PhysicsScene()
    lamp = scene.solid("Lamp", motion={"mass": 1})
    spring = {"linearAxes": [1], "min": 0, "max": 0, "stiffness": 100, "damping": 20}
    scene.joint("Cord", None, (0, 0, 0), lamp, (0, 0, 0), [spring])
    report = check(scene, "--json", "--seconds", 1)
    assert report["joints"][0]["worst_stretch"] == pytest.approx(9.81 / 100, rel=0.02)
    assert any("is a spring of 100 N/m" in warning for warning in report["warnings"])


def test_a_joint_that_is_pulled_apart_fails_by_its_stretch(check):
    scene = pendulum()
    scene.joint("Stay", None, (4.2, 0, 0), 0, (2, 0, 0), HINGE_Y)  # 0.2 m out of reach
    report = check(scene, "--json", "--seconds", 0.5, "--max-error", 0.05, status=1)
    assert max(joint["worst_stretch"] for joint in report["joints"]) >= 0.1
    assert any("Stay stretches by" in warning for warning in report["warnings"])


@pytest.mark.parametrize(("collider", "sealed"), [("auto", 1), ("hull", 1)])
def test_a_hull_that_seals_a_hollow_is_named(check, collider, sealed):
    scene = Scene()
    scene.floor()
    scene.box("Brick", (5, 0, 0.5), mass=1, collider="hull")
    bucket = scene.box("Bucket", (0, 0, 0.05), (1, 1, 0.1), mass=5, collider=collider)
    for side in -0.45, 0.45:
        scene.box("Wall", (side, 0, 0.5), (0.1, 1, 0.9), parent=bucket)
        scene.box("Wall", (0, side, 0.5), (0.8, 0.1, 0.9), parent=bucket)
    found = check(scene, "--json", "--seconds", 0.1)["findings"]
    assert [(one["name"], "hollow" in one["message"]) for one in found] == [
        ("Bucket", True)
    ] * sealed


def test_a_ragdoll_is_measured_against_its_keys(capsys):
    path = str(model_path("astronaut.glb"))
    assert cli.main(["check", path, "--json", "--ragdoll", "--seconds", "0.5"]) == 0
    (character,) = json.loads(capsys.readouterr().out)["characters"]
    assert 0 < character["worst_error"] < 0.15


def test_a_ragdoll_that_its_armature_asks_for_is_measured_alike(capsys, tmp_path):
    document, path = read_gltf(model_path("astronaut.glb")), tmp_path / "a.glb"
    builder = repack(document, path)
    builder.json["animations"] = document.json["animations"]
    armature = int(document.parents[document.names.index("Hips")])
    builder.json["nodes"][armature]["extras"] = {"follow_ragdoll": True}
    found = []
    for options in [builder.save(path)], [document.path, "--ragdoll"]:
        assert cli.main(["check", *map(str, options), "--json", "--seconds", "0.5"]) == 0
        found += json.loads(capsys.readouterr().out)["characters"]
    assert found[0]["worst_bone"] == found[1]["worst_bone"]
    assert found[0]["worst_error"] == pytest.approx(found[1]["worst_error"], abs=0.005)


def test_a_clean_loop_passes_the_gate_with_no_warning(check):
    printed = check(swoop(), "--loop", "--max-error", 0.001, "--max-angle", 0.1)
    assert "Ram follows its own animation" in printed.out
    assert "warning" not in printed.out + printed.err


def test_time_spent_let_go_is_not_error(check):
    scene = ram(follow_strength="Grip")
    scene.dial("Grip", [0, 0.3], [1, 0])
    scene.box("Floor", (0, 0, -1.5), (9, 9, 1), mass=0)
    assert check(scene, "--json", "--max-error", 0.001)["passed"]


def test_a_file_with_no_properties_is_made_physical(check):
    scene = Scene()
    scene.move(scene.box("Cube"), [0, 0.2], [(0, 0, 0), (1, 0, 0)])
    assert "made physical" in check(scene).out
    assert check(Scene(), "--json", "--seconds", 0.1)["followers"] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--clip", "Clop"), "nearest: 'Clip'"),
        (("--seconds", "1e9"), "shorter --seconds"),
        (("--plot", "a.txt"), "must end in .png"),
        (("--plot", "absent/a.png"), "no folder"),
    ],
)
def test_bad_options(check, options, words):
    (line,) = check(ram(), *options, status=1).err.splitlines()
    assert words in line


def test_a_bad_file_gets_one_line(tmp_path):
    assert "'heavy'" in refusal(followrig("check", ram(mass="heavy").save(tmp_path / "a.glb")))
