"""How the rows of some joints make up linear systems.

Arrays of rows have all the locks first, and then the rows that are aimed. Each row has two ends.
Arrays of ends have all the first ones, and then all the second ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.transfer import read_rigid_poses
from followrig.joints.coupling import Coupling
from followrig.joints.islands import closing_loops, find_islands
from followrig.joints.settings import ANGULAR

MAX_ROWS = 99
"""In one system. A larger island is solved in parts. From 100 rows numpy's OpenBLAS uses threads,
and on a busy machine one solve then takes 20 ms instead of 0.1."""

SLACK, LOOP_SLACK = 1e-10, 1e-3
"""The compliance of a rigid row, as a share of its inverse mass. The rows that close a loop have
more, or a linkage whose hinges are not quite parallel would jam."""

CHAIN_SLACK = 1e-4
"""The same for a chain's limp joints. If they were rigid, they would pump energy into a flailing
load."""


class RowLayout:
    """Valid until the joints' frames or rows change, or a body becomes or ceases to be dynamic."""

    def __init__(self, joints: Sequence[Coupling]) -> None:
        self.joints = joints
        self.bodies = list(dict.fromkeys(body for one in joints for body in one.anchors if body))
        """The world has the place after these."""
        places = {body: place for place, body in enumerate([*self.bodies, None])}

        # As in Bullet, a lock measures from the world even where that is the joint's second end.
        swapped = np.array([joint.anchors[1] is None for joint in joints])
        sides = [(joint, end ^ (joint.anchors[1] is None)) for end in (0, 1) for joint in joints]
        self.frames = read_rigid_poses([one.anchor_frames[side].transform() for one, side in sides])
        self.frame_bodies = np.array([places[one.anchors[side]] for one, side in sides], np.intp)
        """Each joint's first frame and then each one's second, and the places of their bodies."""

        locks = [(n, axis) for n, joint in enumerate(joints) for axis in joint.locks]
        aimed = [(n, 3 * row.angular) for n, joint in enumerate(joints) for row in joint.rows]
        self.owners, self.axes = np.array(locks + aimed, np.intp).reshape(-1, 2).T
        """The place of each row's joint, and its axis. Of an aimed row, that tells only whether it
        is angular."""
        self.is_lock = np.arange(len(self.axes)) < len(locks)
        ends = self.frame_bodies.reshape(2, -1)[:, self.owners]
        self.ends = np.where(swapped[self.owners] & ~self.is_lock, ends[::-1], ends).ravel()
        """The place of each end's body."""
        terms = [_error_term(axis, joints[n].hinge) for n, axis in locks]
        self.error_terms = np.array(terms, np.intp).reshape(-1, 3).T
        self.erps = np.array([joints[n].erp for n, _ in locks], np.float64)
        """Those two are for each lock."""
        hinges = [(n, *_twist_term(joint)) for n, joint in enumerate(joints) if joint.hinge]
        self.hinges = np.array(hinges, np.intp).reshape(-1, 3).T

    def systems(self, restrained: Iterable[int]) -> tuple[Array, list[tuple[list[int], bool]]]:
        """Each row's slack. Then each system's rows, and whether they have loops.

        `restrained` are the places of the dynamic bodies that have a locked axis of their own.
        """
        joints = self.joints
        closing = closing_loops(joints, {self.bodies[place] for place in restrained})
        slack = [CHAIN_SLACK if joint.tie and joint.limp else SLACK for joint in joints]
        slack = [LOOP_SLACK if j in closing else s for j, s in zip(joints, slack, strict=True)]
        rows_of: dict[Coupling, list[int]] = defaultdict(list)
        for row, owner in enumerate(self.owners.tolist()):
            rows_of[joints[owner]].append(row)
        systems = [
            (rows, not closing.isdisjoint(island.joints))
            for island in find_islands(joints, MAX_ROWS)
            if (rows := [row for joint in island.joints for row in rows_of[joint]])
        ]
        return np.array(slack)[self.owners], systems


def _error_term(axis: int, hinge: int | None) -> tuple[int, int, int]:
    """A lock's error is one entry of the second frame as seen from the first. This gives its
    vector, component and sign. A hinge must be judged by its own axis, as the other two turn."""
    if axis not in ANGULAR:
        return 3, axis, 1
    following, last = (axis + 1) % 3, (axis + 2) % 3
    return (last, following, -1) if hinge == 3 + last else (following, last, 1)


def _twist_term(joint: Coupling) -> tuple[int, int]:
    """The two axes of a hinge's frames that turn. A positive angle takes the first to the other."""
    assert joint.hinge
    following, last = (joint.hinge + 1) % 3, (joint.hinge + 2) % 3
    return (last, following) if joint.anchors[1] is None else (following, last)
