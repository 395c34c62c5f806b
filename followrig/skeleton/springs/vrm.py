"""The springs that a VRM file sets up, which its Actor remembers."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from panda3d.core import NodePath

from followrig.base.axes import GLTF
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Flags
from followrig.bullet.coordinates import game_axes
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.formats.document import Document
from followrig.formats.vrm_springs import LEAF_LENGTH, VrmBone, VrmCollider, read_springs
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.springs.bones import SHORTEST, Bones, extent, scales
from followrig.skeleton.springs.colliders import Colliders
from followrig.skeleton.springs.group import VrmSettings
from followrig.skeleton.springs.obstacle import INSIDE, OUTSIDE, PLANE

_TAG = "followrig.springs"
_SHAPES = {"outside": OUTSIDE, "inside": INSIDE, "plane": PLANE}


def remember_springs(character: NodePath, document: Document, names: Mapping[int, str]) -> None:
    """`names` are the joints', by glTF node."""
    if springs := read_springs(document):
        character.set_tag(_TAG, json.dumps({**asdict(springs), "names": list(names.items())}))


def springs_of_file(
    skeleton: Skeleton, poses: Array
) -> tuple[Bones, VrmSettings, list[tuple[Colliders, Flags]]]:
    """Each collider comes with the bones that meet it."""
    character = skeleton.parts[0].character
    saved = json.loads(character.get_tag(_TAG) or '{"names": [], "bones": []}')
    joints = {node: skeleton.index(name) for node, name in saved["names"]}
    shortest, given, tips = SHORTEST * extent(poses[3]), dict[int, VrmBone](), dict[int, Array]()
    scale = scales(read_poses([net_matrix(character)]))
    for bone in (VrmBone(**each) for each in saved["bones"]):
        if bone.head not in joints or not (bone.tail < 0 or bone.tail in joints):
            continue
        joint = joints[bone.head]
        head = poses[3, :, joint]
        if bone.tail >= 0:
            offset = poses[3, :, joints[bone.tail]] - head
        else:
            parent = skeleton.parents[joint]
            offset = head - poses[3, :, joint if parent < 0 else parent]
        if (length := np.linalg.norm(offset)) > shortest:
            given[joint] = bone
            tips[joint] = head + offset * (1 if bone.tail >= 0 else LEAF_LENGTH * scale / length)
    if not tips:
        raise FollowRigError(
            f"name the root of at least one chain: {skeleton.actor.name!r} has no VRM springs"
        )
    bones, to_game = Bones.of(skeleton, poses, tips), GLTF.to(game_axes())
    own = [given[joint] for joint in bones.joint.tolist()]
    # The spec's lengths are in the file's metres, whatever the scale of their node.
    metre = scale / scales(poses)
    units = metre[bones.joint]
    bones.radius = units * [bone.radius for bone in own]
    settings = VrmSettings(
        stiffness=units * [bone.stiffness for bone in own],
        gravity=units * to_game.vector([bone.gravity for bone in own]).T,
        drag=np.array([bone.drag for bone in own]),
        centre=np.array([joints.get(bone.centre, -1) for bone in own]),
    )
    colliders = []
    for number, each in enumerate(VrmCollider(**each) for each in saved["colliders"]):
        if each.node in joints:
            joint, (start, end) = joints[each.node], to_game.vector([each.start, each.end]).tolist()
            collider = Colliders.one(
                joint, _SHAPES[each.shape], start, end, each.radius * metre[joint]
            )
            collider.authored[:] = True
            colliders.append((collider, np.array([number in bone.colliders for bone in own])))
    return bones, settings, colliders
