"""The hidden Empties that hold a bake's keys, and the take of a whole object."""

from typing import Any

import numpy as np

from followrig.app.addon.bake import curves, showing
from followrig.app.addon.bake.result import Outcome
from followrig.app.addon.shot.matrices import (
    inverse,
    is_sheared,
    parts,
    same_axes,
    unsheared_pair,
)
from followrig.app.addon.shot.sampling import Numbers
from followrig.base.thinning import Lever, thin
from followrig.base.transforms import Track, compose

LEAST_REACH = 1.0
"""Metres. Something small may still carry a camera, or aim one."""


def stand_in(
    scene: Any, name: str, frames: Numbers, track: Track, interpolation: int = curves.LINEAR
) -> Any:
    obj = showing.add(scene, f"{name} baked")
    obj.hide_viewport, obj.rotation_mode = True, "QUATERNION"
    channels = track[0], np.roll(track[1], 1, axis=1), track[2]
    for path, values in zip(("location", "rotation_quaternion", "scale"), channels, strict=True):
        setattr(obj, path, values[0])
        for index, column in enumerate(values.T):
            if np.ptp(column) > 1e-6 * abs(column).max():
                curves.add_curve(obj, path, index, frames, column, interpolation)
    curves.seal(obj)
    return obj


def object_override(scene: Any, obj: Any, outcome: Outcome, tolerance: float) -> showing.Override:
    """It puts the object at its simulated matrix in the world, whatever its parent does."""
    matrices = outcome.world((obj.name_full, ""), eased=True)
    lever = Lever(outcome.unit, max(_reach(obj, outcome) * outcome.unit, LEAST_REACH))
    holder = world_stand_in(scene, obj.name, outcome.frames, matrices, lever, tolerance)
    return showing.Override("", holder, outcome.when)


def world_stand_in(
    scene: Any, name: str, frames: Numbers, matrices: Numbers, lever: Lever, tolerance: float
) -> Any:
    track, sheared = parts(matrices), is_sheared(matrices)
    if sheared:
        track = track[0], track[1], np.ones_like(track[2])
    kept = thin(frames, {0: track}, {0: None}, {0: lever}, tolerance, slerp=False)[0]
    last = stand_in(scene, name, frames[kept], keys_of(track, kept))
    if sheared:  # One Empty cannot be sheared, but a turned child of a stretched one is.
        stretch = inverse(compose(*track)) @ matrices
        rows = slice(1) if same_axes(stretch, stretch[:1]) else slice(None)
        for factor in unsheared_pair(stretch[rows]):
            child = stand_in(scene, f"{name} shear", frames, parts(factor), curves.CONSTANT)
            child.parent, last = last, child
    return last


def keys_of(track: Track, kept: Any) -> Track:
    return track[0][kept], track[1][kept], track[2][kept]


def corners(obj: Any) -> Numbers:
    """(4, 9): its origin and the corners of its bounding box, in its own space."""
    return np.array([(0, 0, 0, 1), *((*corner, 1) for corner in obj.bound_box)], float).T


def _reach(obj: Any, outcome: Outcome) -> float:
    """From its origin to the farthest corner of it or of its children, in Blender's units."""
    worlds, reach = outcome.keyed.worlds, 0.0
    for one in (obj, *obj.children_recursive):
        if one.name_full in worlds:
            points = worlds[one.name_full] @ corners(one) - worlds[obj.name_full][..., 3:]
            reach = max(reach, float(np.linalg.norm(points, axis=1).max()))
    return reach
