"""Our clips as Panda3D's animation tables: position, angles and scale at evenly spaced frames."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    AnimBundle,
    AnimChannelMatrixXfmTable,
    AnimGroup,
    CPTA_float,
    PTA_float,
    TransformState,
)

from followrig.animation.keys import ROTATION, SCALE, TRANSLATION
from followrig.animation.motion import Motion
from followrig.animation.pose import sample_locals
from followrig.base.axes import BLENDER, Axes
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, quaternion_axes
from followrig.bullet.transfer import to_matrix

FRAME_RATE = 240
"""Keys at 24, 30 and 60 a second all land on frames. A loop rests one frame on its last key."""
LOWEST_RATE = 24
LEAST_FRAMES = 120
"""A short clip gets a multiple of the rate, to have about this many frames."""
MAX_SAMPLES = 40_000_000
"""Frames times nodes, over all clips. Longer files get a lower rate."""
MAX_TABLES = 500_000
"""Clips times nodes: Panda3D needs a table for every joint in every clip."""

_COMPONENTS = "xyzhprijkabc"
_DEFAULTS = (0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0)
_AT_ONCE = 200_000


class Tables:
    """Bakes a file's clips, for joints of these `names` that are made in this `order`."""

    def __init__(self, motion: Motion, names: Mapping[int, str], order: Sequence[int]) -> None:
        self._motion, self._names, self._order = motion, names, order
        seconds, nodes = sum(clip.duration for clip in motion.clips), len(motion.parents)
        self._rate = min(FRAME_RATE, MAX_SAMPLES / max(seconds * nodes, 1))
        if self._rate < LOWEST_RATE or len(motion.clips) * nodes > MAX_TABLES:
            raise FollowRigError(
                f"{len(motion.clips):,} clips, {seconds:g} s in all, on {nodes:,} nodes are too"
                " much for an Actor: use load_rig, which needs no tables"
            )
        self._rest = np.vstack([_components(motion.rest, motion.axes), np.zeros((3, nodes))])
        unit = motion.rest_poses[:3] / (
            np.linalg.norm(motion.rest_poses[:3], axis=1)[:, None] + 1e-30
        )
        for node in np.flatnonzero(np.abs((unit * np.roll(unit, 1, 0)).sum(1)).max(0) > 1e-5):
            state = TransformState.make_mat(to_matrix(motion.rest_poses[..., node]))
            sheared = (state.get_hpr(), state.get_scale(), state.get_shear())
            self._rest[3:, node] = [value for part in sheared for value in part]

    def bake(self, clip: int, name: str, extras: Sequence[tuple[int, str]]) -> AnimBundle:
        """`extras` are further joints that never move from their node: (node, name)."""
        motion, keys = self._motion, self._motion.clips[clip]
        times = self._frame_times(clip)
        keyed = np.intersect1d(keys.node, self._order)
        pieces = np.array_split(times, 1 + len(times) * len(motion.parents) // _AT_ONCE)
        frames = np.concatenate(
            [
                _components(sample_locals(motion, (clip,), t)[..., keyed], motion.axes)
                for t in pieces
                if len(t)
            ]
        )
        columns = dict(zip(keyed.tolist(), frames.transpose(2, 1, 0), strict=True))
        rate = (len(times) - 1) / keys.duration if len(times) > 1 else self._rate
        bundle = AnimBundle(name, rate, len(times))
        groups = {-1: AnimGroup(bundle, "<skeleton>")}
        for node in self._order:
            table = groups[node] = AnimChannelMatrixXfmTable(
                groups[int(motion.parents[node])], self._names[node]
            )
            rows = columns[node] if node in columns else self._rest[:, node, None]
            for letter, default, row in zip(_COMPONENTS, _DEFAULTS, rows, strict=False):
                values = row if len(row) > 1 and (row != row[0]).any() else row[:1]
                if len(values) > 1 or values[0] != default:
                    store = PTA_float(values.astype(np.float32))
                    table.set_table(letter, CPTA_float(store))
        for node, extra in extras:  # Panda3D gives a joint with no table a scale of 0
            AnimChannelMatrixXfmTable(groups[node], extra)
        bundle.sort_descendants()
        return bundle

    def _frame_times(self, clip: int) -> Array:
        """From 0 to the last key, both included."""
        keys = self._motion.clips[clip]
        if keys.duration < 1e-6:
            return np.array([keys.duration])
        spans = keys.duration * self._rate
        if self._rate == FRAME_RATE:
            spans *= math.ceil(LEAST_FRAMES / spans)
        count = max(math.ceil(spans - 0.01), 1)
        times = np.linspace(0, keys.duration, count + 1)
        # Key times are float32. A frame a hair before its STEP key would show the key before.
        places = keys.times.astype(float) * (count / keys.duration)
        on_frame = (np.abs(places - places.round()) < 0.01) & (places >= 0)
        np.maximum.at(times, places[on_frame].round().astype(np.intp), keys.times[on_frame])
        return times


def _components(locals_: Array, axes: Axes) -> NDArray[np.float32]:
    """(..., 10, n) locals as (..., 9, n): position; heading, pitch and roll in degrees; scale."""
    # These angles are the same in every coordinate system, so one system's formulas serve.
    turns = axes.to(BLENDER).quaternion(locals_[..., ROTATION, :].swapaxes(-1, -2))
    right, forward, _ = np.moveaxis(quaternion_axes(turns.swapaxes(-1, -2)), -3, 0)
    (rx, ry, rz), (fx, fy, fz) = np.moveaxis(right, -2, 0), np.moveaxis(forward, -2, 0)
    heading, pitch = np.arctan2(-fx, fy), np.arctan2(fz, np.hypot(fx, fy))
    # Roll is what is left after these two, so it also mends a heading that means nothing at a
    # pitch of 90 degrees, where upright bones are.
    level = rx * np.cos(heading) + ry * np.sin(heading)
    raised = (rx * np.sin(heading) - ry * np.cos(heading)) * np.sin(pitch) + rz * np.cos(pitch)
    angles = np.degrees(np.stack([heading, pitch, np.arctan2(-raised, level)], -2))
    parts = [locals_[..., TRANSLATION, :], angles, locals_[..., SCALE, :]]
    return np.asarray(np.clip(np.concatenate(parts, -2), -1e30, 1e30), np.float32)
