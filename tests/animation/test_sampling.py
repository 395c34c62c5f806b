"""Poses against formulas, and against what three.js computes for real files."""

import json
import warnings

import numpy as np
import pytest
from panda3d.core import LQuaternionf
from support.scenes import box, keyed_file, run, turns, y_up

from followrig import FloatingFollow, FollowRigError, World, load_rig
from followrig.formats.builder import GltfBuilder

TO_GLTF = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
REFUSED = {"a_hidden_visibleonly": "follow_target"}


def matrix_at(rig, time, node="Target"):
    rig.seek(time)
    return np.array(rig.target(node).matrix)


def playing(world, path):
    rig = load_rig(world, path, visuals=False)
    rig.play()
    return rig


@pytest.mark.parametrize(
    ("times", "xs", "kind", "expected"),
    [
        ([1], [5], "LINEAR", [5, 5, 5, 5]),
        ([1, 2], [2, 4], "LINEAR", [2, 2, 3, 4]),
        ([1, 2], [2, 4], "STEP", [2, 2, 2, 4]),
        ([-2, -1, 2], [7, 0, 3], "LINEAR", [1, 2, 2.5, 3]),
    ],
)
def test_few_keys(world, tmp_path, times, xs, kind, expected):
    rig = playing(world, keyed_file(tmp_path / "a.glb", times, [(x, 0, 0) for x in xs], None, kind))
    assert [matrix_at(rig, t)[3, 0] for t in (0, 1, 1.5, 9)] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["STEP", "LINEAR", "CUBICSPLINE"])
def test_a_channel_that_never_changes_still_replaces_the_rest_pose(world, tmp_path, kind):
    def keys(value):
        zero = np.zeros(len(value))
        return [[zero, value, zero] if kind == "CUBICSPLINE" else value] * 2

    builder = GltfBuilder()
    node, clip = builder.add_node("Target"), builder.add_clip("Move")
    builder.add_channel(clip, node, "translation", [0, 1], y_up([(0, 0, 0), (4, 0, 0)]))
    builder.add_channel(clip, node, "rotation", [0, 1], keys(turns(np.pi / 2)), kind)
    builder.add_channel(clip, node, "scale", [0, 1], keys([2, 3, 5]), kind)
    rig = playing(world, builder.save(tmp_path / "a.glb"))
    expected = np.array([(0, 2, 0), (-5, 0, 0), (0, 0, 3), (1, 0, 0)])
    assert matrix_at(rig, 0.25)[:, :3] == pytest.approx(expected, abs=1e-6)


def test_step_keys_are_met_at_their_own_frame(world, tmp_path):
    frames = np.arange(1, 49)
    path = keyed_file(tmp_path / "a.glb", frames / 24, frames[:, None] * (1, 0, 0), None, "STEP")
    rig = playing(world, path)
    seen = run(world, 2, lambda: rig.target("Target").matrix[3][0])
    assert seen[4::5].tolist() == frames.tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_slerp_turns_evenly_by_the_short_arc(world, tmp_path, sign):
    keys = turns([0, 3]) * [[1], [sign]]
    rig = playing(world, keyed_file(tmp_path / "a.glb", [0, 1], None, keys))
    for t in np.linspace(0, 1, 7):
        assert matrix_at(rig, t)[0, :2] == pytest.approx((np.cos(3 * t), np.sin(3 * t)), abs=1e-6)


def test_a_cubic_spline_reproduces_a_cubic(world, tmp_path):
    times, cubic = np.array([0, 0.5, 2]), np.polynomial.Polynomial([1, -2, 3, -1])
    keys = np.stack([cubic.deriv()(times), cubic(times), cubic.deriv()(times)], 1)
    builder = GltfBuilder()
    values = y_up(keys[..., None] * (1, 2, 3))
    node = builder.add_node("Target")
    builder.add_channel(builder.add_clip(), node, "translation", times, values, "CUBICSPLINE")
    rig = playing(world, builder.save(tmp_path / "a.glb"))
    for t in np.linspace(0, 2, 11):
        assert matrix_at(rig, t)[3, :3] == pytest.approx(cubic(t) * np.array([1, 2, 3]), abs=1e-5)


@pytest.mark.parametrize("scale", [(1, 1, 1), (1, 3, 2), (-2, 1, 1), (1, -1, 1), (0, 0, 0)])
def test_a_child_of_a_scaled_mirrored_or_matrix_parent(world, tmp_path, scale):
    builder = GltfBuilder()
    fixed = np.array([[1, 0.5, 0, 4], [0, 1, 0, 5], [0, 0, 2, 6], [0, 0, 0, 1]], float)
    parent = builder.add_node(parent=builder.add_node(matrix=fixed), scale=scale)
    child = builder.add_node("Target", parent=parent, translation=(1, 2, 3))
    builder.add_channel(builder.add_clip(), child, "rotation", [0, 2], turns([0, 2], (0, -1, 0)))
    rig = playing(world, builder.save(tmp_path / "a.glb"))
    c, s = np.cos(1), np.sin(1)
    local = np.array([[c, -s, 0, 1], [s, c, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])
    expected = fixed @ np.diag([*scale, 1]) @ local
    assert TO_GLTF.T @ matrix_at(rig, 1) @ TO_GLTF == pytest.approx(expected.T, abs=1e-5)

    rig.paused = True
    follower = FloatingFollow(world, box(world), rig.target("Target"))
    run(world, 3)
    assert follower.error < 1e-3
    assert follower.angle_error < 0.02


def reference_files(folder):
    files = {p.name: p for p in folder.rglob("*") if p.suffix in (".glb", ".gltf")}
    assert len(files) == len(list((folder / "expected").iterdir()))
    for name, path in sorted(files.items()):
        yield path, json.loads((folder / "expected" / f"{name}.json").read_text(encoding="utf-8"))


def expected_matrix(node, index):
    if "matrix" in node:
        return np.reshape(node["matrix"][index], (4, 4))
    x, y, z, w = node["quaternion"][index]
    rotation = LQuaternionf(w, x, y, z)
    rotation.normalize()
    matrix = np.eye(4)
    matrix[:3, :3] = [rotation.xform(tuple(axis)) for axis in np.diag(node["scale"][index])]
    matrix[3, :3] = node["position"][index]
    return matrix


@pytest.mark.slow
def test_real_files_match_three_js(shared_gltf):
    compared = 0
    for path, expected in reference_files(shared_gltf):
        with World() as world, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                rig = load_rig(world, path)
            except FollowRigError as error:
                assert REFUSED[path.stem] in str(error)
                continue
            rounded = path.stem in ("Animation_SamplerType_01", "Accessor_SparseType_03")
            turn = (
                5e-3
                if rounded
                else 5e-4
                if path.stem in ("AnimatedTriangle", "SimpleSkin")
                else 1e-4
            )
            for clip in expected["animations"]:
                rig.play(clip["index"])
                points = np.reshape([node["position"] for node in clip["nodes"]], (-1, 3))
                reach = max(np.ptp(points, axis=0).max() if len(points) else 0, 0.01)
                for index, time in enumerate(clip["times"]):
                    for node in clip["nodes"]:
                        got = TO_GLTF.T @ matrix_at(rig, time, node["node"]) @ TO_GLTF
                        want, where = expected_matrix(node, index), (path.name, node["name"], time)
                        assert np.abs(got - want)[3].max() < 1e-4 * reach, where
                        size = np.linalg.norm(want[:3, :3], axis=1).max()
                        # A quaternion's error doubles in its matrix.
                        assert np.abs(got - want)[:3].max() <= 2 * turn * size + 1e-9, where
                        compared += 1
    assert compared > 2000
