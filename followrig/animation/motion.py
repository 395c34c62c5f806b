"""A file's nodes and keys, turned to the game's axes and laid out for sampling.

A keyed custom property gets a node of its own, whose X position is the value.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from followrig.animation.keys import ROTATION, SCALE, TRANSLATION, Keys
from followrig.base.axes import GLTF, Axes, Conversion
from followrig.base.errors import Names
from followrig.base.spatial import TINY, Array, Indices, compose, local_poses
from followrig.formats.document import VISIBLE, Channel, Clip, Document

Placed = tuple[Indices, Array]
"""Nodes, and their (4, 3, nodes) poses in the file's space."""

_FIRST_ROW = {"translation": 0, "extras": 0, "rotation": 3, "scale": 7}


class Motion:
    """The part of a glTF file that never changes while it plays."""

    def __init__(self, document: Document, axes: Axes) -> None:
        self.axes, convert = axes, GLTF.to(axes)
        owner = document.path.name
        self.node_names = Names(document.names, "node", owner)
        self.clip_names = Names([clip.name for clip in document.clips], "clip", owner)
        keyed = [(c.node, c.key) for clip in document.clips for c in clip.channels if c.key]
        count = len(document.names)
        self.dials = {key: node for node, key in enumerate(dict.fromkeys(keyed), count)}
        """The extra node of each keyed custom property, by (node, property name)."""

        spare = len(self.dials)
        self.parents: Indices = np.concatenate([document.parents, np.full(spare, -1)])
        self.depths: Indices = np.concatenate([document.depths, np.zeros(spare, np.intp)])
        self.rest: Array = np.zeros((10, count + spare))
        self.rest[3] = self.rest[SCALE] = 1
        self.rest[TRANSLATION, :count] = convert.vector(document.translations).T
        self.rest[ROTATION, :count] = convert.quaternion(np.roll(document.rotations, 1, 1)).T
        self.rest[SCALE, :count] = convert.size(document.scales).T
        for (node, key), dial in self.dials.items():
            value = (
                node not in document.invisible if key == VISIBLE else document.extras(node).get(key)
            )
            self.rest[0, dial] = (
                value if isinstance(value, int | float) and abs(value) < 1e30 else 0
            )

        self.invisible = document.invisible
        self.rest_poses = local_poses(self.rest)
        """(4, 3, nodes). Unlike `rest`, exact for a `matrix` node that has shear."""
        for node, matrix in document.matrices.items():
            self.rest_poses[:3, :, node] = convert.transform(matrix[:3, :3].T)
        self.clips = tuple(self._pack(clip, convert) for clip in document.clips)

    @cached_property
    def keyed_nodes(self) -> Indices:
        """The nodes that any clip sets."""
        return np.unique(np.concatenate([np.empty(0, np.intp), *(c.node for c in self.clips)]))

    @cached_property
    def keys_visibility(self) -> bool:
        return any(key == VISIBLE for _, key in self.dials)

    def hidden(self, locals_: Array) -> set[int]:
        """The nodes that KHR_node_visibility hides, given the (10, nodes) locals of a moment."""
        keyed = {node: dial for (node, key), dial in self.dials.items() if key == VISIBLE}
        off = [*(self.invisible - keyed.keys()), *(n for n in keyed if locals_[0, keyed[n]] < 0.5)]
        return set(self.with_descendants(np.array(off, np.intp)).tolist()) if off else set()

    def with_ancestors(self, nodes: Indices) -> Indices:
        """These nodes and all above them, in order of index."""
        found = np.zeros(len(self.parents) + 1, bool)
        found[-1] = True
        while nodes.size:
            found[nodes] = True
            nodes = np.unique(self.parents[nodes])
            nodes = nodes[~found[nodes]]
        return np.flatnonzero(found[:-1])

    def with_descendants(self, nodes: Indices) -> Indices:
        """These nodes and all below them, in order of index."""
        found = np.zeros(len(self.parents) + 1, bool)
        found[nodes] = True
        for level in levels(self.depths)[1:]:
            found[level] |= found[self.parents[level]]
        return np.flatnonzero(found[:-1])

    def exact_poses(self, locals_: Array) -> Array:
        """As `local_poses`, but keeping the shear of the nodes that no clip sets."""
        poses = self.rest_poses.copy()
        poses[..., self.keyed_nodes] = local_poses(locals_[:, self.keyed_nodes])
        return poses

    def in_file(self, poses: Array, placed: Placed | None = None) -> Array:
        """(4, 3, nodes) poses in each parent, as poses in the file's space. Nodes that are `placed`
        there already stay so, and take their children along."""
        nodes, given = placed or (np.empty(0, np.intp), np.empty((4, 3, 0)))
        poses, free = poses.copy(), self.parents >= 0
        poses[..., nodes], free[nodes] = given, False
        for level in levels(self.depths)[1:]:
            level = level[free[level]]
            poses[..., level] = compose(poses[..., level], poses[..., self.parents[level]])
        return poses

    def _pack(self, clip: Clip, convert: Conversion) -> Keys:
        channels = clip.channels
        tracks: dict[bytes, int] = {}
        by_identity: dict[int, int] = {}
        for channel in channels:
            if id(channel.times) not in by_identity:
                content = channel.times.astype(np.float32).tobytes()
                by_identity[id(channel.times)] = tracks.setdefault(content, len(tracks))
        values = [_converted(channel, convert) for channel in channels]
        return Keys(
            duration=max(clip.duration, 0.0),
            times=np.frombuffer(b"".join(tracks), np.float32),
            track_sizes=np.array([len(content) // 4 for content in tracks], np.intp),
            values=np.concatenate([np.empty((0, 4), np.float32), *values]),
            track=np.array([by_identity[id(c.times)] for c in channels], np.intp),
            start=np.cumsum([0, *map(len, values)], dtype=np.intp)[:-1],
            node=np.array(
                [self.dials[c.node, c.key] if c.key else c.node for c in channels], np.intp
            ),
            row=np.array([_FIRST_ROW[c.property] for c in channels], np.intp),
            stepped=np.array([c.interpolation == "STEP" for c in channels], bool),
            cubic=np.array([c.interpolation == "CUBICSPLINE" for c in channels], bool),
            moves=np.array([_moves(channel) for channel in channels], bool),
        )


def _converted(channel: Channel, convert: Conversion) -> NDArray[np.float32]:
    """Rows of four numbers, in the game's axes."""
    given = channel.values.reshape(-1, channel.values.shape[-1])
    values = np.zeros((len(given), 4))
    match channel.property:
        case "translation":
            values[:, :3] = convert.vector(given)
        case "rotation":
            values[:] = convert.quaternion(np.roll(given, 1, 1))
        case "scale":
            values[:, :3] = convert.size(given)
        case "extras":
            values[:, :1] = given
    if channel.property == "rotation" and channel.interpolation != "CUBICSPLINE":
        values /= np.linalg.norm(values, axis=1, keepdims=True) + TINY
        # q and -q are the same rotation. Giving each key the sign that is nearer to the key before
        # makes interpolation take the short arc.
        values[1:] *= np.cumprod(np.copysign(1, (values[1:] * values[:-1]).sum(1)))[:, None]
    result: NDArray[np.float32] = values.astype(np.float32)
    return result


def _moves(channel: Channel) -> bool:
    values = channel.values
    if channel.interpolation == "CUBICSPLINE":
        if np.abs(values[:, ::2]).max() > 1e-6:
            return True
        values = values[:, 1]
    return bool(np.abs(values - values[0]).max() > 1e-6)


def levels(depths: Indices) -> list[Indices]:
    """The indices of the nodes at each depth, roots first."""
    order = np.argsort(depths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)
