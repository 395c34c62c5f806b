"""Followers as the drive law sees them: one column of numbers each, in one table.

Position and rotation obey the same law, so every field has two halves: linear, then angular.
Accelerations and forces are stored per step, as changes of velocity and as impulses.
"""

from itertools import accumulate

import numpy as np

from followrig.base.spatial import Array

UNLIMITED = 1e30
"""Stands for "no limit": infinity would turn a clamp into NaN."""

BRAKING_SHARE = 0.75
"""The share of the available deceleration that an approach plans on. The rest is margin."""

SLACK = 0.02
"""m/s or rad/s. Speeds this small are left to the spring, which keeps the law linear there."""

BEHIND = 0.05
"""Metres or radians of error at which a follower has fallen behind."""

SETTINGS = (
    *("position_gain", "velocity_gain", "closing_rate", "braking", "crossing"),
    *("catch_up_speed", "catch_up_change"),
    *("max_speed", "max_change", "max_impulse", "feed", "load_share"),
    *("dead_zone", "classic_step", "lost", "gravity_share"),
)
_WIDTHS = {
    **dict.fromkeys((*SETTINGS, "kept", "reach", "yields"), 1),
    **dict.fromkeys(("gain", "driven", "free", "fall", "inertia", "offset"), 3),
    **dict.fromkeys(("expected", "last", "fed", "pushed", "trim", "base", "status"), 3),
}
HEIGHT = 2 * sum(_WIDTHS.values())
STARTS = dict(zip(_WIDTHS, accumulate(2 * width for width in (0, *_WIDTHS.values())), strict=False))
CONSTANTS = STARTS["expected"]
"""A column's entries before this one come from `constants`; the rest is running state."""

RUNNING_ROWS = {name: 2 * width for name, width in _WIDTHS.items() if STARTS[name] >= CONSTANTS}
"""The heights of that state's blocks, by the names under which a snapshot stores them."""

LOAD_HEIGHT = 19
"""What a follower carries or is joined to is a column too, with the rows below. It only bounds the
follower's effort, so it may overstate."""
LOAD_MASS, LOAD_INERTIA = 0, 1
"""kg, and the most kg m^2 about any axis through the control point."""
LOAD_WEIGHT = 2
"""Six rows: the impulse of the weight in a step, and its moment about the control point."""
LOAD_RIDES = 8
"""1 if any of the load only rests on the follower, and so could be thrown off."""
LOAD_MAX_MOMENT = 9
"""The size that the moment would have if all of the weight hung on one side."""
LOAD_TENSOR = 10
"""Nine rows: the inertia tensor about the control point, in the world's axes."""

LIMITS = ("speed", "acceleration", "force")


class Rows:
    """Named views of a table of shape (HEIGHT, followers). Each is (2, 1 or 3, followers)."""

    position_gain: Array
    """The spring's change of velocity per unit of error."""
    velocity_gain: Array
    """The share of relative velocity that the spring removes in a step: Box2D's mass scale."""
    closing_rate: Array
    """The speed at which the spring closes a gap, per unit of gap."""
    braking: Array
    """Twice the deceleration that an approach plans on."""
    crossing: Array
    """The square of the speed at which it may pass the target. It is 0 unless it is underdamped."""
    catch_up_speed: Array
    catch_up_change: Array
    max_speed: Array
    max_change: Array
    max_impulse: Array
    feed: Array
    load_share: Array
    dead_zone: Array
    classic_step: Array
    """A ClassicDrive's max_velocity, or -1 for a Drive."""
    lost: Array
    """The distance, and in the second half the time, after which a follower is lost."""
    gravity_share: Array
    kept: Array
    """The share of velocity that the body's damping leaves after a step."""
    reach: Array
    """How much of the body's safe travel a step uses, per unit of speed."""
    yields: Array
    """1 if it gives up its rotation to keep its position."""
    gain: Array
    """Strength times weight times the body's factor, by axis."""
    driven: Array
    """1 on the axes that have any gain."""
    free: Array
    """1 on the axes that are neither driven nor locked."""
    fall: Array
    """Gravity's change of velocity in a step."""
    inertia: Array
    """The mass, and the moments about the body's axes."""
    offset: Array
    """The control point."""
    expected: Array
    """The velocity after the last step, had nothing touched the body."""
    last: Array
    """The velocity before the last step."""
    fed: Array
    """The target's velocity, as fed forward in the last step."""
    pushed: Array
    """The force and torque that the game applied in the last step."""
    trim: Array
    """What a motor asks for beyond `expected`: see `drive_motor`."""
    base: Array
    """The velocity of its holder, if it has one, before the last step."""
    status: Array
    """Flags and timers: see `drive_status`."""

    def __init__(self, table: Array) -> None:
        self.table = table
        for name, width in _WIDTHS.items():
            block = table[STARTS[name] : STARTS[name] + 2 * width]
            setattr(self, name, block.reshape(2, width, table.shape[1]))


class Features:
    """Which parts of the law any follower needs. The others are skipped."""

    def __init__(self, rows: Rows) -> None:
        self.classic = bool((rows.classic_step >= 0).any())
        self.offsets = bool(rows.offset.any())
        self.swinging = np.flatnonzero(
            rows.offset[0].any(0) & rows.free[1].any(0) & (rows.classic_step[0, 0] < 0)
        )
        """The followers that hang by an offset control point, and are free to turn."""
        self.yielding: list[int] = np.flatnonzero(rows.yields[0]).tolist()
        self.unresisting: set[int] = set(np.flatnonzero(rows.load_share[0] == 0).tolist())
        """The followers that resist no load or contact, and so need no motor."""
        self.dead_zones = bool(rows.dead_zone.any())
        self.gains = bool((rows.gain != 1).any())
        self.damping = bool((rows.kept != 1).any())
        self.change_limits = bool((rows.max_change < UNLIMITED).any())
        self.impulse_limits = bool((rows.max_impulse < UNLIMITED).any())
        moments = rows.inertia[1]
        self.uneven_inertia = bool((np.ptp(moments, 0) > 1e-5 * moments[0]).any())
