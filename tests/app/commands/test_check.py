"""`followrig check`."""

import json

import numpy as np
import pytest
from PIL import Image
from support.programs import followrig, refusal
from support.scenes import run
from support.wired import Scene

from followrig import World, load_rig
from followrig.app import cli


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


def errors_with(scene, tmp_path):
    with World() as world:
        rig = load_rig(world, scene.save(tmp_path / "tuned.glb"), visuals=False)
        follower = rig.followers["Ram"]
        rig.play()
        return run(world, rig.duration, lambda: (follower.error, follower.angle_error)).max(0)


@pytest.mark.parametrize(("make", "count"), [(ram, 3), (swoop, 6)])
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
    found = check(scene, "--json", "--seconds", 0.3)["warnings"]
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


def test_a_clean_loop_passes_the_gate_with_no_warning(check):
    printed = check(swoop(), "--max-error", 0.001, "--max-angle", 0.1)
    assert "Ram follows its own animation" in printed.out
    assert "warning" not in printed.out + printed.err


def test_time_spent_let_go_is_not_error(check):
    scene = ram(follow_strength="Grip")
    scene.dial("Grip", [0, 0.3], [1, 0])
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
