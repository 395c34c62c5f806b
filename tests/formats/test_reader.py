import json

import numpy as np
import pytest
from support.gltf_samples import PATH, TIMES, sample, save_gltf, split

from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.formats.builder import GltfBuilder
from followrig.formats.reader import parse_gltf, read_gltf


@pytest.fixture
def read(tmp_path):
    return lambda builder: parse_gltf(builder.to_bytes(), tmp_path / "model.glb")


def test_what_the_builder_writes_is_read_back(read):
    document = read(sample())
    assert document.names == ("Parent", "Mover", "Fixed", "Skin")
    assert document.parents.tolist() == [-1, 0, -1, -1]
    assert document.depths.tolist() == [0, 1, 0, 0]
    assert document.translations[0].tolist() == [0, 1, 0]
    assert document.extras(1) == {"glow": 1}
    (clip,) = document.clips
    assert (clip.name, clip.duration) == ("Move", 2)
    move, turn, scale, glow = clip.channels
    assert (move.times.tolist(), move.values.tolist()) == (TIMES, PATH)
    assert turn.times is move.times
    assert (scale.interpolation, scale.values.shape) == ("CUBICSPLINE", (2, 3, 3))
    assert (glow.node, glow.property, glow.key, glow.interpolation) == (1, "extras", "glow", "STEP")


def test_a_box_faces_outwards(read):
    builder = GltfBuilder()
    builder.add_node(mesh=builder.add_box((1, 2, 3)))
    positions, normals, indices = map(read(builder).accessors.read, range(3))
    a, b, c = positions[indices.reshape(-1, 3)].transpose(1, 0, 2)
    assert np.sum(np.cross(a, b) * c) / 6 == pytest.approx(6)
    assert (np.sum(np.cross(b - a, c - a) * normals[indices[::3, 0]], axis=1) > 0).all()


def rotation_matrix(quaternion):
    cross = np.cross(np.eye(3), quaternion[:3])
    return np.eye(3) + 2 * quaternion[3] * cross + 2 * cross @ cross


@pytest.mark.parametrize("scale", [(1, 2, 3), (1, -2, 3), (-1, -1, -1), (0, 1, 2), (0, 0, 0)])
def test_matrix_nodes_are_decomposed(read, scale):
    builder = GltfBuilder()
    matrices = []
    for quaternion in [*np.random.default_rng(1).normal(size=(20, 4)), *np.eye(4)]:
        matrix = np.eye(4)
        matrix[:3, :3] = rotation_matrix(quaternion / np.linalg.norm(quaternion)) * scale
        matrix[:3, 3] = (4, 5, 6)
        matrices.append(matrix)
        builder.add_node(matrix=matrix)
    document = read(builder)
    for node, matrix in enumerate(matrices):
        rebuilt = rotation_matrix(document.rotations[node]) * document.scales[node]
        assert rebuilt == pytest.approx(matrix[:3, :3], abs=1e-9)
        assert document.translations[node].tolist() == [4, 5, 6]
        assert (document.matrices[node] == matrix).all()


