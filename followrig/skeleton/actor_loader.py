"""`load_actor`: an ordinary Panda3D Actor from glTF, with every node as a joint."""

import json
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import (
    AnimBundleNode,
    Character,
    CharacterJoint,
    CullFaceAttrib,
    JointVertexTransform,
    LMatrix4f,
    Material,
    NodePath,
    PartGroup,
)

from followrig.animation.motion import Motion, levels
from followrig.animation.pose import sample_locals
from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.spatial import Array, Indices, local_poses, to_matrices
from followrig.base.text import printable
from followrig.bullet.coordinates import game_axes
from followrig.formats.document import Document
from followrig.formats.extensions import VISIBILITY
from followrig.formats.fields import JsonObject
from followrig.formats.vrm_springs import read_springs
from followrig.meshes.assets import read_model
from followrig.meshes.loader import Meshes, enclose, load_meshes
from followrig.meshes.textures import software_renderer
from followrig.skeleton.anim_tables import Tables
from followrig.skeleton.springs.vrm import remember_springs
from followrig.world import ursina

_SMALLEST = 2e-4
"""Panda3D inverts each joint's rest pose, so one that is scaled to nothing gets this scale."""
_BOUNDS_SAMPLES = 24
BONES_TAG = "followrig.bones"
"""On the Character: a JSON list of the joints that belong to a skin."""


def load_actor(path: Any) -> Actor:
    """An Actor whose clips play as the file keys them. Meshes that cannot be loaded give a warning.

    Every node is a joint under its own name, so a keyframed Empty can be a `JointTarget`.
    """
    actor = _prototype(read_model(path)).actor()
    ursina.keep_materials(actor)
    return actor


def _prototype(document: Document) -> "Prototype":
    if not document.names or not (
        document.json.get("skins")
        or any(clip.channels for clip in document.clips)
        or read_springs(document)
    ):
        count = len(document.json.get("meshes") or ())
        raise FollowRigError(
            f"{document.path.name} has no skeleton and no animation: it has {count} meshes"
            f" and {len(document.names)} nodes {list(document.names[:10])}"
        )
    kept = _kept(document.digest(images=True), game_axes(), software_renderer())
    if not kept:
        said, motion = len(document.remarks), Motion(document, game_axes())
        if motion.keys_visibility:
            document.warn(f"an Actor does not play keys of {VISIBILITY}: use load_rig")
        try:
            meshes = load_meshes(document)
        except FollowRigError as error:
            warnings.warn(f"{error}; the Actor has only its joints", FollowRigWarning, stacklevel=3)
            return Prototype(document, motion, Meshes())
        prototype = Prototype(document, motion, meshes)
        if len(document.remarks) > said:  # the next load must warn too
            return prototype
        kept.append(prototype)
    return kept[0]


@lru_cache(maxsize=4)
def _kept(*key: object) -> "list[Prototype]":
    """A place for the prototype of each of the last few files."""
    return []


class Prototype:
    """What all Actors of one file, or of some `nodes` of it and their ancestors, have in common."""

    def __init__(
        self, document: Document, motion: Motion, meshes: Meshes, nodes: Indices | None = None
    ) -> None:
        every = np.arange(len(document.names))
        chosen = every if nodes is None else motion.with_ancestors(nodes)
        self.names = _unique({i: document.names[i] or f"node{i}" for i in chosen.tolist()})
        """Of the joints, by glTF node."""
        order = sorted(self.names, key=document.depths.__getitem__)
        tables, builder = Tables(motion, self.names, order), _Builder(document, motion, meshes)
        self._character = builder.build(self.names, order)
        skins = JsonObject(document.json).children("skins")
        bones = sorted({j for skin in skins for j in skin.array("joints")} & self.names.keys())
        if bones:
            self._character.set_tag(BONES_TAG, json.dumps([self.names[node] for node in bones]))
        remember_springs(self._character, document, self.names)
        clips = _unique(dict(enumerate(clip.name for clip in document.clips)))
        self._clips = {name: tables.bake(i, name, builder.extras) for i, name in clips.items()}

    def actor(self) -> Actor:
        clips: dict[str, Any] = {
            name: NodePath(AnimBundleNode(name, bundle)) for name, bundle in self._clips.items()
        }
        character = self._character.copy_to(NodePath())
        # So that a game can paint one Actor and not the rest.
        for material in character.find_all_materials():
            character.replace_material(material, Material(material))
        for texture in character.find_all_textures():
            character.replace_texture(texture, texture.make_copy())
        return Actor(character, clips, copy=False)


def _unique(names: Mapping[int, str]) -> dict[int, str]:
    """A name that is taken already gets a dot and its glTF index."""
    result = dict(names)
    reserved, seen = set(names.values()), set()
    for index, name in names.items():
        while result[index] in seen or (result[index] != name and result[index] in reserved):
            result[index] += f".{index}"
        seen.add(result[index])
    return result


