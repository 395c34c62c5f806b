"""A file's nodes and keys, turned to Panda3D's axes and laid out for sampling.

A keyed custom property gets a node of its own, whose X position is the value.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from followrig.base.errors import Names
from followrig.base.spatial import TINY, Array, Indices, quaternion_axes
from followrig.formats.document import Channel, Clip, Document
from followrig.kernel.keys import ROTATION, SCALE, TRANSLATION, Keys

_FIRST_ROW = {"translation": 0, "extras": 0, "rotation": 3, "scale": 7}

# glTF's (x, y, z) is Panda3D's (x, -z, y). Each maps a row of glTF values to four of ours.
_AXES = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0]])
_CONVERSIONS = {
    "translation": _AXES,
    "scale": np.abs(_AXES),
    "rotation": np.vstack([np.roll(_AXES, 1, 1), [1, 0, 0, 0]]),
    "extras": _AXES[:1],
}


class Motion:
    """The part of a glTF file that never changes while it plays."""

    def __init__(self, document: Document) -> None:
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
        self.rest[TRANSLATION, :count] = (document.translations @ _AXES).T[:3]
        self.rest[ROTATION, :count] = (document.rotations @ _CONVERSIONS["rotation"]).T
        self.rest[SCALE, :count] = (document.scales @ _CONVERSIONS["scale"]).T[:3]
        for (node, key), dial in self.dials.items():
            value = document.extras(node).get(key)
            self.rest[0, dial] = (
                value if isinstance(value, int | float) and abs(value) < 1e30 else 0
            )

        self.rest_poses = local_poses(self.rest)
        """(4, 3, nodes). Unlike `rest`, exact for a `matrix` node that has shear."""
        turn = _AXES[:, :3]
        for node, matrix in document.matrices.items():
            self.rest_poses[:3, :, node] = turn.T @ matrix[:3, :3].T @ turn
        self.clips = tuple(self._pack(clip) for clip in document.clips)

    @cached_property
    def keyed_nodes(self) -> Indices:
        """The nodes that any clip sets."""
        return np.unique(np.concatenate([np.empty(0, np.intp), *(c.node for c in self.clips)]))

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

    def _pack(self, clip: Clip) -> Keys:
        channels = clip.channels
        tracks: dict[bytes, int] = {}
        by_identity: dict[int, int] = {}
        for channel in channels:
            if id(channel.times) not in by_identity:
                content = channel.times.astype(np.float32).tobytes()
                by_identity[id(channel.times)] = tracks.setdefault(content, len(tracks))
        values = [_converted(channel) for channel in channels]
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


def _converted(channel: Channel) -> NDArray[np.float32]:
    values = channel.values.reshape(-1, channel.values.shape[-1]) @ _CONVERSIONS[channel.property]
    if channel.property == "rotation" and channel.interpolation != "CUBICSPLINE":
        values /= np.linalg.norm(values, axis=1, keepdims=True) + TINY
        # q and -q are one rotation. With each key on its neighbour's side, arcs are the short ones.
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


def local_poses(locals_: Array) -> Array:
    """(..., 10, n) locals as (..., 4, 3, n) poses."""
    poses = np.empty((*locals_.shape[:-2], 4, 3, locals_.shape[-1]))
    axes = quaternion_axes(locals_[..., ROTATION, :])
    np.multiply(axes, locals_[..., SCALE, None, :], poses[..., :3, :, :])
    poses[..., 3, :, :] = locals_[..., TRANSLATION, :]
    return poses
