"""`Model`: builds a glTF file from shapes, nodes and keys given in Panda3D's axes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from followrig.formats.builder import GltfBuilder
from followrig.formats.document import Interpolation

from .palette import Paint
from .shapes import ORIGIN, Floats, Shape, turn


def y_up(vectors: ArrayLike) -> Floats:
    """Panda3D's (x, y, z) is glTF's (x, z, -y). Rounded, so that machines make the same file."""
    swapped: Floats = np.asarray(vectors, float)[..., [0, 2, 1]] * (1, 1, -1)
    return np.round(swapped, 6) + 0.0


def quaternions(hprs: ArrayLike) -> Floats:
    """Headings, pitches and rolls as glTF's xyzw, each on the same side as the one before."""
    wxyz = np.array([tuple(turn(hpr)) for hpr in np.reshape(hprs, (-1, 3))])
    flips = np.where(np.sum(wxyz[1:] * wxyz[:-1], axis=1) < 0, -1, 1)
    wxyz[1:] *= np.cumprod(flips)[:, None]
    return np.hstack([y_up(wxyz[:, 1:]), np.round(wxyz[:, :1], 6)])


class Model:
    """Nodes and meshes go by their glTF indices, so `builder` can add what this class cannot."""

    def __init__(self) -> None:
        self.builder = GltfBuilder()
        self._materials: dict[Paint, int] = {}
        self._meshes: dict[Shape, int] = {}
        self._clips: dict[str, int] = {}

    def node(
        self,
        name: str | None,
        shape: Shape | None = None,
        at: ArrayLike = ORIGIN,
        hpr: ArrayLike = ORIGIN,
        *,
        parent: int | None = None,
        extras: Mapping[str, Any] | None = None,
    ) -> int:
        """With no shape it is an Empty. Nodes given the same `Shape` object share one mesh."""
        return self.builder.add_node(
            name,
            parent=parent,
            translation=y_up(at) if np.any(at) else None,
            rotation=quaternions(hpr)[0] if np.any(hpr) else None,
            mesh=None if shape is None else self.mesh(shape),
            extras=extras,
        )

    def key(
        self,
        clip: str,
        node: int,
        times: ArrayLike,
        *,
        at: ArrayLike | None = None,
        hpr: ArrayLike | None = None,
        interpolation: Interpolation = "LINEAR",
    ) -> None:
        """Key a node's position, rotation or both. Neighbouring turns must be under 180 degrees.

        With CUBICSPLINE the curve goes smoothly through the keys, and rests wherever two in a row
        are equal. It closes smoothly if the last key equals the first, and otherwise ends at rest.
        """
        if clip not in self._clips:
            self._clips[clip] = self.builder.add_clip(clip)
        channels = {}
        if at is not None:
            channels["translation"] = y_up(at)
        if hpr is not None:
            channels["rotation"] = quaternions(hpr)
        for path, values in channels.items():
            if interpolation == "CUBICSPLINE":
                slopes = _slopes(np.asarray(times, float), values)
                values = np.stack([slopes, values, slopes], axis=1)
            self.builder.add_channel(self._clips[clip], node, path, times, values, interpolation)

    def material(self, paint: Paint) -> int:
        if paint not in self._materials:
            self._materials[paint] = self.builder.add_material(
                [*paint.linear, paint.alpha],
                name=paint.name,
                roughness=paint.roughness,
                emissive=[paint.glow * x for x in paint.linear] if paint.glow else None,
            )
        return self._materials[paint]

    def mesh(self, shape: Shape) -> int:
        if shape not in self._meshes:
            for part in shape.by_paint():
                self._meshes[shape] = self.builder.add_mesh(
                    y_up(part.positions),
                    part.triangles,
                    normals=y_up(part.normals),
                    material=self.material(part.paint),
                    extend=self._meshes.get(shape),
                )
        return self._meshes[shape]

    def save(self, path: Path) -> Path:
        return self.builder.save(path)


def spline(times: ArrayLike, points: ArrayLike, count: int) -> Floats:
    """`count` points evenly spaced along the path that CUBICSPLINE keys of `points` would take."""
    values, spans = np.asarray(points, float), np.diff(np.asarray(times, float))[:, None]
    slopes = _slopes(np.asarray(times, float), values)
    s = np.linspace(0, 1, 32)[:, None, None]
    dense = values[:-1] + s * s * (3 - 2 * s) * np.diff(values, axis=0)
    dense += s * (1 - s) * spans * ((1 - s) * slopes[:-1] - s * slopes[1:])
    dense = dense.transpose(1, 0, 2).reshape(-1, 3)
    along = np.cumsum(np.linalg.norm(np.diff(dense, axis=0, prepend=dense[:1]), axis=1))
    wanted = np.linspace(0, along[-1], count, endpoint=False)
    return np.column_stack([np.interp(wanted, along, column) for column in dense.T])


def _slopes(times: Floats, values: Floats) -> Floats:
    """Catmull-Rom tangents, per second."""
    steps, spans = np.diff(values, axis=0), np.diff(times)[:, None]
    # q and -q are one rotation, so a whole turn closes too.
    sign = -1 if values.shape[1] == 4 and values[0] @ values[-1] < 0 else 1
    closed = np.allclose(values[0], sign * values[-1], atol=1e-5)
    before, after = (np.vstack([sign * steps[-1], steps]), np.vstack([steps, sign * steps[0]]))
    slopes: Floats = (before + after) / (
        np.vstack([spans[-1], spans]) + np.vstack([spans, spans[0]])
    )
    slopes[~(before.any(axis=1) & after.any(axis=1))] = 0
    if not closed:
        slopes[[0, -1]] = 0
    return np.round(slopes, 6)
