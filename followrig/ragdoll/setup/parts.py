"""What a ragdoll's set-up holds, and the checks on its values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from followrig.base.axes import Axes
from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.ragdoll.setup.limits import MAX_ANGLES

MAX_POINTS = 1000
FARTHEST = 1e6
"""Metres. Nothing in a set-up is this long, nor this many kilograms."""


@dataclass(frozen=True, eq=False)
class PartSetup:
    """Points and axes are in the frame of the part's joint, without its scale, in metres."""

    joint: str
    parent: str | None
    mass: float
    points: Array
    radius: float
    parent_axes: Array
    """The limits' frame where all angles are 0, as rows, in the frame of the parent's joint."""
    axes: Array
    """The limits' frame on this part."""
    limits: Array
    """(3, 2) degrees about the X, Y and Z of that frame."""
    passes_through: tuple[str, ...]
    """Earlier parts that it does not collide with, besides its parent."""


@dataclass(frozen=True, eq=False)
class Blueprint:
    parts: tuple[PartSetup, ...]
    size: float
    scale: float
    """Of the Actor that it was fitted to. Lengths grow with an Actor that is scaled otherwise."""
    axes: Axes
    front: Array | None
    """The way that the belly faces, in the root part's frame. Version 1 files do not say."""

    @property
    def mass(self) -> float:
        return sum(part.mass for part in self.parts)

    def resized(self, scale: float, mass: float | None) -> "Blueprint":
        longer, heavier = scale / self.scale, 1.0 if mass is None else mass / self.mass
        parts = tuple(
            replace(p, mass=p.mass * heavier, points=p.points * longer, radius=p.radius * longer)
            for p in self.parts
        )
        return replace(self, parts=parts, size=self.size * longer, scale=scale)

    def converted(self, axes: Axes) -> "Blueprint":
        """For the same model in another coordinate system. The limits' axes are those of turns,
        so the angles about them stay as they are."""
        to = self.axes.to(axes)
        parts = tuple(
            replace(
                p,
                points=to.vector(p.points),
                axes=to.spin(p.axes),
                parent_axes=to.spin(p.parent_axes),
            )
            for p in self.parts
        )
        front = None if self.front is None else to.vector(self.front)
        return replace(self, parts=parts, axes=axes, front=front)


def checked_amount(name: str, value: object) -> float:
    return number(name, value, 1 / FARTHEST, FARTHEST)


def checked_rows(name: str, value: Any, width: int, counts: range) -> Array:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) not in counts:
        wanted = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        raise FollowRigError(f"{name} must be {wanted} rows of {width} numbers, not {value!r:.200}")
    return np.array([vector(f"{name}[{i}]", row, width) for i, row in enumerate(value)])


def checked_points(name: str, value: object) -> Array:
    points = checked_rows(name, value, 3, range(1, MAX_POINTS + 1))
    if np.abs(points).max() > FARTHEST:
        raise FollowRigError(f"{name} must lie within {FARTHEST:g} m, not {value!r:.200}")
    return points


def checked_axes(name: str, value: object) -> Array:
    axes = checked_rows(name, value, 3, range(3, 4))
    square = np.abs(axes).max() < 2 and np.allclose(axes @ axes.T, np.eye(3), atol=1e-3)
    if not square or np.linalg.det(axes) < 0:
        raise FollowRigError(f"{name} must be the rows of a rotation, not {value!r}")
    return axes


def checked_limits(name: str, value: object) -> Array:
    """Three (low, high) pairs, or one number for so much either way about every axis."""
    if isinstance(value, int | float):
        angles = np.minimum(number(name, value, 0, 180), MAX_ANGLES)
        return np.column_stack([-angles, angles])
    limits = checked_rows(name, value, 2, range(3, 4))
    if (limits[:, 0] > limits[:, 1]).any() or (np.abs(limits) > MAX_ANGLES[:, None]).any():
        raise FollowRigError(
            f"{name} must be (low, high) pairs within {MAX_ANGLES[0]:g} degrees about X and Z,"
            f" and {MAX_ANGLES[1]:g} about Y, not {value!r}"
        )
    return limits
