"""The running estimate of what rides or leans on a follower, which the drive then cancels."""

import numpy as np

from followrig.base.spatial import TINY, Array, dot, length
from followrig.kernel.drive_table import FAINT, Rows

LOAD_RANGE = 0.25
"""Metres or radians of error. Farther off, what resists is an obstacle rather than a load."""

OTHER_LOAD = np.array([0.97, 1.0])[:, None, None]
"""The share of a force that is not weight, and of a torque, that counts as load. Were it all, a
body on a hinge could push against that hinge for ever, with no error to tell it to stop."""

LOAD_GONE = 0.05
"""The estimate is dropped at once when the measured load falls below this share of it."""

LOAD_GROWTH = 8.0
"""A load counts for at most this many times the last step's, so a lone blow is no load."""

HEAVY = 1.5
"""Times a body's own weight. A drive that carries more is damped more, in proportion."""


def estimate(rows: Rows, touch: Array, distance: Array, size: Array) -> None:
    """Filter what outside forces did to each body, of this `size`, into a running estimate."""
    load, real = rows.load, size > FAINT
    load *= real & (size > LOAD_GONE * length(load))
    most = np.minimum(rows.max_load, LOAD_GROWTH * rows.felt) * real
    np.multiply(size, real, rows.felt)
    touch = touch * (most / np.maximum(size + TINY, most))
    # Leaning ever harder on a wall would only end in a lurch. Weight counts at any distance.
    carried = along_gravity(rows, touch)
    share = OTHER_LOAD * (LOAD_RANGE / np.maximum(distance, LOAD_RANGE)) ** 2
    load += (carried + (touch - carried) * share - load) * rows.load_rate


def along_gravity(rows: Rows, load: Array) -> Array:
    """The part of a load that is weight."""
    fall = rows.fall
    weight: Array = fall * (np.maximum(dot(load, fall), 0.0) / (dot(fall, fall) + TINY))
    return weight


def burden(rows: Rows) -> Array:
    """The factor on the spring's drag. With none, a heavy rider near an edge would rock for good.

    It leaves the drag at most 1, which is stable even in the step in which the rider jumps off.
    """
    fall = rows.fall[:1]
    weights = dot(rows.load[:1], fall) / (dot(fall, fall) + TINY)
    factor: Array = np.maximum(np.minimum(weights / HEAVY, 1 / rows.drag), 1.0)
    return factor
