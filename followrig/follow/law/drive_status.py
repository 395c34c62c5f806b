"""Tells from the drive's own numbers when a follower is blocked, lost, or has caught up."""

import numpy as np
from numpy import count_nonzero as count

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array, Flags, dot, length
from followrig.follow.law.drive_law import Solution
from followrig.follow.law.drive_table import BEHIND, Rows

CAUGHT_UP = 0.01
"""Metres or radians of error within which a follower that was behind has caught up."""

RESISTANCE = 0.2
"""m/s^2 or rad/s^2. Being pushed back by less than this is not being resisted."""

STALLED_SHARE = 0.25
"""A resisted follower is held if it closes the gap at under this share of its free pace."""

BLOCKED_TIME = 0.1
"""Seconds for which a follower must be held to count as blocked, or be free to count as
unblocked."""

CALM_ERROR = 2e-4
CALM_SPEED = 1e-3
"""Within these (m, m/s, or in radians) of a still target, a follower may fall asleep."""

NUDGE = 1e-4
"""m/s or rad/s. An outside change of velocity below this is rounding."""

_NEWS = ("on_blocked", "on_lost", "on_caught_up")

IS_BEHIND, IS_BLOCKED, IS_LOST, _CHANGING_FOR, _FAR_FOR = range(5)
"""What `rows.status`, flattened to (6, n), holds."""


def update(rows: Rows, out: Solution, h: float) -> list[tuple[str, int]]:
    """Advance each status by a step. Gives each event that is due, and its follower's place."""
    status, distance = rows.status.reshape(6, -1), length(out.error)
    if not (count(status) or count(distance > np.minimum(rows.lost[0], BEHIND))):
        return []
    was_behind, was_blocked, was_lost = status[:3] > 0
    far = distance > BEHIND
    resisted = dot(out.outside, out.error) < -RESISTANCE * h * distance
    pace = np.minimum(rows.closing_rate * distance, np.sqrt(rows.braking * distance))
    pace = np.minimum(pace, np.minimum(rows.catch_up_speed, rows.max_speed))
    stalled = dot(rows.last - rows.fed, out.error) < STALLED_SHARE * pace * distance
    held = (far & resisted & stalled).any((0, 1))

    caught_up = was_behind & (distance < CAUGHT_UP).all((0, 1))
    status[IS_BEHIND] = (was_behind | far.any((0, 1))) & ~caught_up
    status[_CHANGING_FOR] = (status[_CHANGING_FOR] + h) * (held != was_blocked)
    status[IS_BLOCKED] = blocked = (
        was_blocked ^ (status[_CHANGING_FOR] >= BLOCKED_TIME)
    ) & ~caught_up
    status[_CHANGING_FOR] *= blocked == was_blocked
    too_far = distance[0, 0] > rows.lost[0, 0]
    status[_FAR_FOR] = (status[_FAR_FOR] + h) * too_far
    status[IS_LOST] = lost = too_far & (status[_FAR_FOR] >= rows.lost[1, 0])
    news = np.array([blocked & ~was_blocked, lost & ~was_lost, caught_up])
    return [(_NEWS[kind], place) for kind, place in np.argwhere(news).tolist()]


def fast(rows: Rows) -> list[int]:
    """The places of those that go so far in this step that they could pass through something."""
    travel = length(rows.expected) * rows.reach
    places: list[int] = (travel[0, 0] + travel[1, 0] > 1).nonzero()[0].tolist()
    return places


def disturbed(out: Solution) -> list[int]:
    """The places of those that are off their targets, and that something has just pushed."""
    if not count(off := length(out.error) > CALM_ERROR):
        return []
    found = off & (length(out.outside) > NUDGE)
    places: list[int] = (found[0, 0] | found[1, 0]).nonzero()[0].tolist()
    return places


def is_blocked(rows: Rows, place: int) -> bool:
    return bool(rows.status.reshape(6, -1)[IS_BLOCKED, place])


def calm(out: Solution, velocity: Array, target: Array) -> Flags:
    """Which followers rest on a still target."""
    # Single precision cannot place a body that is far from the origin any better than this.
    tolerance = CALM_ERROR + 1e-6 * np.abs(target[3]).max(0)
    result: Flags = (
        (length(out.error) < tolerance).all((0, 1))
        & (np.abs(velocity) < CALM_SPEED + 10 * (tolerance - CALM_ERROR)).all((0, 1))
        & (np.abs(target[4:]) < 1e-6).all((0, 1))
    )
    return result


if COMPILED:
    from followrig.follow.law._drive_status import calm, disturbed, fast, update  # noqa: F401