class _Builder:
    def __init__(self, document: Document, motion: Motion, meshes: Meshes) -> None:
        self._motion, self._meshes = motion, meshes
        self._character = Character(printable(document.path.stem))
        self._bundle = self._character.get_bundle(0)
        self._root_xform = np.eye(4)
        self._hidden = motion.hidden(motion.rest)
        self.extras: list[tuple[int, str]] = []
        """Joints that are not nodes: the node that each sits on, and its name."""
        rest = motion.rest_poses.copy()
        flat = np.abs(np.linalg.det(rest[:3].transpose(2, 0, 1))) < _SMALLEST**3
        rest[:3, :, flat] += _SMALLEST * np.eye(3)[..., None]
        self._locals = to_matrices(rest)
        self._rest = self._in_file(self._locals)

    def build(self, names: Mapping[int, str], order: list[int]) -> NodePath:
        meshes, root = self._meshes, NodePath(self._character)
        binds: dict[int, Array] = {}
        for skin in meshes.bindings.values():
            for node, inverse in zip(skin.nodes, skin.inverse_binds, strict=True):
                binds.setdefault(node, inverse)
        top, joints = PartGroup(self._bundle, "<skeleton>"), dict[int, CharacterJoint]()
        for node in order:
            parent = joints.get(int(self._motion.parents[node]), top)
            joints[node] = self._joint(
                parent, names[node], self._locals[node], node, binds.get(node)
            )

        transforms: dict[int, list[JointVertexTransform]] = {}
        for index, skin in meshes.bindings.items():
            own = transforms[index] = []
            for node, inverse in zip(skin.nodes, skin.inverse_binds, strict=True):
                joint = joints[node]
                if not np.allclose(inverse, binds[node]):  # a joint has room for one bind pose
                    self.extras.append((node, f"{names[node]}.skin{index}"))
                    joint = self._joint(joint, self.extras[-1][1], np.eye(4), node, inverse)
                own.append(JointVertexTransform(joint))
        self._bundle.set_root_xform(LMatrix4f.ident_mat())
        self._bundle.force_update()
        self._bundle.sort_descendants()
        self._bundle.set_frame_blend_flag(True)

        for node, mesh in meshes.skinned.items():
            bound = root.attach_new_node(mesh.bind(lambda skin, joint: transforms[skin][joint]))
            if node in self._hidden:
                bound.hide()
        for node, model in meshes.models.items():
            model.name = names[node]
            model.reparent_to(root)
            if node in self._hidden:
                model.hide()
            joints[node].add_net_transform(model.node())
            if np.linalg.det(self._rest[node]) < 0:
                model.set_attrib(CullFaceAttrib.make_reverse())
        if meshes.skinned or meshes.models:
            self._enclose_clips()
        return root

    def _joint(
        self, parent: PartGroup, name: str, local: Array, node: int, inverse_bind: Array | None
    ) -> CharacterJoint:
        """Panda3D binds the skin to where a joint is when it is made, and rests it at `local`.

        In glTF these two poses may differ, so the whole skeleton is moved for that moment.
        """
        if inverse_bind is None:  # any pose will do that Panda3D can invert
            size = abs(np.linalg.det(self._rest[node] @ self._root_xform))
            inverse_bind = None if 1e-9 < size < 1e9 else np.eye(4)
        try:
            if inverse_bind is not None:
                self._set_root_xform(np.linalg.inv(inverse_bind @ self._rest[node]))
            matrix = LMatrix4f(*local.ravel().tolist())
            return CharacterJoint(self._character, self._bundle, parent, name, matrix)
        except (AssertionError, np.linalg.LinAlgError):
            raise FollowRigError(
                f"nodes[{node}] ({name!r}) has a rest pose or an inverse bind matrix"
                " that cannot be inverted in single precision"
            ) from None

    def _set_root_xform(self, matrix: Array) -> None:
        if not np.allclose(matrix, self._root_xform, rtol=1e-6, atol=1e-6):
            self._root_xform = matrix
            self._bundle.set_root_xform(LMatrix4f(*matrix.ravel().tolist()))
            self._bundle.force_update()

    def _in_file(self, locals_: Array) -> Array:
        """(..., nodes, 4, 4) matrices in each parent, as matrices in the file's space."""
        matrices = locals_.copy()
        for level in levels(self._motion.depths)[1:]:
            matrices[..., level, :, :] @= matrices[..., self._motion.parents[level], :, :]
        return matrices

    def _enclose_clips(self) -> None:
        """An Actor out of view is not updated, so a mesh that its clip brings into view needs
        bounds that already hold it."""
        motion, (nodes, reach) = self._motion, self._meshes.skin_reach
        models = self._meshes.models
        spans = [
            np.abs(np.array(model.get_tight_bounds(model) or [(0, 0, 0)])).max(0)
            for model in models.values()
        ]
        nodes = np.concatenate([nodes, list(models)]).astype(np.intp)
        reach = np.concatenate([reach, np.linalg.norm(np.reshape(spans, (-1, 3)), axis=1)])
        box = enclose(self._rest, nodes, reach)
        for index, clip in enumerate(motion.clips):
            times = np.linspace(0, clip.duration, _BOUNDS_SAMPLES)
            locals_ = to_matrices(local_poses(sample_locals(motion, (index,), times)))
            box.extend_by(enclose(self._in_file(locals_), nodes, reach))
        self._character.set_bounds(box)
        self._character.set_final(True)
