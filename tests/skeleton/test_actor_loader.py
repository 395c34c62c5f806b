import json

import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import LPoint3f, NodePath
from support.actors import joint_matrices
from support.optimisers import SAMPLES
from support.skinning import (
    TO_PANDA,
    cloud_distance,
    drawn_vertices,
    rest_matrices,
    specified_vertices,
)

from followrig import FollowRigError, FollowRigWarning, JointTarget, load_actor
from followrig.formats.builder import GltfBuilder
from followrig.formats.reader import read_gltf
from followrig.skeleton.actor_loader import _unique

pytestmark = pytest.mark.filterwarnings("ignore:.*l.jpg.*missing")


def shared_files(folder):
    files = [*folder.rglob("*.glb"), *folder.rglob("*.gltf")]
    documents = [read_gltf(file) for file in sorted(files)]
    return [d for d in documents if d.json.get("skins") or any(c.channels for c in d.clips)]


def joint_names(document):
    return list(_unique({i: name or f"node{i}" for i, name in enumerate(document.names)}).values())


def pose_at(actor, clip, seconds):
    actor.pose(clip, min(seconds * actor.getFrameRate(clip), actor.getNumFrames(clip) - 1))


def test_joints_match_the_expected_poses(shared_gltf):
    checked = 0
    for document in shared_files(shared_gltf):
        answers = shared_gltf / "expected" / f"{document.path.name}.json"
        actor = load_actor(document.path)
        names = joint_names(document)
        for clip in json.loads(answers.read_text())["animations"]:
            if not clip["nodes"]:
                continue
            wanted = np.array([node["position"] for node in clip["nodes"]]) @ TO_PANDA
            got = []
            for seconds in clip["times"]:
                pose_at(actor, actor.getAnimNames()[clip["index"]], seconds)
                got.append(joint_matrices(actor, [names[node["node"]] for node in clip["nodes"]]))
            got = np.swapaxes(got, 0, 1)
            reach = np.linalg.norm(np.ptp(wanted, axis=1), axis=1).max()
            error = np.linalg.norm(got[..., 3, :3] - wanted, axis=2).max()
            assert error <= 0.005 * reach + 1e-5, (document.path.name, clip["name"])
            for node, matrices in zip(clip["nodes"], got, strict=True):
                if "matrix" in node:
                    axes = np.reshape(node["matrix"], (-1, 4, 4))[:, :3, :3]
                else:
                    q = np.array(node["quaternion"])[:, None]
                    q = q / np.linalg.norm(q, axis=2, keepdims=True)
                    swing = 2 * np.cross(q[..., :3], np.eye(3))
                    axes = np.eye(3) + q[..., 3:] * swing + np.cross(q[..., :3], swing)
                    axes *= np.array(node["scale"])[..., None]
                gap = np.abs(matrices[:, :3, :3] - TO_PANDA.T @ axes @ TO_PANDA).max()
                assert gap <= 0.01 * np.abs(axes).max(), (document.path.name, clip["name"])
                checked += 1
    assert checked > 150


