"""A ragdoll's numbers. All ragdolls of a world share one set of arrays, solved in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from followrig.base.spatial import Array, Indices

PIN, MUSCLE = 0, 1


@dataclass(slots=True)
class PartColumns:
    """The last axis counts parts. Vectors are in the frame of the part's joint, unless said."""

    mass: Array
    size: Array
    """Of the whole rig, in metres."""
    centre: Array
    """Of mass: the origin of the body, which has the joint's axes."""
    torque: Array
    """The most that the muscle to the parent gives."""
    friction: Array
    """The torque with which that joint resists when limp."""
    parent_z: Array
    """The Z axis of the limits, in the parent's frame."""
    own_x: Array
    """The X axis of the limits."""
    pivot: Array
    """Where the joint is in the parent's frame. Clips can move it."""
    pivot_set: Array
    """The same, as Bullet last heard it."""
    strength: Array
    """(2, n) pin and muscle, as the user set them."""
    level: Array
    """The same, but rising no faster than is smooth."""
    weakness: Array
    """From hits. At 1 or more the part has no strength."""
    shock: Array
    """From hits too, but deeper and brief: the share of its strength that a part cannot use yet."""
    healing: Array
    """Weakness lost in a second."""
    target: Array
    """(6, 3, n) the driver's joint at the end of the step, then its velocity."""
    before: Array
    """(4, 3, n) the body's pose before the last step."""
    down: Array
    """1 while the ragdoll is knocked down."""
    grip: Array
    """The friction coefficient that the body was last given."""
    lying: Array
    """Seconds that it has lain limp, with no new hit."""
    standing: Array
    """Seconds that it has been tipped, standing limp on its feet."""
    haste: Array
    """Seconds left of hurrying after a driver that jumped."""
    blend: Array

    @property
    def power(self) -> Array:
        """(2, n) pin and muscle as they act now."""
        return self.level * np.maximum(1 - self.weakness, 0)


@dataclass(slots=True)
class JointColumns:
    """The last axis counts all joints of the skeleton, with a body or without."""

    held: Array
    """(4, 3, n) the joint's pose in the frame of the part that carries it."""


Columns = TypeVar("Columns", PartColumns, JointColumns)


def share(members: Sequence[Columns]) -> Columns:
    """All the members side by side. Each member's arrays become views of the result's."""
    joined: dict[str, Any] = {}
    for field in fields(members[0]):
        own = [getattr(member, field.name) for member in members]
        whole = joined[field.name] = np.concatenate(own, -1)
        ends = np.cumsum([array.shape[-1] for array in own])
        for member, view in zip(members, np.split(whole, ends[:-1], -1), strict=True):
            setattr(member, field.name, view)
    return type(members[0])(**joined)


def renumber(indices: Sequence[Sequence[int]], counts: Sequence[int]) -> Indices:
    """Each ragdoll's indices into its own `count` things, as indices into all. -1 stays -1."""
    starts = np.cumsum([0, *counts[:-1]])
    own = np.concatenate(indices).astype(np.intp)
    return np.where(own < 0, -1, own + np.repeat(starts, [len(group) for group in indices]))
