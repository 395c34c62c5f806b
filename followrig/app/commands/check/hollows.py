"""Finds the cups, buckets and pipes that a convex collider has sealed."""

from collections.abc import Iterator

import numpy as np

from followrig.app.commands.check.findings import Finding
from followrig.base.spatial import Array
from followrig.bullet.shapes.fitting import MAX_ISLANDS
from followrig.bullet.shapes.geometry import Geometry
from followrig.bullet.shapes.islands import islands
from followrig.meshes import solids
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.pieces import Piece

WALLED = 0.55
"""The share of all directions that walls must close. A table has 0.3, and a scoop over 0.6."""

_RAYS = 64


def sealed_hollows(scene: RigScene) -> Iterator[Finding]:
    for node, built in scene.bodies.items():
        convex = ("hull",) if built.plan.static else ("hull", "auto", "compound")
        pieces = [piece for piece in built.plan.colliders if piece.kind in convex]
        if any(is_hollow(solid) for piece in pieces for solid in _wrapped(piece)):
            name = scene.label(node)
            yield Finding(
                name,
                f"{name} has a hollow, which its convex collider seals: to let things in, set"
                " collider to compound if it is made of several parts, or else to concave",
            )


def _wrapped(piece: Piece) -> list[Geometry]:
    """The solids that each get one convex shape."""
    return (piece.kind == "compound" and islands(piece.solid, MAX_ISLANDS)) or [piece.solid]


def is_hollow(solid: Geometry) -> bool:
    """Whether the middle of its vertices' bounds is in the air, with walls on most sides."""
    low, high = solid.points.min(0), solid.points.max(0)
    middle = (low + high) / 2
    if solid.solid()[0] and solids.encloses(solid, middle):
        return False
    # Measured in its own proportions, so that a shallow tray is as hollow as a cup.
    a, b, c = ((solid.points - middle) / np.maximum(high - low, 1e-9))[solid.triangles.T]
    edges = np.array([np.cross(a, b), np.cross(b, c), np.cross(c, a)])
    edges *= np.sign((edges[1] * a).sum(1))[:, None]
    # A ray meets a triangle if it is on the inner side of the planes through its three edges.
    hits = [((edges @ ray) > 0).all(0).any() for ray in _directions()]
    return bool(np.mean(hits) > WALLED)


def _directions() -> Array:
    """Evenly spread, on Fibonacci's spiral."""
    heights = (np.arange(_RAYS) + 0.5) * 2 / _RAYS - 1
    angles, radii = np.arange(_RAYS) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
