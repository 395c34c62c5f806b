"""Painted solids, in Panda3D's axes: Z up, metres, degrees. `a + b` joins two of them."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from panda3d.core import LMatrix3f, LQuaternionf

from .palette import WOOD, WOOD_DARK, Paint

Floats = NDArray[np.float64]
ORIGIN = (0.0, 0.0, 0.0)


def turn(hpr: ArrayLike) -> LQuaternionf:
    rotation = LQuaternionf()
    heading, pitch, roll = np.asarray(hpr, float)
    rotation.set_hpr((heading, pitch, roll))
    return rotation


@dataclass(frozen=True, eq=False)
class Part:
    paint: Paint
    positions: Floats
    normals: Floats
    triangles: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Shape:
    parts: tuple[Part, ...] = ()

    def __add__(self, other: "Shape") -> "Shape":
        return Shape(self.parts + other.parts)

    def moved(self, offset: ArrayLike) -> "Shape":
        return self._mapped(np.eye(3), offset)

    def turned(self, h: float = 0, p: float = 0, r: float = 0) -> "Shape":
        """Turned about the origin, as by `NodePath.set_hpr`."""
        matrix = LMatrix3f()
        turn((h, p, r)).extract_to_matrix(matrix)
        return self._mapped(np.array(matrix, float))

    def scaled(self, factors: ArrayLike) -> "Shape":
        """Scaled about the origin, by one positive factor or by three."""
        return self._mapped(np.eye(3) * np.asarray(factors, float))

    def by_paint(self) -> list[Part]:
        """The same solid, in one part for each paint."""
        merged = []
        for paint in dict.fromkeys(part.paint for part in self.parts):
            parts = [part for part in self.parts if part.paint == paint]
            starts = np.cumsum([0] + [len(part.positions) for part in parts[:-1]])
            triangles = [part.triangles + start for part, start in zip(parts, starts, strict=True)]
            positions = np.vstack([part.positions for part in parts])
            normals = np.vstack([part.normals for part in parts])
            merged.append(Part(paint, positions, normals, np.vstack(triangles)))
        return merged

    def _mapped(self, matrix: Floats, offset: ArrayLike = ORIGIN) -> "Shape":
        for_normals = np.linalg.inv(matrix).T
        return Shape(
            tuple(
                replace(
                    part,
                    positions=part.positions @ matrix + np.asarray(offset, float),
                    normals=_unit(part.normals @ for_normals),
                )
                for part in self.parts
            )
        )


def join(shapes: Iterable[Shape]) -> Shape:
    return sum(shapes, Shape())


def box(size: ArrayLike, paint: Paint, at: ArrayLike = ORIGIN, bevel: float = 0.04) -> Shape:
    """A box of these full extents, centred on `at`. Its bevels are shaded as if round."""
    half = np.broadcast_to(np.asarray(size, float), 3) / 2
    bevel = min(bevel, half.min() * 0.9)
    corners = list(itertools.product((-1, 1), repeat=3))
    # Each corner has three vertices, one on each face that meets there.
    index = {key: i for i, key in enumerate(itertools.product(corners, range(3)))}
    normals = np.array([np.eye(3)[axis] * corner for corner, axis in index])
    positions = np.array([corner for corner, _ in index]) * (half - bevel) + normals * bevel
    quads, triangles = [], []
    for axis, side in itertools.product(range(3), (-1, 1)):
        quads.append([index[c, axis] for c in corners if c[axis] == side])
    if bevel:
        triangles = [[index[corner, axis] for axis in range(3)] for corner in corners]
        for a, b in itertools.combinations(range(3), 2):
            for sides in itertools.product((-1, 1), repeat=2):
                ends = [c for c in corners if (c[a], c[b]) == sides]
                quads.append([index[c, axis] for c in ends for axis in (a, b)])
    triangles += [quad[first : first + 3] for quad in quads for first in (0, 1)]
    return _solid(paint, positions, normals, triangles).moved(at)


def lathe(
    profile: ArrayLike, paint: Paint, at: ArrayLike = ORIGIN, sides: int = 20, smooth: bool = False
) -> Shape:
    """The solid swept round Z by `profile`: (radius, z) points, from the bottom up its outside."""
    points = np.asarray(profile, float)
    outward = _unit(np.diff(points, axis=0)[:, ::-1] * (1, -1))
    if smooth:
        first, last = (
            (outward[-1], outward[0]) if np.allclose(*points[[0, -1]]) else outward[[0, -1]]
        )
        outward = _unit(np.vstack([first, outward]) + np.vstack([outward, last]))
        outward[np.abs(points[:, 0]) < 1e-9, 0] = 0
        bands = np.arange(len(points) - 1)
    else:
        points, outward = np.repeat(points, 2, axis=0)[1:-1], np.repeat(outward, 2, axis=0)
        bands = np.arange(0, len(points), 2)
    angles = np.arange(sides) * 2 * np.pi / sides

    def sweep(rows: Floats) -> Floats:
        out, up = rows[:, :1], rows[:, 1:]
        swept = np.broadcast_arrays(out * np.cos(angles), out * np.sin(angles), up)
        return np.stack(swept, axis=-1).reshape(-1, 3)

    a = (bands[:, None] * sides + np.arange(sides)).ravel()
    b = (bands[:, None] * sides + (np.arange(sides) + 1) % sides).ravel()
    triangles = np.hstack([[a, b, b + sides], [a, b + sides, a + sides]]).T
    return _solid(paint, sweep(points), _unit(sweep(outward)), triangles).moved(at)


def cylinder(
    radius: float,
    height: float,
    paint: Paint,
    at: ArrayLike = ORIGIN,
    *,
    top: float | None = None,
    bevel: float = 0.02,
    sides: int = 20,
) -> Shape:
    """Upright and centred on `at`. `top` is the radius there: 0 makes a cone."""
    top, z = radius if top is None else top, height / 2
    bevel = min(bevel, 0.9 * z, radius / 2, top / 2)
    profile = [(0, -z), (radius - bevel, -z), (radius, bevel - z), (top, z - bevel)]
    profile += [(top - bevel, z), (0, z)]
    return lathe(list(dict.fromkeys(profile)), paint, at, sides)


def capsule(
    radius: float, height: float, paint: Paint, at: ArrayLike = ORIGIN, sides: int = 20
) -> Shape:
    """Upright and centred on `at`. `height` takes in both caps."""
    angles = np.linspace(0, np.pi / 2, sides // 4 + 1)
    cap = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    cap[:, 1] += height / 2 - radius
    lower = cap[::-1] * (1, -1)
    return lathe(np.vstack([lower, cap[int(height <= 2 * radius) :]]), paint, at, sides, True)


def sphere(radius: float, paint: Paint, at: ArrayLike = ORIGIN, sides: int = 24) -> Shape:
    return capsule(radius, 2 * radius, paint, at, sides)


def ring(
    radius: float, thickness: float, paint: Paint, at: ArrayLike = ORIGIN, sides: int = 28
) -> Shape:
    """A torus lying flat."""
    angles = np.linspace(0, 2 * np.pi, 9)
    profile = np.column_stack([np.cos(angles), np.sin(angles)]) * thickness / 2
    profile[:, 0] += radius
    return lathe(profile, paint, at, sides, True)


def beam(start: Sequence[float], end: Sequence[float], thickness: float, paint: Paint) -> Shape:
    """A square bar between two points."""
    x, y, z = span = np.subtract(end, start)
    bar = box((thickness, float(np.linalg.norm(span)), thickness), paint, bevel=thickness / 6)
    heading, pitch = np.degrees([np.arctan2(-x, y), np.arctan2(z, np.hypot(x, y))])
    return bar.turned(heading, pitch).moved(np.add(start, end) / 2)


def crate(size: float, boards: Paint = WOOD, frame: Paint = WOOD_DARK) -> Shape:
    """A cube of boards in a frame, centred on the origin."""
    bar, edge = 0.15, 0.5 - 0.15 / 2
    shape = box(0.92, boards, bevel=0)
    for axis, u, v in itertools.product(range(3), (-edge, edge), (-edge, edge)):
        length = 1.0 if axis == 2 else 1 - 1.7 * bar
        shape += box(np.roll((length, bar, bar), axis), frame, np.roll((0, u, v), axis), 0.02)
    brace = box((1.05, 0.04, 0.12), frame, bevel=0).turned(r=45).moved((0, 0.465, 0))
    return (shape + join(brace.turned(h) for h in (0, 90, 180, 270))).scaled(size)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _solid(paint: Paint, positions: Floats, normals: Floats, triangles: ArrayLike) -> Shape:
    """Winds each triangle to face the way of its normals, and drops those with no area."""
    faces = np.asarray(triangles, np.int64)
    a, b, c = positions[faces.T]
    facing = np.sum(np.cross(b - a, c - a) * normals[faces].sum(axis=1), axis=1)
    faces = np.where(facing[:, None] < 0, faces[:, ::-1], faces)[np.abs(facing) > 1e-12]
    return Shape((Part(paint, positions, normals, faces),))
