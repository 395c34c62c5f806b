import contextlib
import copy
import gzip
import os
import struct
import tracemalloc

import numpy as np
import pytest
from support.gltf_samples import ODD_VALUES, PATH, TIMES, places, put, sample, save_gltf, split

from followrig.base.errors import FollowRigError
from followrig.formats import limits
from followrig.formats.builder import GltfBuilder
from followrig.formats.reader import parse_gltf, read_gltf

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*is not known")


def refused(path, *words):
    with pytest.raises(FollowRigError) as caught:
        read_gltf(path)
    message = str(caught.value)
    assert all(word in message for word in (path.name, *words)), message
    assert "\n" not in message and len(message) < 500


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("nodes", 3, "nodes must be a list"),
        ("nodes.1", "x", "nodes[1] must be an object"),
        ("nodes.1.name", 5, "nodes[1].name"),
        ("nodes.1.name", "\ud800", "nodes[1].name"),
        ("nodes.1.mesh", 9, "nodes[1].mesh"),
        ("nodes.0.children", [-1], "nodes[0].children[0]"),
        ("nodes.0.children", [True], "nodes[0].children[0]"),
        ("nodes.1.children", [0], "cycle"),
        ("nodes.2.children", [2], "nodes[2] is its own ancestor"),
        ("nodes.2.children", [1], "nodes[1] is listed as a child twice"),
        ("nodes.0.translation", [0, float("nan"), 0], "nodes[0].translation"),
        ("nodes.0.translation", [0, 10**400, 0], "nodes[0].translation"),
        ("nodes.0.scale", [1, 1], "nodes[0].scale"),
        ("nodes.1.rotation", [0, 0, 0, 0], "nodes[1].rotation"),
        ("nodes.2.matrix", [1] * 16, "nodes[2].matrix"),
        ("scene", 1, "scene must be an index"),
        ("scenes.0.nodes", [4], "scenes[0].nodes[0]"),
        ("skins.0.joints", [0, 1], "skins[0].inverseBindMatrices"),
        ("meshes.0.primitives.0.attributes.NORMAL", 99, "primitives[0].attributes.NORMAL"),
        ("accessors.0.count", 2**33, "accessors[0] has a count of 8,589,934,592"),
        ("accessors.0.count", 0, "accessors[0].count"),
        ("accessors.0.componentType", 5124, "accessors[0].componentType"),
        ("accessors.0", {"componentType": 5126, "type": "VEC3", "count": 10**9}, "[0].count"),
        ("bufferViews.0.byteOffset", 10**6, "bufferViews[0] ends"),
        ("bufferViews.0.byteStride", 4, "bufferViews[0].byteStride"),
        ("buffers.0.byteLength", 10**6, "buffers[0] is cut short"),
        ("buffers.0.byteLength", 2**40, "buffers[0].byteLength"),
        ("animations.0.channels.0.sampler", 9, "animations[0].channels[0].sampler"),
        ("animations.0.channels.0.target.node", 9, "channels[0].target.node"),
        ("animations.0.samplers.0.interpolation", "BEZIER", "'BEZIER'"),
        ("animations.0.samplers.0.interpolation", "CUBICSPLINE", "samplers[0].output"),
        ("animations.0.samplers.0.input", 0, "SCALAR"),
        ("asset.version", "1.0", "glTF 1.0"),
        ("asset.version", "3.0", "asset.version"),
        ("asset.minVersion", "2.1", "asset.minVersion is '2.1'"),
        ("asset.minVersion", "2.10", "asset.minVersion"),
        ("asset", None, "asset.version is missing"),
    ],
)
def test_damaged_json(tmp_path, place, value, words):
    root, binary = split(sample())
    put(root, [int(key) if key.isdigit() else key for key in place.split(".")], value)
    refused(save_gltf(tmp_path / "model.gltf", root, binary), words)


@pytest.mark.parametrize(
    ("path", "times", "values", "words"),
    [
        ("scale", [0, 2, 1], PATH, "key 2 at 1 s comes after 2 s"),
        ("scale", [1, 1, 1], PATH, "out of order"),
        ("scale", [0, np.nan, 2], PATH, "NaN in element 1"),
        ("scale", TIMES, [*PATH[:2], (0, np.inf, 0)], "infinite number in element 2"),
        ("rotation", TIMES, PATH, "need 3 of 4"),
        ("rotation", [0, 1], [(0, 0, 0, 1), (0, 0, 0, 0)], "zero length at key 1"),
    ],
)
def test_damaged_keys(tmp_path, path, times, values, words):
    builder = GltfBuilder()
    builder.add_channel(builder.add_clip(), builder.add_node(), path, times, values)
    builder.json["accessors"][0] |= {"min": [0], "max": [2]}
    refused(builder.save(tmp_path / "model.glb"), "animations[0].samplers[0]", words)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"BLENDER-v304", ".blend"),
        (gzip.compress(b"BLENDER-v304", mtime=0), ".blend"),
        (b"\x28\xb5\x2f\xfd\0", ".blend"),
        (struct.pack("<4s4I", b"glTF", 1, 20, 0, 0), "glTF 1.0"),
        (b'{"nodes": {"a": {}}}', "glTF 1.0"),
        (b"[1]", "must be an object"),
        (b'{"asset": ', "line 1 column 11"),
        (b"\x89PNG\r\n", "not glTF"),
        pytest.param(b"[" * 10**6, "nests deeper", id="deep"),
        pytest.param(b'{"a":' * 101 + b"1" + b"}" * 101, "nests deeper", id="just too deep"),
        pytest.param(b"1" * 5000, "not glTF", id="long number"),
        pytest.param(b"," * (limits.MAX_JSON_VALUES + 1), "the limit is", id="many values"),
        pytest.param(b"{" * (limits.MAX_JSON_OBJECTS + 1), "the limit is", id="many objects"),
    ],
)
def test_files_that_are_something_else(tmp_path, data, words):
    (tmp_path / "model.glb").write_bytes(data)
    refused(tmp_path / "model.glb", words)


