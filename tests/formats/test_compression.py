"""meshopt and Draco streams: their known answers, and their damage."""

import random
import sys

import numpy as np
import pytest
from support.gltf_samples import save_gltf
from support.optimisers import SAMPLES, optimised
from support.programs import REPO
from support.skinning import cloud_distance, drawn_vertices

from followrig import FollowRigError, FollowRigWarning, load_rig
from followrig.formats.container import pack, unpack
from followrig.formats.reader import parse_gltf, read_gltf
from followrig.meshes.solids import read_solids

KINDS = ("meshopt", "draco")


def parts(kind):
    root, binary = unpack((SAMPLES / f"sign_{kind}.glb").read_bytes())
    return root.data, bytearray(binary)


def solid(root, binary):
    document = parse_gltf(pack(root, bytes(binary)), SAMPLES / "sign.glb")
    return read_solids(document, [document.names.index("Sign")])


@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_is_drawn_textured_and_played(world, kind):
    rig = load_rig(world, SAMPLES / f"sign_{kind}.glb")
    rig.seek(0.5)
    corners = np.array([(x, 0, z) for x in (0.5, 2.5) for z in (-1, 1)])
    assert cloud_distance(drawn_vertices(rig.root), corners) < 1e-3
    (texture,) = rig.root.find_all_textures()
    pixels = np.frombuffer(texture.get_ram_image_as("RGB"), "u1").reshape(16, 16, 3)
    assert pixels[[14, 1], 8] == pytest.approx(np.array([(200, 40, 40), (40, 40, 200)]), abs=10)


@pytest.mark.parametrize("command", ["gltfpack -cc", "gltfpack -cz", "gltf-transform draco"])
@pytest.mark.slow
def test_we_decode_what_the_javascript_decoders_do(tmp_path, command):
    """Between them these have every mode, both versions of the codec, and the filters."""
    source = REPO / "models/astronaut.glb"
    ours = read_gltf(optimised(source, tmp_path, command))
    # glTF-Transform reads only the older codec, in which -cc stores the same numbers as -cz.
    packed = optimised(source, tmp_path, "gltfpack -cc") if "-cz" in command else ours.path
    theirs = read_gltf(optimised(packed, tmp_path, "gltf-transform cp"))
    wanted = {"-cc": "EXT_meshopt", "-cz": "KHR_meshopt", "draco": "KHR_draco"}[command.split()[1]]
    assert any(name.startswith(wanted) for name in ours.json["extensionsRequired"])
    assert not any(name.startswith(wanted) for name in theirs.json.get("extensionsUsed", ()))
    for mine, other in zip(ours.json["meshes"], theirs.json["meshes"], strict=True):
        for a, b in zip(mine["primitives"], other["primitives"], strict=True):
            for key, index in (a["attributes"] | {"indices": a["indices"]}).items():
                answer = theirs.accessors.read(b["attributes"].get(key, b["indices"]))
                # A filter may round the last of a normal's 8 bits the other way.
                error = 0.01 if key == "NORMAL" else 1e-6
                assert np.abs(ours.accessors.read(index) - answer).max() <= error, key
    for mine, other in zip(ours.clips, theirs.clips, strict=True):
        for a, b in zip(mine.channels, other.channels, strict=True):
            assert (a.times == b.times).all()
            assert np.abs(a.values - b.values).max() < 1e-4


@pytest.mark.parametrize(("kind", "module"), [("meshopt", "meshopt"), ("draco", "DracoPy")])
def test_without_the_extra_the_error_gives_the_install_command(monkeypatch, kind, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FollowRigError, match=r"pip install 'followrig\[meshes\]'"):
        solid(*parts(kind))


def test_without_the_extra_draco_keys_play_and_webp_costs_its_texture(monkeypatch, world):
    monkeypatch.setitem(sys.modules, "PIL.WebPImagePlugin", None)
    with pytest.warns(FollowRigWarning, match=r"WebP.*followrig\[meshes\]"):
        assert len(drawn_vertices(load_rig(world, SAMPLES / "sign_draco.glb").root)) == 6
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    assert load_rig(world, SAMPLES / "sign_draco.glb", visuals=False).clips == ("Clip",)


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("uri", [None, "absent.fallback.bin"])
def test_a_fallback_buffer_need_not_be_shipped(uri, tagged):
    root, binary = parts("meshopt")
    root["buffers"][1] |= {"uri": uri} if tagged else {"uri": uri, "extensions": {}}
    (found,) = solid(root, binary).values()
    assert np.ptp(found.points, axis=0) == pytest.approx((2, 0, 2), abs=1e-3)


def test_a_buffer_that_a_plain_view_uses_is_no_placeholder():
    root, binary = parts("meshopt")
    del root["buffers"][1]["extensions"]
    root["bufferViews"].append({"buffer": 1, "byteLength": 4})
    with pytest.raises(FollowRigError, match=r"buffers\[1\] has no uri"):
        solid(root, binary)


@pytest.mark.parametrize("count", [10**5, 10**9, 2**50])
def test_a_meshopt_stream_cannot_claim_more_than_it_could_hold(count):
    root, binary = parts("meshopt")
    root["bufferViews"][-1]["extensions"]["EXT_meshopt_compression"]["count"] = count
    with pytest.raises(FollowRigError, match=r"claims [0-9,]+ bytes from a stream of"):
        solid(root, binary)


def test_many_meshopt_streams_cannot_claim_gigabytes_together(tmp_path):
    root, binary = parts("meshopt")
    binary += bytes(100_000)
    root["buffers"][0]["byteLength"] = len(binary)
    stream = {"buffer": 0, "byteLength": 100_000, "byteStride": 4, "count": 25_000_000}
    extension = {"EXT_meshopt_compression": stream | {"mode": "ATTRIBUTES"}}
    root["bufferViews"] += [{"buffer": 1, "byteLength": 4, "extensions": extension}] * 40
    with pytest.raises(FollowRigError, match=r"streams claim 4,000,000,\d+ bytes; the limit"):
        read_gltf(save_gltf(tmp_path / "a.gltf", root, binary))


def test_a_draco_stream_cannot_claim_more_than_its_accessors():
    root, binary = parts("draco")
    start = binary.index(b"DRACO")
    binary[start + 12 : start + 22] = b"\xff\xff\xff\xff\x01" * 2
    with pytest.raises(FollowRigError, match="it claims 536,870,911 vertices"):
        solid(root, binary)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_streams_raise_only_our_error(kind):
    chance, refused = random.Random(1), 0
    for _ in range(300):
        root, binary = parts(kind)
        for _ in range(chance.randint(1, 6)):
            binary[chance.randrange(len(binary))] = chance.choice((0, 255, chance.randrange(256)))
        try:
            solid(root, binary)
        except FollowRigError:
            refused += 1
    assert refused > 30
