"""What planning needs to know of a file's hierarchy and keys."""

from collections import Counter
from collections.abc import Container
from functools import cached_property

import numpy as np

from followrig.animation.keys import ROTATION, SCALE
from followrig.animation.motion import Motion
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, local_poses, to_matrices
from followrig.formats.document import Document
from followrig.rig.plan.properties import label, warn

SMALLEST = 1e-4
"""Panda3D cannot draw what is scaled to nothing, so no axis is shown shorter than this."""

_MAX_REPEATS = 10
"""The most warnings of one wording. A file may have the same fault on thousands of nodes."""


class FileSurvey:
    def __init__(self, document: Document, motion: Motion) -> None:
        self.document, self._motion = document, motion
        self.parents: list[int] = document.parents.tolist()
        order = np.argsort(document.depths, kind="stable")
        self.top_down: list[int] = order[document.in_scene[order]].tolist()
        self._warned = Counter[str]()

    @cached_property
    def matrices(self) -> Array:
        """Each node's 4x4 at rest, in the rig's space. What is keyed to grow from nothing is given
        a little size, so that its shape is not lost."""
        motion, poses = self._motion, self._motion.rest_poses.copy()
        flat = [node for node in self._scaled if abs(motion.rest[SCALE, node]).min() < SMALLEST]
        rest = motion.rest[:, flat]
        rest[SCALE] = np.where(abs(rest[SCALE]) < SMALLEST, SMALLEST, rest[SCALE])
        poses[..., flat] = local_poses(rest)
        with np.errstate(all="ignore"):
            return to_matrices(motion.in_file(poses))

    @cached_property
    def keyed(self) -> set[int]:
        """The nodes whose own keys take them from their place or rotation at rest."""
        return self._leaving_rest(range(SCALE.start))

    @cached_property
    def keyed_above(self) -> dict[int, int]:
        """For each node, the nearest of `keyed` at or above it."""
        return self.owners(self.keyed)

    @cached_property
    def moved(self) -> set[int]:
        """The `keyed` nodes, and all under them."""
        return self._with_descendants(self.keyed)

    @cached_property
    def resized(self) -> set[int]:
        """The nodes whose scale is keyed, and all under them."""
        return self._with_descendants(self._scaled)

    @cached_property
    def animated(self) -> set[int]:
        return self.moved | self.resized

    @cached_property
    def changing(self) -> set[int]:
        """The nodes that move during a clip, as against being held off their rest pose."""
        return {node for keys in self._motion.clips for node in keys.node[keys.moves].tolist()}

    def owners(self, tops: Container[int], stops: Container[int] = ()) -> dict[int, int]:
        """For each node, the nearest of `tops` at or above it, with none of `stops` between."""
        owners: dict[int, int] = {}
        for node in self.top_down:
            if node in tops:
                owners[node] = node
            elif self.parents[node] in owners and node not in stops:
                owners[node] = owners[self.parents[node]]
        return owners

    def warn(self, node: int, message: str) -> None:
        self._warned[message] += 1
        if self._warned[message] <= _MAX_REPEATS:
            warn(self.document, node, message)

    def error(self, node: int, message: str) -> FollowRigError:
        return FollowRigError(f"{label(self.document, node)} {message}")

    @cached_property
    def _scaled(self) -> set[int]:
        return self._leaving_rest(range(SCALE.start, SCALE.stop))

    def _with_descendants(self, nodes: set[int]) -> set[int]:
        return set(self._motion.with_descendants(np.array([*nodes], np.intp)).tolist())

    def _leaving_rest(self, first_rows: range) -> set[int]:
        """The nodes with a channel, starting in one of these rows, that leaves its rest value."""
        found, at_rest = set(), self._motion.rest
        for keys in self._motion.clips:
            first, turns = keys.values[keys.start + keys.cubic], keys.row == ROTATION.start
            rows = np.minimum(keys.row[:, None] + np.arange(4), len(at_rest) - 1)
            rest = at_rest[rows, keys.node[:, None]] * (np.arange(4) < 3 + turns[:, None])
            off = np.abs(first - rest).max(1, initial=0)
            off = np.where(turns, np.minimum(off, np.abs(first + rest).max(1, initial=0)), off)
            leaves = (keys.moves | (off > 1e-5)) & np.isin(keys.row, first_rows)
            found.update(keys.node[leaves].tolist())
        return found
