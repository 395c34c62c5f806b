"""Whatever is wrong in a file, loading it raises nothing raw and leaves nothing behind."""

import copy
import os
import warnings

import numpy as np
import pytest
from support.gltf_samples import ODD_VALUES, places, put, sample, save_gltf, split

from followrig import FollowRigError, FollowRigWarning, World, load_actor, load_rig
from followrig.app import cli

ROUNDS = int(os.environ.get("FOLLOWRIG_ROUNDS", 150))
ODD_FLOATS = [np.nan, 3e38, -1e20, 1e9, 0, 1e-40]


def wired_sample():
    builder = sample()
    builder.json["nodes"][1]["extras"] |= {"follow_target": "self", "mass": "Parent"}
    builder.add_channel(0, 0, "translation", [0, 1], [(1, 1, 0), (2, 1, 0)])
    builder.add_channel(0, 1, "extras/follow_strength", [0, 1], [1, 0.5])
    builder.add_node("Rock", mesh=0, translation=(0, 4, 0), scale=(1, 2, 1), extras={"mass": 2})
    builder.add_node("Wall", mesh=0, translation=(0, -3, 0), extras={"collider": "mesh"})
    return builder


def use_rig(path):
    with World() as world:
        try:
            rig = load_rig(world, path, physical=True)
        except FollowRigError:
            assert (world.bullet.get_num_rigid_bodies(), world.root.get_num_children()) == (0, 0)
            raise
        rig.play()
        world.advance(0.03)


def use_commands(path):
    cli.main(["check", str(path), "--seconds", "0.01"])
    cli.main(["bake", str(path), "--seconds", "0.02", "-o", str(path.with_name("out.glb"))])


@pytest.mark.sweep(1)
@pytest.mark.parametrize("use", [use_rig, load_actor, use_commands])
def test_odd_values_and_bytes(tmp_path, use):
    root, binary = split(wired_sample())
    root["buffers"][0]["uri"] = "data.bin"
    every, rng = list(places(root)), np.random.default_rng(3)
    escaped, refused = [], 0
    for turn in range(ROUNDS):
        changed, data = copy.deepcopy(root), binary.copy()
        if turn % 4:
            damage = every[rng.integers(len(every))], ODD_VALUES[rng.integers(len(ODD_VALUES))]
            put(changed, *damage)
        else:
            damage = 4 * rng.integers(len(data) // 4), rng.choice(ODD_FLOATS)
            data[damage[0] : damage[0] + 4] = np.float32(damage[1]).tobytes()
        (tmp_path / "data.bin").write_bytes(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FollowRigWarning)
            try:
                use(save_gltf(tmp_path / "model.gltf", changed))
            except FollowRigError:
                refused += 1
            except Exception as error:
                escaped.append(f"{damage}: {error!r}")
    assert not escaped, "\n".join(escaped)
    assert refused < ROUNDS


def test_a_mesh_that_only_claims_its_vertices(world, tmp_path):
    builder = sample()
    builder.json["meshes"][0]["primitives"] = [{"attributes": {"POSITION": 0}}]
    builder.json["accessors"][0] = {"componentType": 5126, "type": "VEC3", "count": 21_000_000}
    with pytest.raises(FollowRigError, match=r"accessors\[0\].*the limit is"):
        load_rig(world, builder.save(tmp_path / "model.glb"), physical=True)
