"""The centre of mass and the inertia of solids of uniform density."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.shapes.geometry import Geometry


@dataclass(frozen=True)
class MassProperties:
    volume: float
    """Cubic metres. It sets a part's share of the mass of a whole."""
    centre: Array
    """The centre of mass."""
    covariance: Array
    """3x3: the mean of r r^T over the solid, where r runs from the centre of mass."""

    @property
    def moments(self) -> Array:
        """The moments of inertia about the three axes, for each kilogram."""
        moments: Array = np.trace(self.covariance) - np.diag(self.covariance)
        return moments

    def moved(self, frame: Array) -> "MassProperties":
        """The same solid after a rigid transform, which is a 4x4 for row vectors."""
        axes = frame[:3, :3]
        return MassProperties(
            self.volume, self.centre @ axes + frame[3, :3], axes.T @ self.covariance @ axes
        )


def mass_of_moments(volume: float, centre: Array, moments: Array) -> MassProperties:
    """For a solid whose moments of inertia, for each kilogram, are already known."""
    return MassProperties(volume, centre, np.diag(moments.sum() / 2 - moments))


def mass_of_mesh(mesh: Geometry) -> MassProperties:
    """For the solid that a mesh encloses.

    An open mesh is taken as a thin shell, and points with no triangles as their bounding box.
    """
    (volume, centre), half = mesh.solid(), mesh.bounds()[1]
    corners = (mesh.points - centre)[mesh.triangles]
    # Each triangle makes a signed tetrahedron with the centre. With corners a, b and c, and their
    # sum s, the mean of r r^T over that tetrahedron is (a a^T + b b^T + c c^T + s s^T) / 20.
    # Over the triangle alone, the divisor is 12.
    points = np.concatenate([corners, corners.sum(1, keepdims=True)], 1)
    if volume:
        weights, divisor = np.linalg.det(corners), 20
    else:
        sides = corners[:, 1:] - corners[:, :1]
        weights, divisor = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1), 12
    covariance = np.diag(half**2 / 3)
    if weights.any():
        summed = np.einsum("t,tki,tkj->ij", weights / weights.sum(), points, points) / divisor
        # Keep each eigenvalue above zero. Faces that are wound both ways can make one negative,
        # and Bullet takes a moment of inertia of zero for an infinite one.
        variances, axes = np.linalg.eigh(summed)
        covariance = axes * np.maximum(np.abs(variances), (half.max() / 1000) ** 2) @ axes.T
    return MassProperties(volume or shell_volume(mesh), centre, covariance)


def shell_volume(mesh: Geometry) -> float:
    """The volume to give an open mesh: that of its bounding box, at least a centimetre thick."""
    return float(np.maximum(np.ptp(mesh.points, axis=0), 0.01).prod())


def combined(parts: Sequence[MassProperties]) -> MassProperties:
    """For several parts as one body, by the parallel axis theorem. An overlap counts twice."""
    volumes = np.array([part.volume for part in parts])
    shares, centres = volumes / volumes.sum(), np.array([part.centre for part in parts])
    centre = shares @ centres
    arms = centres - centre
    own = np.tensordot(shares, [part.covariance for part in parts], 1)
    return MassProperties(float(volumes.sum()), centre, own + arms.T * shares @ arms)