def test_paths_that_are_not_files(tmp_path):
    refused(tmp_path / "absent.glb", "cannot read")
    refused(tmp_path, "a folder")
    with pytest.raises(FollowRigError, match="cannot read"):
        read_gltf("a\0b")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    refused(tmp_path / "pipe", "a device or a pipe")
    root, _ = split(sample())
    root["buffers"][0]["uri"] = "link"
    refused(save_gltf(tmp_path / "model.gltf", root), "buffers[0].uri", "not a regular file")


def test_uris_that_are_not_relative(tmp_path):
    root, binary = split(sample())
    real = tmp_path / "data.bin"
    real.write_bytes(binary)
    absolute = real.as_posix()
    for uri in (
        absolute,
        absolute.replace("/", "%2F"),
        absolute.replace("/", "\\"),
        real.as_uri(),
        "../" * 40 + absolute,
        "C:\\data.bin",
        "mock://data.bin",
    ):
        root["buffers"][0]["uri"] = uri
        refused(save_gltf(tmp_path / "model.gltf", root), "buffers[0].uri", "never opened")


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("absent.bin", "'absent.bin', which is missing"),
        ("a%00b", "missing"),
        ("", "not a regular file"),
        ("pointer.bin", "Git LFS"),
        ("data:;base64,@@@@", "base64"),
        ("data:", "base64"),
        (None, "has no uri"),
    ],
)
def test_buffers_that_cannot_be_read(tmp_path, uri, words):
    (tmp_path / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    root, _ = split(sample())
    root["buffers"][0]["uri"] = uri
    refused(save_gltf(tmp_path / "model.gltf", root), "buffers[0]", words)


@pytest.mark.parametrize("least", [None, "2.0"])
def test_a_later_minor_version_is_read_if_it_can_do_with_2_0(tmp_path, least):
    root, binary = split(sample())
    root["asset"] = {"version": "2.1", "minVersion": least}
    assert read_gltf(save_gltf(tmp_path / "model.gltf", root, binary)).clips


def test_every_cut_is_refused(tmp_path):
    data = sample().to_bytes()
    for length in range(4, len(data)):
        with pytest.raises(FollowRigError, match="cut short"):
            parse_gltf(data[:length], tmp_path)


def test_depth_and_node_limits(tmp_path):
    builder, parent = GltfBuilder(), None
    for _ in range(limits.MAX_DEPTH + 1):
        parent = builder.add_node(parent=parent)
    assert read_gltf(builder.save(tmp_path / "model.glb")).depths.max() == limits.MAX_DEPTH
    builder.add_node(parent=parent)
    refused(builder.save(tmp_path / "model.glb"), "depth limit")
    builder.json["nodes"] = [{}] * (limits.MAX_NODES + 1)
    refused(builder.save(tmp_path / "model.glb"), "100,001 nodes")


def test_reused_keys_are_refused_before_they_take_memory(tmp_path):
    builder = GltfBuilder()
    clip, node = builder.add_clip(), builder.add_node()
    builder.add_channel(clip, node, "scale", np.arange(50_000), np.ones((50_000, 3)))
    builder.json["animations"] *= 1000
    path = builder.save(tmp_path / "model.glb")
    tracemalloc.start()
    try:
        refused(path, "animations[400].channels[0]", "the limit is")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_no_odd_value_anywhere_escapes_as_another_error(tmp_path):
    root, binary = split(sample())
    save_gltf(tmp_path / "model.gltf", root, binary)
    rng = np.random.default_rng(7)
    for place in places(root):
        for odd in rng.choice(len(ODD_VALUES), 4):
            changed = copy.deepcopy(root)
            put(changed, place, ODD_VALUES[odd])
            with contextlib.suppress(FollowRigError):
                document = read_gltf(save_gltf(tmp_path / "model.gltf", changed))
                assert np.isfinite(document.rotations).all()
