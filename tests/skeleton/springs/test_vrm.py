import json

import numpy as np
import pytest
from support.actors import joint_matrices
from support.axes import every_system, using
from support.scenes import marker, run

from followrig import FollowRigError, SpringBones, World, load_actor, load_rig
from followrig.app import cli
from followrig.base.axes import BLENDER, GLTF
from followrig.formats.reader import read_gltf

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


@pytest.mark.sweep(1)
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


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("sphere", lambda p: np.linalg.norm(p - (0.75, 1, 0), axis=1) - 0.5),
        ("inside", lambda p: 1.25 - np.linalg.norm(p - (0, 1, 0), axis=1)),
        ("plane", lambda p: p[:, 0] + 0.25),
    ],
)
def test_the_public_samples_rest_against_their_colliders(world, shared_physics, name, gaps):
    actor = load_actor(shared_physics / "vrm" / f"{name}-collider.gltf")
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


def vrm_0_file(folder, change=lambda group, nodes: None):
    """`vrm_file` as VRM 0.x has it: vectors in Unity's axes, and only the chain's root named."""
    path = vrm_file(folder)
    file, (x, y, z) = json.loads(path.read_text()), BALL.tolist()
    group = {"stiffiness" if key == "stiffness" else key: value for key, value in JOINT.items()}
    group |= {"gravityDir": {"z": -1}, "center": -1, "bones": [-1, 1], "colliderGroups": [1]}
    ball = {"offset": {"x": x, "y": y, "z": -z}, "radius": RADIUS}
    groups = [{"node": -1, "colliders": [ball]}, {"node": 0, "colliders": [ball]}]
    change(group, file["nodes"])
    springs = {"boneGroups": [group], "colliderGroups": groups}
    file["extensions"] = {"VRM": {"meta": {"title": "Chain"}, "secondaryAnimation": springs}}
    path.write_text(json.dumps(file | {"extensionsUsed": ["VRM"]}))
    return path


@pytest.mark.sweep(1)
@every_system
def test_version_0_moves_as_version_1_does(tmp_path, axes):
    with using(axes):
        assert by_us(vrm_0_file(tmp_path), axes=axes) == pytest.approx(by_the_spec(90), abs=1e-4)


@pytest.mark.parametrize("scale", [1, 3])
def test_in_version_0_branches_swing_and_a_last_joint_is_7_cm_long(world, tmp_path, scale):
    def branch(group, nodes):
        nodes[1]["children"].append(5)
        nodes.append({"name": "Twig", "translation": [-0.2, 0, 0]})
        group.update(bones=[1, 2, 1], gravityPower=0, colliderGroups=[])

    actor = load_actor(vrm_0_file(tmp_path, branch))
    actor.set_scale(scale)
    springs = SpringBones(world, actor)
    assert set(springs.joints) == {"N0", "N1", "N2", "N3", "Twig"}
    tips = dict(zip(springs.joints, springs._impl.bones.tip.T, strict=True))
    assert tips["Twig"] == pytest.approx((-0.07, 0, 0), abs=1e-5)


def test_version_0_plays_in_a_rig_and_is_baked_once(world, tmp_path):
    path, baked = vrm_0_file(tmp_path), tmp_path / "baked.glb"
    rig = load_rig(world, path)
    assert cli.main(["bake", str(path), "-o", str(baked), "--seconds", "0.5"]) == 0
    springs = {"boneGroups": [], "colliderGroups": []}
    kept = {"meta": {"title": "Chain"}, "secondaryAnimation": springs}
    assert read_gltf(baked).json["extensions"] == {"VRM": kept}
    assert rig._impl.springs
    played = load_rig(world, baked)
    played.seek(0.5)
    assert not played._impl.springs
    assert played.target("N3").matrix.get_row3(3).y < -0.1


def test_a_fault_in_version_0_is_named(tmp_path):
    with pytest.raises(FollowRigError, match=r"boneGroups\[0\].bones\[0\] must be an index"):
        load_actor(vrm_0_file(tmp_path, lambda group, _: group.update(bones=[9])))


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize(("speed", "height"), [(0.5, -0.45), (20, -0.45), (20, -0.6)])
def test_a_thin_arm_sweeps_a_chain_aside_wherever_it_meets_it(world, tmp_path, speed, height, own):
    """The arm is the file's `own` collider, on a joint, or one that the game has added."""

    def thin(extension):
        capsule = {"offset": [0, 0, -2], "tail": [0, 0, 2], "radius": 0.03}
        extension["colliders"] = [{"node": 5, "shape": {"capsule": capsule}}]
        for joint in extension["springs"][0]["joints"]:
            joint.update(gravityPower=0, hitRadius=0.02)
        extension["springs"][0]["colliderGroups"] *= own

    path = vrm_file(tmp_path, thin)
    file = json.loads(path.read_text())
    file["nodes"][0]["children"].append(5)
    file["nodes"].append({"name": "Arm", "translation": [-0.3, height, 0]})
    path.write_text(json.dumps(file))
    actor = load_actor(path)
    arm = actor.control_joint(None, "modelRoot", "Arm") if own else marker(world, (-0.3, 0, height))
    springs = SpringBones(world, actor)
    if not own:
        springs.add_capsule(arm, 0.03, (0, -2, 0), (0, 2, 0))
    for frame in range(90):
        arm.set_x(min(-0.3 + speed * max(frame - 2, 0) / 60, 0.12))
        world.advance(1 / 60)
    points = joint_matrices(springs.visible, ["N0", "N1", "N2", "N3"])[:, 3, :3]
    assert np.interp(-height, -points[:, 2], points[:, 0]) > 0.12 + 0.025
