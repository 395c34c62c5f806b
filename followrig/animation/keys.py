"""A clip's keys, laid out for sampling.

A *local* is a node's transform in its parent, as ten numbers: translation, rotation (w first)
and scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from followrig.base.spatial import Indices

TRANSLATION, ROTATION, SCALE = slice(0, 3), slice(3, 7), slice(7, 10)


@dataclass(frozen=True, eq=False)
class Keys:
    """One clip's channels as flat arrays. Channels with the same key times share a *track*."""

    duration: float
    times: NDArray[np.float32]
    """Every track's key times, one track after another."""
    track_sizes: Indices
    values: NDArray[np.float32]
    """(rows, 4): a row a key, or three for a cubic one (in-tangent, value, out-tangent)."""
    # The rest has an entry a channel.
    track: Indices
    start: Indices
    """Its first row in `values`."""
    node: Indices
    row: Indices
    """Its first row in a node's ten numbers: 0 for translation, 3 for rotation and 7 for scale."""
    stepped: NDArray[np.bool_]
    cubic: NDArray[np.bool_]
    moves: NDArray[np.bool_]
    """Whether its keys differ at all."""

    @cached_property
    def still(self) -> bool:
        """Whether the clip holds one pose throughout."""
        return not self.moves.any()

    @property
    def slots(self) -> frozenset[int]:
        """A number for each property of each node that the clip sets."""
        return frozenset((self.node * 10 + self.row).tolist())
