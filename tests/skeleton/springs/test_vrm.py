import json
import os
from pathlib import Path

import numpy as np
import pytest
from support.actors import joint_matrices
from support.axes import every_system, using
from support.scenes import run

from followrig import FollowRigError, SpringBones, World, load_actor
from followrig.base.axes import BLENDER, GLTF

JOINT = {"hitRadius": 0.05, "stiffness": 0.8, "dragForce": 0.3, "gravityPower": 0.4}
BALL, RADIUS = np.array([0.27, -0.6, 0.05]), 0.2


def vrm_file(folder, change=lambda extension: None):
    """A chain of three 0.3 m bones that hangs from N0, beside a ball."""
    nodes = [{"name": "Body", "children": [1]}]
    nodes += [
        {"name": f"N{i}", "translation": [0, -0.3 * (i > 0), 0], "children": [i + 2]}
        for i in range(4)
    ]
    del nodes[-1]["children"]
    joints = [{"node": node, **JOINT, "gravityDir": [0, 0, 1]} for node in range(1, 5)]
    extension = {
        "specVersion": "1.0",
        "colliders": [
            {"node": 0, "shape": {"sphere": {"offset": BALL.tolist(), "radius": RADIUS}}}
        ],
        "colliderGroups": [{"colliders": [0]}],
        "springs": [{"joints": joints, "colliderGroups": [0]}],
    }
    change(extension)
    file = {
        "asset": {"version": "2.0"},
        "nodes": nodes,
        "extensions": {"VRMC_springBone": extension},
    }
    (folder / "chain.gltf").write_text(json.dumps(file))
    return folder / "chain.gltf"


def sway(time):
    return np.array([0.4 * np.cos(5 * time) - 0.4, 0, 0])


def by_the_spec(steps, h=1 / 60):
    """Each bone's rest direction is its parent's present one, as the chain is straight."""
    tails = np.outer([1, 2, 3], (0, -0.3, 0))
    last, seen, pushes = tails.copy(), [], 0
    for step in range(1, steps + 1):
        head, axis, ball = sway(step * h), np.array([0, -1.0, 0]), BALL + sway(step * h)
        for i in range(3):
            new = tails[i] + (tails[i] - last[i]) * 0.7 + h * (0.8 * axis + (0, 0, 0.4))
            new = head + (new - head) * 0.3 / np.linalg.norm(new - head)
            if (distance := np.linalg.norm(new - ball)) < RADIUS + 0.05:
                new, pushes = ball + (new - ball) * (RADIUS + 0.05) / distance, pushes + 1
                new = head + (new - head) * 0.3 / np.linalg.norm(new - head)
            last[i], tails[i], axis, head = tails[i], new, (new - head) / 0.3, new
        seen.append(tails.copy())
    assert pushes > 5
    return np.array(seen)


def by_us(path, rate=60, axes=BLENDER, scale=1):
    with World(rate=rate) as world:
        actor, to_game = load_actor(path), GLTF.to(axes)
        actor.set_scale(scale)
        springs = SpringBones(world, actor)
        world.before_step.connect(
            lambda _: actor.set_pos(*to_game.vector(scale * sway(world.time + 1 / rate)))
        )
        seen = run(
            world, 1.5, lambda: joint_matrices(springs.visible, ["N1", "N2", "N3"])[:, 3, :3]
        )
        return axes.to(GLTF).vector(seen) / scale


@every_system
def test_at_60_hz_it_is_the_specs_own_algorithm(tmp_path, axes):
    with using(axes):
        assert by_us(vrm_file(tmp_path), axes=axes) == pytest.approx(by_the_spec(90), abs=1e-4)


def test_at_other_rates_and_scales_it_moves_alike(tmp_path):
    wanted = by_the_spec(90)
    assert by_us(vrm_file(tmp_path), scale=5) == pytest.approx(wanted, abs=1e-4)
    assert by_us(vrm_file(tmp_path), 90)[2::3] == pytest.approx(wanted[1::2], abs=0.03)


def test_in_its_centres_space_travel_does_not_move_it(tmp_path):
    seen = by_us(vrm_file(tmp_path, lambda e: e["springs"][0].update(center=0)))
    assert seen[:, -1, 0] == pytest.approx([sway(step / 60)[0] for step in range(1, 91)], abs=1e-4)
    assert seen[-1, -1, 2] > 0.3


@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("sphere", lambda p: np.linalg.norm(p - (0.75, 1, 0), axis=1) - 0.5),
        ("inside", lambda p: 1.25 - np.linalg.norm(p - (0, 1, 0), axis=1)),
        ("plane", lambda p: p[:, 0] + 0.25),
    ],
)
def test_the_public_samples_rest_against_their_colliders(world, name, gaps):
    if not (folder := os.environ.get("FOLLOWRIG_PHYSICS")):
        pytest.skip("set FOLLOWRIG_PHYSICS to the folder of public physics files")
    actor = load_actor(Path(folder) / "vrm" / f"{name}-collider.gltf")
    springs = SpringBones(world, actor)
    springs.wind = {"sphere": (10, 0, 0), "inside": (100, 0, 0), "plane": (-30, 0, 0)}[name]
    run(world, 3)
    points = joint_matrices(springs.visible, [f"Spring {c}" for c in "BCDE"])[:, 3, :3]
    assert gaps(BLENDER.to(GLTF).vector(points)).min() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e["springs"][0]["joints"].reverse(), r"joints\[1\].node must be below node 4"),
        (lambda e: e["springs"].append(e["springs"][0]), r"springs\[1\].*in one spring only"),
        (lambda e: e["springs"][0]["joints"][0].update(dragForce=2), "dragForce must be.* to 1"),
        (lambda e: e["colliders"][0].update(shape={}), "a sphere, a capsule or a plane"),
        (lambda e: e["colliderGroups"][0].update(colliders=[3]), r"colliderGroups\[0\]"),
    ],
)
def test_a_fault_in_the_file_is_named(tmp_path, change, message):
    with pytest.raises(FollowRigError, match=f"chain.gltf: .*{message}"):
        load_actor(vrm_file(tmp_path, change))


def test_a_setting_that_the_spec_has_no_use_for_is_refused(world, tmp_path):
    with pytest.raises(FollowRigError, match="have no frequency"):
        SpringBones(world, load_actor(vrm_file(tmp_path)), frequency=1)
