"""Files as gltfpack and glTF-Transform write them, against their sources."""

import numpy as np
import pytest
from support.gltf_samples import sample
from support.optimisers import optimised
from support.programs import REPO
from support.skinning import drawn_vertices
from support.wired import Scene, where

from followrig import FollowRigError, FollowRigWarning, JointTarget, World, load_actor, load_rig
from followrig.formats.reader import parse_gltf, read_gltf

DEFAULTS = ["gltfpack", "gltf-transform optimize"]
KEEPING_BODIES = [
    "gltfpack -cc -kn -ke",
    "gltf-transform optimize --join false --instance false --flatten false --compress draco",
]


def bounds(model):
    points = drawn_vertices(model)
    return np.array([points.min(0), points.max(0)])


@pytest.mark.parametrize("command", DEFAULTS)
@pytest.mark.slow
def test_a_character_has_the_poses_and_bounds_of_its_source(world, tmp_path, command):
    files = [source := REPO / "models/astronaut.glb", optimised(source, tmp_path, command)]
    rigs, actors = [load_rig(world, file) for file in files], [load_actor(file) for file in files]
    assert rigs[0].clips == rigs[1].clips
    clip, found = rigs[0].clips[1], []
    for rig, actor in zip(rigs, actors, strict=True):
        rig.play(clip)
        rig.seek(0.3)
        actor.pose(clip, 0.3 * actor.getFrameRate(clip))
        actor.update(force=True)
        heads = rig.target("Head").matrix, JointTarget(actor, "Head").matrix
        found.append(np.vstack([bounds(rig.root), bounds(actor), *np.array(heads)[..., :3]]))
        normals = np.linalg.norm(drawn_vertices(actor, "normal"), axis=1)
        assert normals == pytest.approx(np.ones(len(normals)), abs=0.2)
    assert found[1] == pytest.approx(found[0], abs=0.01)


def scene_bounds(path, seconds):
    with World() as world:
        rig = load_rig(world, path)
        rig.seek(seconds)
        return np.array(world.root.get_tight_bounds())


@pytest.mark.filterwarnings("ignore:.*quantiz")
@pytest.mark.parametrize("command", DEFAULTS)
def test_a_level_has_the_bounds_of_its_source(tmp_path, command):
    source = REPO / "models/follow.glb"
    found = scene_bounds(optimised(source, tmp_path, command), 1)
    assert found == pytest.approx(scene_bounds(source, 1), abs=0.02)


@pytest.mark.parametrize("command", DEFAULTS)
def test_the_lift_raises_a_load_as_its_source_does(tmp_path, command):
    heights = []
    lift = Scene()
    lift.move(lift.box("Lift", size=(2, 2, 0.2)), [0, 1], [(0, 0, 0), (0, 0, 2)])
    for path in (source := lift.save(tmp_path / "lift.glb"), optimised(source, tmp_path, command)):
        with World() as world:
            rig = load_rig(world, path, physical=True)
            scene = Scene()
            scene.box("Load", (0, 0, 0.5), (0.3, 0.3, 0.3), mass=1)
            load = load_rig(world, scene.save(tmp_path / "load.glb"))
            rig.play()
            for _ in range(110):
                world.step()
            heights.append([rig.body("Lift").get_z(), where(load, "Load")[2]])
    assert heights[0][1] > 1
    assert heights[1] == pytest.approx(heights[0], abs=0.01)


def door():
    scene = Scene()
    scene.turn(scene.empty("Hinge"), [0, 1], [0, 90])
    leaf = scene.add_box((1, 2, 0.1), (0.5, 1, 0))
    scene.add_node("Door", mesh=leaf, extras={"mass": 10, "follow_target": "Hinge"})
    scene.box("Floor", (0, 0, -0.6), (9, 9, 1), mass=0)
    for index in range(6):
        scene.box(f"Crate{index}", (-2, index / 2, 0.5), (0.3, 0.3, 0.3), mass=1)
    return scene


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("command", KEEPING_BODIES)
def test_the_manuals_options_keep_bodies_and_followers(tmp_path, command):
    ends = []
    for path in (source := door().save(tmp_path / "a.glb"), optimised(source, tmp_path, command)):
        with World() as world:
            rig = load_rig(world, path)
            rig.play()
            for _ in range(150):
                world.step()
            ends.append([bounds(rig.model(name)) for name in ("Door", "Crate0", "Crate5")])
    assert np.array(ends[1]) == pytest.approx(np.array(ends[0]), abs=0.005)


def test_a_follower_whose_origin_quantizing_moved_gets_a_warning(world, tmp_path):
    path = optimised(door().save(tmp_path / "a.glb"), tmp_path, "gltf-transform quantize")
    with pytest.warns(FollowRigWarning, match="'Door'.* quantiz") as said:
        load_rig(world, path)
    assert len(said) == 1


