"""Puts what a KHR or OMI `motion` says of inertia and velocity into the game's axes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from followrig.base.axes import BLENDER, GLTF
from followrig.base.spatial import Array, quaternion_axes
from followrig.bullet.coordinates import game_axes
from followrig.formats.physics import BodyMotion
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rig.plan.pieces import MassSpread
from followrig.rig.plan.schema import AXES, START_SPIN, START_VELOCITY
from followrig.rig.plan.survey import FileSurvey

SHAPELESS_MOMENT = 0.4
"""Square metres: the inertia for each kilogram of a body with no collider, which the drafts leave
open. It is a ball's of radius 1 m. Such a body is mostly a crank, whose acceleration drive is only
as strong as its inertia is large."""


def first_velocities(
    motion: BodyMotion, matrix: Array, settings: Mapping[str, Any]
) -> Array | None:
    """For `BodyPlan.launch`, given the node's 4x4. Its properties win over its `motion`."""
    convert = GLTF.to(game_axes())
    velocities = np.array([convert.vector(motion.velocity), convert.spin(motion.spin)], float)
    if motion.local:
        axes = matrix[:3, :3] / (np.linalg.norm(matrix[:3, :3], axis=1, keepdims=True) + 1e-30)
        velocities = velocities @ axes
    # The settings' keys already name the game's axes, but their signs are Blender's.
    stored = BLENDER.to(game_axes())
    signs = {START_VELOCITY: stored.vector((1, 1, 1)), START_SPIN: stored.spin((1, 1, 1))}
    for row, (key, sign) in zip(velocities, signs.items(), strict=True):
        if any(key + axis in settings for axis in AXES):
            row[:] = sign * [settings.get(key + axis, 0.0) for axis in AXES]
    return velocities if velocities.any() else None


def mass_spread(survey: FileSurvey, plan: BodyPlan, motion: BodyMotion) -> MassSpread:
    convert, centre = GLTF.to(game_axes()), None
    if motion.centre is not None:
        centre = (np.append(convert.vector(motion.centre), 1) @ plan.matrix)[:3]
    if plan.kinematic:
        return MassSpread(centre, np.ones(3))  # Equal moments keep a spin from wobbling.
    if motion.moments is None:
        return MassSpread(centre, None if plan.colliders else np.full(3, SHAPELESS_MOMENT))
    mass = motion.mass if motion.mass and motion.mass < math.inf else None
    order = np.abs(convert.matrix).argmax(0)
    moments = np.array(motion.moments)[order] / (mass or plan.properties.settings["mass"] or 1)
    rotation = convert.quaternion(np.roll(motion.principal_axes, 1))
    axes = quaternion_axes(rotation[:, None])[..., 0]
    alignment = abs(axes).max(1).min()  # It is 1 if each principal axis is one of the node's.
    if plan.properties.target is None and alignment < 0.9999:
        return MassSpread(centre, moments, axes)
    # A follower's body must have the same axes as its node, which is what its target turns.
    if alignment < 0.99:
        survey.warn(plan.node, "is a follower, so its inertia lies along its own axes")
    shares = axes.round(6) ** 2
    # Infinite and unknown moments must not spread to the axes that have no share in them.
    return MassSpread(centre, (np.where(shares > 0, moments[:, None], 0) * shares).sum(0))
