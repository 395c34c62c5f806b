import copy
import io
import random

import numpy as np
import pytest
from panda3d.core import GeomVertexReader, LMatrix4f, NodePath, TextureAttrib
from PIL import Image
from support.skinning import (
    TO_PANDA,
    cloud_distance,
    drawn_vertices,
    rest_matrices,
    specified_vertices,
)

from followrig import FollowRigError, FollowRigWarning
from followrig.formats.builder import GltfBuilder
from followrig.formats.reader import read_gltf
from followrig.meshes.loader import load_meshes

QUAD = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]
UVS = [(0, 1), (1, 1), (0, 0), (1, 0)]
AXES = np.eye(4)
AXES[:3, :3] = TO_PANDA


@pytest.fixture
def load(tmp_path):
    return lambda builder: load_meshes(read_gltf(builder.save(tmp_path / "model.glb")))


def quad(**options):
    builder = GltfBuilder()
    builder.add_node("Quad", mesh=builder.add_mesh(QUAD, [0, 1, 2, 2, 1, 3], **options))
    return builder, builder.json["meshes"][0]["primitives"][0]


def png(most=(255, 255, 255)):
    data, pixels = io.BytesIO(), np.random.default_rng(0).random((16, 16, 3)) * most
    Image.fromarray(pixels.astype("u1")).save(data, "png")
    return data.getvalue()


def textured(image):
    builder, primitive = quad(uvs=UVS)
    if isinstance(image, bytes):
        image = {"bufferView": builder.add_view(image), "mimeType": "image/png"}
    texture = builder.add("textures", {"source": builder.add("images", image)})
    primitive["material"] = builder.add_material()
    builder.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": texture}
    return builder


@pytest.mark.filterwarnings("ignore:.*l.jpg.*missing")
@pytest.mark.slow
def test_every_shared_file_gives_the_specified_vertices(shared_gltf):
    files = [*shared_gltf.rglob("*.glb"), *shared_gltf.rglob("*.gltf")]
    assert len(files) > 60
    for file in files:
        document = read_gltf(file)
        meshes, matrices = load_meshes(document), rest_matrices(document)
        in_panda = AXES.T @ matrices.transpose(0, 2, 1) @ AXES
        scene = NodePath("scene")
        for node, model in meshes.models.items():
            model.reparent_to(scene)
            model.set_mat(LMatrix4f(*in_panda[node].ravel()))
        if meshes.skins:
            meshes.skins.reparent_to(scene)
            meshes.pose(in_panda)
            box, skinned = meshes.skins.node().get_internal_bounds(), drawn_vertices(meshes.skins)
            assert (skinned >= np.array(box.get_min()) - 1e-4).all(), file.name
            assert (skinned <= np.array(box.get_max()) + 1e-4).all(), file.name
        wanted, drawn = specified_vertices(document, matrices), drawn_vertices(scene)
        assert bool(len(wanted)) == bool(len(drawn)), file.name
        if len(wanted):
            assert cloud_distance(drawn, wanted) < 1e-4 * np.ptp(wanted), file.name


@pytest.mark.parametrize(
    ("mode", "indices", "corners"),
    [(0, [0, 1, 2], 3), (1, [0, 1, 2], 2), (2, [0, 1, 3], 6), (3, [0, 1, 3], 4)],
)
def test_points_and_lines_load_with_texture_coordinates(load, mode, indices, corners):
    builder, primitive = quad(uvs=UVS)
    primitive.update(mode=mode, indices=builder.add_accessor(indices, "u1"))
    assert len(drawn_vertices(load(builder).models[0])) == corners


@pytest.mark.parametrize(("mode", "indices"), [(5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])])
def test_strips_and_fans_face_forward(load, mode, indices):
    builder, primitive = quad()
    primitive.update(mode=mode, indices=builder.add_accessor(indices, "u1"))
    assert np.allclose(drawn_vertices(load(builder).models[0], "normal"), [(0, -1, 0)] * 6)


def test_tangents_run_along_u(load):
    data = load(quad(uvs=UVS)[0]).models[0].get_child(0).node().get_geom(0).get_vertex_data()
    assert tuple(GeomVertexReader(data, "tangent").get_data4()) == pytest.approx((1, 0, 0, 1))


def test_default_morph_weights_shape_the_mesh(load):
    builder, primitive = quad()
    primitive["targets"] = [{"POSITION": builder.add_accessor([(0, 4, 0)] * 4)}]
    builder.json["meshes"][0]["weights"] = [0.5]
    assert drawn_vertices(load(builder).models[0])[:, 2].min() == 2


