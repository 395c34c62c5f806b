"""How the mass of a solid of even density is spread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.geometry import Geometry


@dataclass(frozen=True)
class Bulk:
    volume: float
    centre: Array
    spread: Array
    """3x3: the mean of r r^T over the solid, with r from its centre."""

    @property
    def moments(self) -> Array:
        """Of inertia about the three axes, for each kilogram."""
        moments: Array = np.trace(self.spread) - np.diag(self.spread)
        return moments

    def moved(self, frame: Array) -> "Bulk":
        """By a rigid 4x4, in Panda3D's layout."""
        axes = frame[:3, :3]
        return Bulk(self.volume, self.centre @ axes + frame[3, :3], axes.T @ self.spread @ axes)


def of_moments(volume: float, centre: Array, moments: Array) -> Bulk:
    return Bulk(volume, centre, np.diag(moments.sum() / 2 - moments))


def of_mesh(mesh: Geometry) -> Bulk:
    """Of the solid that it encloses. An open one is a thin shell. Bare points fill their box."""
    (volume, centre), half = mesh.solid(), mesh.bounds()[1]
    corners = (mesh.points - centre)[mesh.triangles]
    # Each triangle makes a signed tetrahedron with the centre. Over one, the mean of r r^T is
    # the sum of those of its corners and of their total, over 20. Over a triangle it is over 12.
    points = np.concatenate([corners, corners.sum(1, keepdims=True)], 1)
    if volume:
        shares, parts = np.linalg.det(corners), 20
    else:
        sides = corners[:, 1:] - corners[:, :1]
        shares, parts = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1), 12
    spread = np.diag(half**2 / 3)
    if shares.any():
        summed = np.einsum("t,tki,tkj->ij", shares / shares.sum(), points, points) / parts
        # Faces that are wound both ways can make it negative, and Bullet takes 0 for endless.
        sizes, axes = np.linalg.eigh(summed)
        spread = axes * np.maximum(np.abs(sizes), (half.max() / 1000) ** 2) @ axes.T
    return Bulk(volume or shell_volume(mesh), centre, spread)


def shell_volume(mesh: Geometry) -> float:
    """What an open surface counts as: its bounding box, at least a centimetre thick."""
    return float(np.maximum(np.ptp(mesh.points, axis=0), 0.01).prod())


def combined(parts: Sequence[Bulk]) -> Bulk:
    """By the parallel axis theorem. Where parts overlap, each counts."""
    volumes = np.array([part.volume for part in parts])
    shares, centres = volumes / volumes.sum(), np.array([part.centre for part in parts])
    centre = shares @ centres
    arms = centres - centre
    own = np.tensordot(shares, [part.spread for part in parts], 1)
    return Bulk(float(volumes.sum()), centre, own + arms.T * shares @ arms)
