"""`followrig bake`."""

import io
import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image
from support.gltf_samples import sample, save_gltf, split
from support.khr import HINGE_Y, KHR, PhysicsScene
from support.optimisers import SAMPLES
from support.programs import REPO
from support.scenes import run
from support.skinning import drawn_vertices
from support.wired import Scene, matrix

from followrig import World, load_rig
from followrig.app import cli
from followrig.app.loading import open_rig
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack

BODIES = ("Ram", "Crate", "Charm", "Post", "Mirror")


def bake(source, output, *options, status=0):
    assert cli.main(["bake", str(source), "-o", str(output), *map(str, options)]) == status
    return output


def validator_errors(*files):
    if not os.environ.get("FOLLOWRIG_VALIDATOR"):
        pytest.skip("set FOLLOWRIG_VALIDATOR to the folder of npm's gltf-validator")
    command = ["node", REPO / "tests/support/validate.js", *files]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture
def yard(tmp_path):
    """Bodies under a moving parent, under another body, under an uneven scale, and by matrix."""
    scene = Scene()
    floor = scene.box("Floor", (0, 0, -0.5), scale=(20, 20, 1), mass=0)
    arm = scene.turn(scene.empty("Arm", (0, 0, 0.6)), [0, 1.5], [0, 120])
    ram = scene.box("Ram", (2, 0, 0), parent=arm, mass=50, follow_target="self", paint="red")
    scene.box("Badge", (0, 0, 0.5), (0.1, 0.1, 0.1), parent=ram)
    scene.box("Charm", (0, 0, 2), (0.2, 0.2, 0.2), parent=ram, mass=1)
    scene.box("Crate", (0.09, 0.08, 1), scale=(0.05, 0.05, 1), parent=floor, mass=2)
    scene.box("Post", (0, 0, 5), parent=ram, mass=0)
    placed = np.diag([1, -1, 2, 1.0])
    placed[:3, 3] = (-4, 2, 0)
    scene.add_node("Mirror", matrix=placed, mesh=scene.add_box(), extras={"mass": 1})
    scene.key(ram, "extras/mass", [0, 1], [50, 60])
    return scene.save(tmp_path / "yard.glb")


@pytest.mark.sweep(1)
@pytest.mark.filterwarnings("ignore:.*holds it still")
@pytest.mark.parametrize("fps", [60, 25])
def test_the_output_replays_the_simulation(yard, tmp_path, fps):
    names = (*BODIES, "Badge")
    with World() as world:
        rig = load_rig(world, yard)
        rig.play()

        def look():
            return [matrix(rig.model(name)) for name in names]

        truth = np.concatenate([[look()], run(world, 2, look)])
    assert np.ptp(truth[:, 1, 3, :2], axis=0).max() > 0.5  # the crate was hit

    with World() as world:
        baked = bake(yard, tmp_path / "out.glb", "--seconds", 2, "--fps", fps)
        rig, note = open_rig(world, read_gltf(baked))
        assert "already baked" in note
        assert world.bullet.get_num_rigid_bodies() == 0
        rig.play()
        assert (rig.clips, rig.duration) == (("Baked",), 2)
        for key in range(2 * fps + 1):
            rig.seek(key / fps)
            step, share = divmod(key * 120 / fps, 1)
            expected = truth[int(step)] * (1 - share) + truth[min(int(step) + 1, 240)] * share
            found = np.array([rig.target(name).matrix for name in names])
            assert found == pytest.approx(expected, abs=1e-3)


def test_meshes_materials_and_hierarchy_are_kept(yard, tmp_path):
    before, after = read_gltf(yard), read_gltf(bake(yard, tmp_path / "out.glb"))
    assert after.json["meshes"] == before.json["meshes"]
    assert (after.accessors.read(0) == before.accessors.read(0)).all()
    assert after.names == (*before.names, "Crate (unscaled)")
    crate = before.names.index("Crate")
    assert after.parents[after.parents[crate]] == before.parents[crate]
    assert (np.delete(after.parents[:-1], crate) == np.delete(before.parents, crate)).all()
    assert after.extras(2) == {
        "paint": "red",
        "followrig_baked": {"mass": 50, "follow_target": "self"},
    }


def textured(folder, uris):
    builder = sample()
    builder.json["images"] = [{"uri": uri} for uri in uris]
    builder.json["textures"] = [{"source": index} for index in range(len(uris))]
    builder.json["materials"] += [{"normalTexture": {"index": i}} for i in range(len(uris))]
    folder.mkdir(exist_ok=True)
    return save_gltf(folder / "model.gltf", *split(builder))


def png(color):
    data = io.BytesIO()
    Image.new("RGB", (2, 2), color).save(data, "png")
    return data.getvalue()