def whole_numbers(scene, size):
    """A cube as gltfpack stores it, and the scale that takes it to `size` metres."""
    mesh = scene.add_box((16000,) * 3)
    attributes = scene.json["meshes"][mesh]["primitives"][0]["attributes"]
    source = parse_gltf(scene.to_bytes(), REPO).accessors.read(attributes["POSITION"])
    attributes["POSITION"] = scene.add_accessor(source + 8000, "<u2")
    scene.json["extensionsUsed"] = ["KHR_mesh_quantization"]
    return mesh, np.full(3, size / 16000)


@pytest.mark.parametrize("carried", [True, False])
@pytest.mark.parametrize("size", [0.02, 0.3, 40])
def test_a_quantized_mesh_is_drawn_and_collides_at_its_true_size(world, tmp_path, size, carried):
    scene = Scene()
    mesh, scale = whole_numbers(scene, size)
    if carried:
        crate = scene.empty("Crate")
        scene.add_node(parent=crate, mesh=mesh, scale=scale)
    else:
        crate = scene.add_node("Crate", mesh=mesh, scale=scale)
    scene.move(crate, [0, 1], [(0, 0, 0), (1, 0, 0)])
    path = scene.save(tmp_path / "a.glb")
    rig, actor = load_rig(world, path, physical=True), load_actor(path)
    for model in (rig.model("Crate"), actor):
        assert np.ptp(bounds(model), axis=0) == pytest.approx([size] * 3, rel=1e-3)
    hit = world.bullet.ray_test_closest((size / 2, -size / 2, 99), (size / 2, -size / 2, 0))
    assert hit.node == rig.body("Crate").node()
    assert hit.hit_pos.z == pytest.approx(size, abs=2e-3)


def pillars(**attributes):
    scene = Scene()
    node = scene.box("Row", (0, 0, 10))
    sources = {key: scene.add_accessor(rows) for key, rows in attributes.items()}
    scene.json["nodes"][node]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": sources}}
    return scene


def test_each_instance_is_drawn_and_collides(world, tmp_path):
    half = np.sqrt(0.5)
    scene = pillars(
        TRANSLATION=[(0, 0, 0), (5, 0, 0)],
        ROTATION=[(0, 0, 0, 1), (0, 0, half, half)],
        SCALE=[(1, 1, 1), (4, 1, 1)],
    )
    rig = load_rig(world, scene.save(tmp_path / "a.glb"), physical=True)
    assert np.array(world.root.get_tight_bounds()) == pytest.approx(
        np.array([(-0.5, -0.5, 8), (5.5, 0.5, 12)]), abs=1e-5
    )
    tops = [world.bullet.ray_test_closest((x, 0, 20), (x, 0, 0)) for x in (0, 2.5, 5)]
    assert [top.has_hit() for top in tops] == [True, False, True]
    assert tops[2].hit_pos.z == pytest.approx(12, abs=0.01)
    assert rig.nodes[0] == "Row"


def test_damaged_instances_are_refused(tmp_path):
    uneven = pillars(TRANSLATION=[(0, 0, 0)] * 2, SCALE=[(1, 1, 1)])
    with pytest.raises(FollowRigError, match="SCALE must be an accessor of 2 times 3"):
        read_gltf(uneven.save(tmp_path / "a.glb"))
    crowd = pillars(TRANSLATION=[(0, 0, 0)])
    crowd.json["accessors"][-1] = {"componentType": 5126, "type": "VEC3", "count": 10**7}
    with pytest.raises(FollowRigError, match="instances; the limit is 100,000"):
        read_gltf(crowd.save(tmp_path / "a.glb"))


def test_a_required_extension_that_we_lack_is_named(tmp_path):
    builder = sample()
    builder.json["extensionsRequired"] = ["KHR_materials_sheen", "KHR_animation_pointer"]
    with pytest.warns(FollowRigWarning, match="requires 'KHR_materials_sheen'") as said:
        assert read_gltf(builder.save(tmp_path / "a.glb")).clips
    assert len(said) == 1
    builder.json["extensionsRequired"].append("ACME_bent_space")
    with pytest.raises(FollowRigError, match="requires 'ACME_bent_space'"):
        read_gltf(builder.save(tmp_path / "a.glb"))


@pytest.mark.parametrize("kind", ["nodes", "animations", "meshes", "materials"])
def test_a_nul_in_a_name_is_refused(world, tmp_path, kind):
    builder = sample()
    builder.json[kind][0]["name"] = "a\0b"
    path = builder.save(tmp_path / "a.glb")
    for load in (load_actor, lambda path: load_rig(world, path)):
        with pytest.raises(FollowRigError, match=rf"{kind}\[0\].name must be text with no NUL"):
            load(path)
