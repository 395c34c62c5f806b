"""The four coordinate systems that Panda3D can be set to, and the conversions between them.

Data is converted once, where it enters or leaves. All code in between works in the game's axes,
by the plain formulas of vector algebra, which hold in a left-handed system too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from followrig.base.spatial import Array


@dataclass(frozen=True, eq=False)
class Conversion:
    """From one system's numbers to another's, for the same thing. Each method takes one value,
    or any stack of them with the components last."""

    matrix: Array
    """(3, 3), for row vectors."""
    handedness: float
    """-1 between a right-handed system and a left-handed one, and otherwise 1."""

    def vector(self, values: ArrayLike) -> Array:
        """A point, direction, velocity or force."""
        return np.asarray(np.asarray(values) @ self.matrix)

    def size(self, values: ArrayLike) -> Array:
        """One number for each axis, with no direction: a scale, extents or moments of inertia."""
        return np.asarray(np.asarray(values) @ np.abs(self.matrix))

    def spin(self, values: ArrayLike) -> Array:
        """A rotation vector, angular velocity or torque."""
        return self.vector(values) * self.handedness

    def quaternion(self, values: ArrayLike) -> Array:
        """With w first."""
        given = np.asarray(values, float)
        return np.concatenate([given[..., :1], self.spin(given[..., 1:])], -1)

    def transform(self, matrices: ArrayLike) -> Array:
        """A 3x3 or 4x4 matrix, for row vectors or for column vectors."""
        given = np.asarray(matrices, float)
        change = np.eye(given.shape[-1])
        change[:3, :3] = self.matrix
        return np.asarray(change.T @ given @ change)


@dataclass(frozen=True)
class Axes:
    name: str
    """As Panda3D's `coordinate-system` spells it."""
    forward: tuple[float, float, float]
    up: tuple[float, float, float]
    right: tuple[float, float, float] = (1.0, 0.0, 0.0)

    @property
    def basis(self) -> Array:
        """The rows right, forward and up."""
        return np.array([self.right, self.forward, self.up])

    @property
    def handedness(self) -> float:
        """1 where cross(right, forward) is up, and -1 where it is down."""
        return 1.0 if self.name.endswith("right") else -1.0

    def to(self, other: "Axes") -> Conversion:
        return Conversion(self.basis.T @ other.basis, self.handedness * other.handedness)


BLENDER = Axes("z-up-right", forward=(0.0, 1.0, 0.0), up=(0.0, 0.0, 1.0))
"""Also Panda3D's default."""
GLTF = Axes("y-up-right", forward=(0.0, 0.0, -1.0), up=(0.0, 1.0, 0.0))
ALL_AXES = (
    BLENDER,
    GLTF,
    Axes("z-up-left", forward=(0.0, -1.0, 0.0), up=(0.0, 0.0, 1.0)),
    Axes("y-up-left", forward=(0.0, 0.0, 1.0), up=(0.0, 1.0, 0.0)),
)