def test_only_images_in_the_models_folder_are_embedded(tmp_path, capsys):
    uris = ["absent.png", "in side.png", "../outside.png", "link.png", "notes.txt"]
    source = textured(tmp_path / "model", uris)
    (tmp_path / "model/in side.png").write_bytes(png("red"))
    (tmp_path / "model/notes.txt").write_text("private words")
    (tmp_path / "outside.png").write_bytes(png("blue"))
    (tmp_path / "model/link.png").symlink_to(tmp_path / "outside.png")
    output = bake(source, tmp_path / "out.glb", "--seconds", 0.1)
    assert png("blue") not in output.read_bytes()
    assert b"private words" not in output.read_bytes()
    baked = read_gltf(output)
    assert [baked.image_bytes(i) for i in range(3)] == [png("red"), png("blue"), png("blue")]
    assert baked.image_path(0) is None
    kept = ["normalTexture" in material for material in baked.json["materials"][1:]]
    assert kept == [False, True, True, True, False]
    assert "'absent.png', which is missing" in capsys.readouterr().err
    assert validator_errors(output) == []


def test_a_buffer_outside_the_folder_is_refused(tmp_path, capsys):
    root, binary = split(sample())
    (tmp_path / "data.bin").write_bytes(binary)
    (tmp_path / "model").mkdir()
    root["buffers"][0]["uri"] = "../data.bin"
    output = bake(save_gltf(tmp_path / "model/a.gltf", root), tmp_path / "out.glb", status=1)
    assert "outside the model's folder" in capsys.readouterr().err
    assert not output.exists()


def test_the_input_is_never_overwritten(yard, tmp_path, capsys):
    before = yard.read_bytes()
    (tmp_path / "soft.glb").symlink_to(yard)
    (tmp_path / "hard.glb").hardlink_to(yard)
    for name in ("yard.glb", f"../{tmp_path.name}/yard.glb", "soft.glb", "hard.glb"):
        bake(yard, tmp_path / name, status=1)
        assert "never overwritten" in capsys.readouterr().err
    assert yard.read_bytes() == before


def test_morph_weights_are_carried_over(tmp_path):
    builder = sample()
    target = {"POSITION": builder.add_accessor(np.ones((24, 3)), bounds=True, target=34962)}
    builder.json["meshes"][0]["primitives"][0]["targets"] = [target]
    builder.add_channel(0, 1, "weights", [0, 0.25, 2], [0, 1, 0])
    output = bake(builder.save(tmp_path / "a.glb"), tmp_path / "out.glb", "--seconds", 0.5)
    baked = read_gltf(output)
    (clip,) = baked.json["animations"]
    assert clip["channels"][-1]["target"] == {"node": 1, "path": "weights"}
    assert baked.accessors.read(clip["samplers"][-1]["output"])[:, 0] == pytest.approx(
        [0, 1, 6 / 7]
    )
    assert validator_errors(output) == []


@pytest.mark.sweep(2)
@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("kind", ["STEP", "LINEAR", "CUBICSPLINE"])
def test_a_cut_morph_channel_keeps_its_curve(world, tmp_path, kind, loop):
    """The same keys move a node, which lets our sampler give the answer."""
    scene, times = Scene(), [-0.5, 0.7, 1.5, 2]
    values = np.random.default_rng(0).random((4, 3, 3) if kind == "CUBICSPLINE" else (4, 3))
    node = scene.key(scene.box("Blob"), "translation", times, values, kind)
    scene.add_channel(0, node, "weights", times, values, kind)
    source = scene.save(tmp_path / "a.glb")
    seconds, options = (3.2, ["--loop"]) if loop else (1.2, [])
    baked = read_gltf(bake(source, tmp_path / "out.glb", "--seconds", seconds, *options))
    sampler, again = baked.json["animations"][0]["samplers"][-1], Scene()
    when, weights = (baked.accessors.read(sampler[key]) for key in ("input", "output"))
    again.key(again.empty("Blob"), "translation", when, weights, kind)
    assert when[[0, -1], 0] == pytest.approx([0, seconds])
    rigs = [load_rig(world, path) for path in (source, again.save(tmp_path / "b.glb"))]
    rigs[0].play(loop=loop)
    for time in np.linspace(0, seconds, 24):
        for rig in rigs:
            rig.seek(time)
        wanted, found = (np.array(rig.target("Blob").matrix) for rig in rigs)
        assert found == pytest.approx(wanted, abs=1e-5)


def test_a_pre_roll_lets_things_settle_while_the_clips_wait(world, tmp_path):
    scene = Scene()
    scene.floor()
    scene.box("Crate", (0, 0, 2), mass=1)
    lift = scene.box("Lift", (5, 0, 1), mass=9, follow_target="self")
    scene.move(lift, [0, 1], [(5, 0, 1), (5, 0, 3)])
    scene.move(scene.empty("Marker"), [0, 1], [(0, 0, 0), (4, 0, 0)])
    output = bake(scene.save(tmp_path / "a.glb"), tmp_path / "out.glb", "--pre-roll", 1.5)
    rig = load_rig(world, output)
    for time in (0, 0.5):
        rig.seek(time)
        found = [rig.target(name).matrix.get_row3(3) for name in ("Crate", "Lift", "Marker")]
        wanted = [(0, 0, 0.5), (5, 0, 1 + 2 * time), (4 * time, 0, 0)]
        assert np.array(found) == pytest.approx(np.array(wanted), abs=5e-3)
    assert rig.duration == 1
    for bad in ("-1", "nan"):
        bake(tmp_path / "a.glb", output, f"--pre-roll={bad}", status=1)


