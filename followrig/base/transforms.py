"""4x4 matrices for column vectors, and their parts. The Blender add-on carries a copy."""

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.float64]

Track = tuple[_Numbers, _Numbers, _Numbers]
"""Translations, xyzw rotations and scales: one row a key."""


def compose(translations: _Numbers, rotations: _Numbers, scales: _Numbers) -> _Numbers:
    """(n, 4, 4) matrices for column vectors, from rows of translations, rotations and scales."""
    cross = np.cross(np.eye(3), rotations[:, None, :3])
    basis = np.eye(3) + 2 * rotations[:, 3, None, None] * cross + 2 * cross @ cross
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3] = basis * scales[:, None, :]
    matrices[:, :3, 3] = translations
    return matrices


def decompose(matrices: _Numbers) -> Track:
    """Translations, xyzw rotations and scales of (n, 4, 4) matrices for column vectors.

    A mirror becomes a negative X scale. Shear is dropped: the rotation is the nearest one.
    """
    basis = matrices[:, :3, :3]
    scales = np.linalg.norm(basis, axis=1)
    scales[np.linalg.det(basis) < 0, 0] *= -1
    unit = basis / np.where(scales == 0, 1, scales)[:, None, :]
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = unit.transpose(1, 2, 0)
    # Bar-Itzhack: the nearest rotation is this matrix's top eigenvector, even for a zero scale.
    davenport = np.array(
        [
            [xx - yy - zz, yx + xy, zx + xz, zy - yz],
            [yx + xy, yy - xx - zz, zy + yz, xz - zx],
            [zx + xz, zy + yz, zz - xx - yy, yx - xy],
            [zy - yz, xz - zx, yx - xy, xx + yy + zz],
        ]
    ).transpose(2, 0, 1)
    rotations = np.linalg.eigh(davenport)[1][:, :, -1]
    return matrices[:, :3, 3], np.where(rotations[:, 3:] < 0, -rotations, rotations), scales


def unflipped(rotations: _Numbers) -> _Numbers:
    """q and -q are one rotation, but not every player takes the short way between keys."""
    flips = np.einsum("ij,ij->i", rotations[1:], rotations[:-1]) < 0
    signs = np.cumprod([1, *np.where(flips, -1, 1)])[:, None]
    result: _Numbers = signs * rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    return result