@pytest.mark.slow
def test_meshes_are_where_the_joints_put_them(shared_gltf):
    axes = np.eye(4)
    axes[:3, :3] = TO_PANDA
    for document in shared_files(shared_gltf):
        actor = Actor(other=load_actor(document.path))
        names = joint_names(document)
        matrices = rest_matrices(document)
        for clip in [None, *actor.getAnimNames()[:1]]:
            if clip:
                actor.pose(clip, actor.getNumFrames(clip) // 3)
                matrices = (axes @ joint_matrices(actor, names) @ axes.T).swapaxes(1, 2)
            actor.update(force=True)
            wanted = specified_vertices(document, matrices)
            if len(wanted):
                gap = cloud_distance(drawn_vertices(actor), wanted)
                assert gap < 1e-3 * np.ptp(wanted), (document.path.name, clip)


@pytest.fixture
def slide(tmp_path):
    builder = GltfBuilder()
    node = builder.add_node("Empty")
    builder.add_channel(builder.add_clip("Go"), node, "translation", [0, 2], [(0, 0, 0), (8, 2, 0)])
    return builder, lambda: load_actor(builder.save(tmp_path / "slide.glb"))


def test_a_lone_empty_drives_an_invisible_target_to_its_last_key(slide):
    actor = slide[1]()
    assert type(actor) is Actor
    assert actor.find("**/+GeomNode").is_empty()
    actor.pose("Go", actor.getNumFrames("Go") - 1)
    assert tuple(JointTarget(actor, "Empty").matrix.get_row3(3)) == pytest.approx((8, 0, 2))
    assert actor.getDuration("Go") == pytest.approx(2, abs=0.005)


def test_a_mesh_moves_with_its_node_and_stays_in_bounds(slide):
    builder, load = slide
    builder.add_node("Box", parent=0, mesh=builder.add_box())
    actor = load()
    assert actor.get_bounds().contains(LPoint3f(8.4, 0, 2))
    pose_at(actor, "Go", 1)
    actor.update(force=True)
    assert drawn_vertices(actor).mean(0) == pytest.approx((4, 0, 1), abs=0.1)


def test_repeated_names_get_their_indices(slide):
    builder, load = slide
    for name in ("Empty", "Empty.1", None):
        builder.add_node(name)
    builder.add_clip("Go")
    actor = load()
    assert {j.name for j in actor.getJoints()} == {"Empty", "Empty.1.1", "Empty.1", "node3"}
    assert actor.getAnimNames() == ["Go", "Go.1"]


def test_two_skins_may_bind_one_joint_differently(slide):
    builder, load = slide
    skinned = {"joints": [(0, 0, 0, 0)] * 3, "weights": [(1, 0, 0, 0)] * 3}
    for shift in (0, 5):
        inverse = np.eye(4)
        inverse[1, 3] = shift
        skin = builder.add_skin([0], [inverse])
        builder.add_node(mesh=builder.add_mesh(np.eye(3), **skinned), skin=skin)
    actor = load()
    pose_at(actor, "Go", 2)
    actor.update(force=True)
    wanted = np.vstack([np.add(np.eye(3), (8, y, 0)) for y in (2, 7)]) @ TO_PANDA
    assert cloud_distance(drawn_vertices(actor), wanted) < 1e-4


def test_a_chain_at_the_depth_limit_plays(slide):
    builder, load = slide
    for parent in range(999):
        builder.add_node(f"link{parent}", parent=parent, translation=(0, 0.01, 0))
    actor = load()
    pose_at(actor, "Go", 2)
    place = JointTarget(actor, "link998").matrix.get_row3(3)
    assert tuple(place) == pytest.approx((8, 0, 11.99), abs=1e-2)


@pytest.mark.parametrize("scale", [0, 1e-5, 1e5])
def test_a_node_may_rest_at_any_scale(slide, scale):
    builder, load = slide
    outer = builder.add_node("Outer", scale=[scale] * 3)
    builder.add_node("Inner", parent=outer, translation=(1, 0, 0), scale=[scale] * 3)
    actor = load()
    pose_at(actor, "Go", 1)
    assert JointTarget(actor, "Inner").matrix.get_row3(3).x == pytest.approx(scale)


def test_bad_meshes_warn_and_leave_the_joints(slide):
    builder, load = slide
    builder.add_node(mesh=builder.add_mesh(np.eye(3), [0, 1, 7]))
    with pytest.warns(FollowRigWarning, match="holds 7"):
        actor = load()
    assert JointTarget(actor, "Empty").matrix == NodePath("still").get_mat()


def test_a_file_that_cannot_be_an_actor_says_what_it_has(slide, tmp_path):
    builder = GltfBuilder()
    builder.add_node("Crate", mesh=builder.add_box())
    with pytest.raises(FollowRigError, match=r"no skeleton.*1 meshes.*'Crate'"):
        load_actor(builder.save(tmp_path / "crate.glb"))
    builder, load = slide
    builder.add_channel(builder.add_clip(), 0, "scale", [0, 1e9], np.ones((2, 3)))
    with pytest.raises(FollowRigError, match="too much for an Actor"):
        load()


def test_actors_of_one_file_are_painted_apart():
    first, second = (load_actor(SAMPLES / "sign_draco.glb") for _ in range(2))
    first.find_all_materials()[0].base_color = (0, 1, 0, 1)
    first.find_all_textures()[0].clear()
    assert second.find_all_materials()[0].base_color == (1, 1, 1, 1)
    assert second.find_all_textures()[0].get_x_size() == 16


def test_actors_of_one_file_share_their_clips_but_not_their_poses(slide):
    builder, load = slide
    first, second = load(), load()
    bundles = [actor.getAnimControl("Go").get_anim() for actor in (first, second)]
    assert bundles[0].this == bundles[1].this
    pose_at(first, "Go", 1)
    assert JointTarget(first, "Empty").matrix != JointTarget(second, "Empty").matrix
    builder.add_node("Added")
    assert load().getJoints(jointName="Added")