def test_a_files_own_physics_is_baked_and_not_simulated_again(world, tmp_path):
    scene = PhysicsScene()
    bob = scene.solid("Bob", (1, 0, 2), 0.1, motion={"mass": 2})
    scene.joint("Pivot", None, (0, 0, 2), bob, (-1, 0, 0), HINGE_Y)
    scene.json["extensionsUsed"] = scene.json["extensionsRequired"] = [KHR, "KHR_implicit_shapes"]
    output = bake(scene.save(tmp_path / "a.glb"), tmp_path / "out.glb", "--seconds", 1)
    assert b"KHR_" not in output.read_bytes()
    rig = load_rig(world, output)
    assert (world.bullet.get_num_rigid_bodies(), world.bullet.get_num_constraints()) == (0, 0)
    rig.seek(0.592)  # a quarter of the period, for 1 m let go level
    assert tuple(rig.target("Bob").matrix.get_row3(3)) == pytest.approx((0, 0, 1), abs=0.05)
    assert validator_errors(output) == []


@pytest.mark.slow
def test_a_ragdoll_that_is_keyed_limp_falls_by_its_root_bone(world, tmp_path):
    document = read_gltf(REPO / "models/astronaut.glb")
    builder, hips = repack(document, tmp_path / "a.glb"), document.names.index("Hips")
    armature = int(document.parents[hips])
    builder.json["nodes"][armature]["extras"] = {"follow_ragdoll": 1, "follow_ragdoll_strength": 1}
    key = "extras/follow_ragdoll_strength"
    builder.add_channel(builder.add_clip(), armature, key, [0, 0.2, 1.5], [1, 0, 0], "STEP")
    builder.add_node(mesh=builder.add_box((9, 1, 9), (0, -0.5, 0)), extras={"mass": 0})
    output = bake(builder.save(tmp_path / "a.glb"), tmp_path / "out.glb", "--fps", 10)
    (clip,) = read_gltf(output).clips
    (fall,) = (channel for channel in clip.channels if channel.property != "rotation")
    assert fall.node == hips
    assert fall.values[[1, -1], 1] == pytest.approx([document.translations[hips, 1], 0.2], abs=0.15)
    load_rig(world, output)
    assert world.bullet.get_num_rigid_bodies() == 0
    assert validator_errors(output) == []


def test_an_output_keeps_its_link_and_permissions(yard, tmp_path):
    real, link = tmp_path / "real.glb", tmp_path / "link.glb"
    real.write_bytes(b"old")
    real.chmod(0o640)
    link.symlink_to(real)
    bake(yard, link, "--seconds", 0.1)
    assert link.is_symlink()
    assert (real.read_bytes()[:4], real.stat().st_mode & 0o777) == (b"glTF", 0o640)


@pytest.mark.parametrize("kind", ["meshopt", "draco"])
def test_a_compressed_file_is_baked_to_a_plain_one(world, tmp_path, kind):
    source = SAMPLES / f"sign_{kind}.glb"
    output = bake(source, tmp_path / "out.glb")
    assert kind.encode() not in output.read_bytes()
    rigs = [load_rig(world, path) for path in (source, output)]
    for rig in rigs:
        rig.seek(0.5)
    assert drawn_vertices(rigs[1].root) == pytest.approx(drawn_vertices(rigs[0].root), abs=1e-3)
    assert validator_errors(output) == []


def test_khronos_finds_no_errors(yard, tmp_path):
    still = Scene()
    still.floor()
    sources = [yard, sample().save(tmp_path / "sample.glb"), still.save(tmp_path / "still.glb")]
    outputs = [bake(path, tmp_path / f"{i}.glb", "--fps", 7) for i, path in enumerate(sources)]
    assert validator_errors(*outputs, bake(outputs[0], tmp_path / "again.glb")) == []


def test_the_validator_does_find_errors(tmp_path):
    builder = sample()
    builder.json["nodes"][0]["rotation"] = [0, 0, 0, 2]
    assert "/nodes/0/rotation" in validator_errors(builder.save(tmp_path / "a.glb"))[0]


@pytest.mark.slow
def test_khronos_finds_no_errors_in_baked_reference_files(shared_gltf, tmp_path):
    sources = [path for path in shared_gltf.rglob("*") if path.suffix in (".glb", ".gltf")]
    outputs = [
        bake(path, tmp_path / f"{path.stem}.glb", "--seconds", 0.2)
        for path in sources
        if not path.stem.endswith("visibleonly")
    ]
    assert len(outputs) > 50
    # This one's hierarchy is invalid as it comes, and a bake keeps hierarchies.
    inherited = "Animation_Skin_06.glb: SKIN_NO_COMMON_ROOT at /skins/0/joints"
    assert validator_errors(*outputs) == [inherited]