def test_a_texture_loads_from_the_file_or_beside_it(load, tmp_path):
    (tmp_path / "wood é.png").write_bytes(png())
    for image in (png(), {"uri": "wood%20%C3%A9.png"}):
        state = load(textured(image)).models[0].get_child(0).node().get_geom_state(0)
        assert state.get_attrib(TextureAttrib).get_texture().get_x_size() == 16


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ({"uri": "gone.png"}, "gone.png.*missing"),
        (b"not a picture", r"images\[0\] is not a readable"),
        (png()[:200], r"images\[0\] is (cut short or )?damaged"),
        (b"RIFF\0\0\0\0WEBPVP8 ", r"images\[0\] is a damaged WebP"),
    ],
    ids=["missing", "wrong", "short", "webp"],
)
def test_a_bad_texture_is_named_and_costs_only_itself(load, image, cause):
    with pytest.warns(FollowRigWarning, match=cause):
        model = load(textured(image)).models[0]
    assert len(drawn_vertices(model)) == 6
    assert not model.find_all_textures()


@pytest.mark.parametrize(("blue", "metallic"), [(0, 0), (255, 1)])
def test_a_texture_with_no_metal_in_it_makes_no_metal(load, blue, metallic):
    builder = textured(png((255, 255, blue)))
    builder.json["materials"][0]["pbrMetallicRoughness"] = {
        "metallicRoughnessTexture": {"index": 0}
    }
    (material,) = load(builder).models[0].find_all_materials()
    assert material.metallic == metallic


def test_damaged_mesh_data_is_named(load):
    builder, primitive = quad()
    primitive["indices"] = builder.add_accessor([0, 1, 9], "u1")
    with pytest.raises(FollowRigError, match=r"primitives\[0\].indices holds 9, past the 4"):
        load(builder)
    with pytest.raises(FollowRigError, match="NORMAL must hold 4 elements"):
        load(quad(normals=[(0, 0, 1)])[0])
    builder, _ = quad(joints=[(7, 0, 0, 0)] * 4, weights=[(1, 0, 0, 0)] * 4)
    builder.json["nodes"][0]["skin"] = builder.add_skin([builder.add_node("Bone")])
    with pytest.raises(FollowRigError, match="uses joint 7, and its skin has 1"):
        load(builder)


def test_a_small_file_cannot_ask_for_huge_meshes(load):
    builder, primitive = quad()
    zeros = {"componentType": 5126, "type": "VEC3", "count": 20_000_000}
    primitive["attributes"]["POSITION"] = builder.add("accessors", zeros)
    builder.json["meshes"][0]["primitives"] *= 2
    with pytest.raises(FollowRigError, match="the limit is 30,000,000"):
        load(builder)


def test_many_deep_nodes_with_one_name_each_get_their_own_model(load):
    builder = GltfBuilder()
    box = builder.add_box()
    for index in range(2000):
        builder.add_node("Same", mesh=box, parent=index - 1 if index % 1000 else None)
    models = load(builder).models
    assert len({model.get_child(0).node() for model in models.values()}) == 2000
    assert not any(model.has_parent() for model in models.values())


@pytest.mark.filterwarnings("error::followrig.FollowRigWarning")
def test_no_wrong_value_escapes_as_a_raw_error(load):
    builder, chance = textured(png()), random.Random(3)
    builder.json["textures"][0]["sampler"] = builder.add("samplers", {"wrapS": 10497})
    builder.json["materials"][0] |= {"alphaMode": "MASK", "alphaCutoff": 0.5, "name": "m"}
    sound, refused = builder.json, 0
    for _ in range(300):
        builder.json = copy.deepcopy(sound)
        item = builder.json[chance.choice(["materials", "meshes", "textures", "samplers"])]
        while True:
            key = chance.choice(list(item) if isinstance(item, dict) else range(len(item)))
            if not isinstance(item[key], dict | list) or chance.random() < 0.2:
                break
            item = item[key]
        item[key] = chance.choice([None, "x", -1, 2, 1e300, [], {}, [[]], True, 10**30])
        try:
            load(builder)
        except (FollowRigError, FollowRigWarning):
            refused += 1
    assert refused > 150


def test_a_nodes_own_morph_weights_replace_the_meshs(load):
    builder, primitive = quad()
    primitive["targets"] = [{"POSITION": builder.add_accessor([(0, 4, 0)] * 4)}]
    builder.json["meshes"][0]["weights"] = [0.5]
    builder.json["nodes"][builder.add_node(mesh=0)]["weights"] = [1]
    models = load(builder).models
    assert [drawn_vertices(models[node])[:, 2].min() for node in (0, 1)] == [2, 4]