def test_strided_normalized_and_sparse_accessors(read):
    builder = GltfBuilder()
    rows = np.array([[9, 9, -128, 127], [9, 9, 0, -127], [9, 9, 127, 0]], "i1")
    view = builder.add_view(rows.tobytes())
    builder.json["bufferViews"][view]["byteStride"] = 4
    sparse = {
        "count": 1,
        "indices": {"bufferView": builder.add_view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": builder.add_view(bytes([0, 127]))},
    }
    layout = {"componentType": 5120, "type": "VEC2", "count": 3, "normalized": True}
    builder.add("accessors", {**layout, "bufferView": view, "byteOffset": 2})
    builder.add("accessors", {**layout, "bufferView": view, "byteOffset": 2, "sparse": sparse})
    builder.add("accessors", {**layout, "sparse": sparse})
    padded = builder.add_view(bytes([1, 2, 0, 0, 3, 4, 0, 0]))
    builder.add(
        "accessors", {"bufferView": padded, "componentType": 5121, "type": "MAT2", "count": 1}
    )
    accessors = read(builder).accessors
    assert accessors.read(0).tolist() == [[-1, 1], [0, -1], [1, 0]]
    assert accessors.read(0).dtype == np.float32
    assert accessors.read(1).tolist() == [[-1, 1], [0, -1], [0, 1]]
    assert accessors.read(2).tolist() == [[0, 0], [0, 0], [0, 1]]
    assert accessors.read(3).tolist() == [[1, 2, 3, 4]]


def test_pointer_channels(read):
    builder = GltfBuilder()
    node, clip = builder.add_node(), builder.add_clip()
    builder.add_channel(clip, node, "translation", TIMES, PATH, pointer=True)
    builder.add_channel(clip, node, "extras/a~1b", TIMES, TIMES)
    builder.add_channel(clip, node, "extras/lock", TIMES, PATH)
    builder.add_channel(clip, node, "extras/other/1", TIMES, TIMES)
    (clip,) = read(builder).clips
    assert clip.name == "animation_0"
    assert clip.channels[0].property == "translation"
    keys = [channel.key for channel in clip.channels[1:]]
    assert keys == ["a/b", "lock/0", "lock/1", "lock/2", "other/1"]
    assert clip.channels[3].values.tolist() == [[0], [2], [0]]


def test_other_channels_are_ignored_but_count_towards_the_duration(read):
    builder = GltfBuilder()
    node, clip = builder.add_node(), builder.add_clip()
    for path in ("weights", "colour"):
        builder.add_channel(clip, node, path, [0, 5], [0, 1])
    builder.add_channel(clip, node, "weights", [0, 1], [0, 1], pointer=True)
    builder.add_channel(clip, node, "translation", TIMES, PATH)
    del builder.json["animations"][0]["channels"][-1]["target"]["node"]
    with pytest.warns(FollowRigWarning, match="keys 'colour', which is not known") as said:
        (clip,) = read(builder).clips
    assert (clip.channels, clip.duration, len(said)) == ((), 5, 1)


def test_two_keys_at_one_time_are_a_cut(read):
    builder = GltfBuilder()
    builder.add_channel(builder.add_clip(), builder.add_node(), "scale", [-1, 1, 1], PATH)
    times = read(builder).clips[0].channels[0].times
    assert times.tolist() == [-1, 1 - 2**-24, 1]


def test_rotation_keys_are_normalized(read):
    builder = GltfBuilder()
    keys = [(0, 3, 0, 4), (0, 3e30, 0, 4e30)]
    builder.add_channel(builder.add_clip(), builder.add_node(), "rotation", [0, 1], keys)
    assert np.allclose(read(builder).clips[0].channels[0].values, (0, 0.6, 0, 0.8))


def test_the_default_scene(read):
    builder = sample()
    builder.json |= {"scenes": [{"nodes": [2]}, {"nodes": [0]}], "scene": 1}
    assert read(builder).in_scene.tolist() == [True, True, False, False]
    del builder.json["scene"]
    assert read(builder).in_scene.tolist() == [False, False, True, False]
    del builder.json["scenes"]
    assert read(builder).in_scene.all()


def test_a_file_with_nothing_in_it(read):
    document = read(GltfBuilder())
    assert (document.names, document.clips, document.rotations.shape) == ((), (), (0, 4))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks_and_crlf(tmp_path, encoding):
    path = save_gltf(tmp_path / "model.gltf", *split(sample()))
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_gltf(path).clips[0].channels[0].values.tolist() == PATH


def test_whole_numbers_may_have_a_decimal_point(tmp_path):
    path = save_gltf(tmp_path / "model.gltf", *split(sample()))
    document = read_gltf(save_gltf(path, json.loads(path.read_text(), parse_int=float)))
    assert document.clips[0].channels[0].values.tolist() == PATH
    assert type(document.json["nodes"][1]["mesh"]) is int


def test_paths_of_every_kind(tmp_path):
    from panda3d.core import Filename

    path = sample().save(tmp_path / "моя дверь é.GLB")
    for spelling in (path, str(path), Filename.from_os_specific(str(path))):
        assert read_gltf(spelling).path == path
    with pytest.raises(FollowRigError, match="not None"):
        read_gltf(None)


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        ("models/a b é.bin", "a%20b%20%C3%A9.bin"),
        ("models/a b é.bin", "./a b é.bin"),
        ("models/e\u0301.bin", "é.bin"),
        ("models/100%25.bin", "100%25.bin"),
        ("models/data/a.bin", "data\\a.bin"),
        ("shared/a.bin", "../shared/a.bin"),
        ("shared/a.bin", "..%5Cshared%5Ca.bin"),
    ],
)
def test_relative_uris(tmp_path, file, uri):
    root, binary = split(sample())
    for folder in (tmp_path / "models", (tmp_path / file).parent):
        folder.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(binary)
    root["buffers"][0]["uri"] = uri
    root["images"] = [{"uri": uri}, {"uri": "data:image/png;base64,AQI"}, {"bufferView": 0}]
    document = read_gltf(save_gltf(tmp_path / "models/model.gltf", root))
    assert document.clips[0].channels[0].values.tolist() == PATH
    assert document.image_path(0).samefile(tmp_path / file)
    assert document.image_path(1) is document.image_path(2) is None
    assert document.image_bytes(1) == b"\1\2"
    assert document.image_bytes(2) == document.accessors.read(0).tobytes()


def test_a_failed_save_leaves_nothing(tmp_path):
    builder = sample()
    before = builder.save(tmp_path / "model.glb").read_bytes()
    builder.add_node(extras={"bad": float("nan")})
    with pytest.raises(FollowRigError, match="NaN"):
        builder.save(tmp_path / "model.glb")
    with pytest.raises(FollowRigError, match="cannot write"):
        sample().save(tmp_path / "absent/model.glb")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_reference_files_have_the_expected_clips(shared_gltf):
    checked = 0
    for path in shared_gltf.rglob("*"):
        if path.suffix not in (".glb", ".gltf"):
            continue
        expected = next((shared_gltf / "expected").rglob(f"{path.stem}.*json"))
        durations = [clip["duration"] for clip in json.loads(expected.read_text())["animations"]]
        assert [clip.duration for clip in read_gltf(path).clips] == pytest.approx(durations)
        checked += 1
    assert checked > 50
