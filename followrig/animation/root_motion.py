"""Root motion: each pass of a clip, or the next clip, goes on from where the last one ended."""

from dataclasses import dataclass

import numpy as np

from followrig.animation.keys import ROTATION, SCALE, TRANSLATION
from followrig.animation.motion import Motion
from followrig.animation.pose import sample_locals
from followrig.base.saved import saved
from followrig.base.spatial import (
    TINY,
    Array,
    Indices,
    cross,
    dot,
    length,
    quaternion_product,
    turn_quaternion,
    turned,
)


@saved("timeline.root_motion")
@dataclass(frozen=True, eq=False)
class RootMotion:
    """Each vector is (3, roots), in the frame of that root's parent."""

    nodes: Indices
    """The roots: the topmost nodes that move."""
    up: Array
    start: Array
    """Where the keys begin."""
    origin: Array
    """Where that beginning is put."""
    heading: Array
    """Radians about `up` by which it is turned."""
    travel: Array
    """What one pass adds to the position."""
    turn: Array
    """What one pass adds to the rotation, as a rotation vector."""
    veer: Array
    """The part of that about `up`, in radians. Only this bends the path; rolling does not."""

    def apply(self, locals_: Array, passes: Array) -> Array:
        """Move the roots' (moments, 10, roots) locals on by (moments,) whole passes."""
        n, veer = passes[:, None, None], self.veer + 1e-12
        rise = self.up * dot(self.travel, self.up)
        # n chords, each turned by `veer` from the last, sum to one turned by the mean of them.
        chords = (self.travel - rise) * (np.sin(n * veer / 2) / np.sin(veer / 2))
        gone = self._swung(chords, (n - 1) * veer / 2) + rise * n
        place = gone + self._swung(locals_[:, TRANSLATION] - self.start, n * veer)
        locals_[:, TRANSLATION] = self.origin + self._swung(place, self.heading)
        extra = quaternion_product(
            turn_quaternion(self.up * self.heading), turn_quaternion(self.turn * n)
        )
        locals_[:, ROTATION] = quaternion_product(extra, locals_[:, ROTATION])
        return locals_

    def _swung(self, vectors: Array, angle: Array) -> Array:
        return turned(vectors[:, None], self.up * angle)[:, 0]


def moving_nodes(motion: Motion, clips: tuple[int, ...]) -> Indices:
    """The nodes that these clips move or turn."""
    keyed = [motion.clips[clip] for clip in clips]
    found = [keys.node[keys.moves & (keys.row < SCALE.start)] for keys in keyed]
    nodes = np.unique(np.concatenate([np.empty(0, np.intp), *found]))
    return nodes[nodes < len(motion.parents) - len(motion.dials)]


def root_motion(
    motion: Motion,
    clips: tuple[int, ...],
    duration: float,
    start: float,
    carried: Indices,
    present: Array,
) -> RootMotion:
    """For clips that begin to play at the clip time `start`.

    The nodes `carried` go on from their `present` locals, which are given for all nodes.
    """
    moving = np.union1d(carried, moving_nodes(motion, clips))
    nodes = moving[~np.isin(motion.parents[moving], motion.with_descendants(moving))]
    first, last, entry = sample_locals(motion, clips, (0, duration, start))[..., nodes]
    up = np.array([_up_in_parent(motion, node) for node in nodes]).reshape(-1, 3).T

    change = _difference(first, last)
    sine = length(change[1:]) + TINY
    goes_on = np.isin(nodes, carried)
    heading = _twist(_difference(entry, present[:, nodes]), up) * goes_on
    lead = turned((entry - first)[None, TRANSLATION], up * heading)[0]
    return RootMotion(
        nodes=nodes,
        up=up,
        start=first[TRANSLATION],
        origin=np.where(goes_on, present[TRANSLATION, nodes] - lead, first[TRANSLATION]),
        heading=heading,
        travel=last[TRANSLATION] - first[TRANSLATION],
        turn=change[1:] * (2 * np.arctan2(sine, change[:1]) / sine),
        veer=_twist(change, up),
    )


def _difference(start: Array, end: Array) -> Array:
    """The short-arc quaternion from one local's rotation to another's."""
    change = quaternion_product(end[ROTATION], start[ROTATION] * [[1], [-1], [-1], [-1]])
    return change * (np.where(change[:1] < 0, -1.0, 1.0) / (length(change) + TINY))


def _twist(rotation: Array, up: Array) -> Array:
    """The rotation's twist about `up`, in radians. A half turn about a level axis has none,
    whatever rounding says."""
    along = dot(rotation[1:], up)
    return 2 * np.arctan2(along * (np.abs(along) > 1e-6), rotation[:1] + TINY)


def _up_in_parent(motion: Motion, node: int) -> Array:
    axes = np.eye(3)
    while (node := motion.parents[node]) >= 0:
        axes = axes @ motion.rest_poses[:3, :, node]
    right, forward, upward = motion.axes.basis[..., None]
    # The direction that moves it neither right nor forward.
    up = cross(axes @ right, axes @ forward)[:, 0] * motion.axes.handedness
    size = np.linalg.norm(up)
    return up / size if size > TINY else upward[:, 0]
