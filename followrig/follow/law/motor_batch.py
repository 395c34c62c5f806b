"""Runs `drive_motor` for the followers that have a motor in this step."""

from collections.abc import Container

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array
from followrig.follow.law import drive_motor
from followrig.follow.law.drive_law import Solution
from followrig.follow.law.drive_motor import Effort
from followrig.follow.law.drive_table import LOAD_HEIGHT, STARTS

_TRIM = slice(STARTS["trim"], STARTS["trim"] + 6)
_YIELDS, _NO_LOAD = STARTS["yields"], [0.0] * LOAD_HEIGHT


def efforts(
    table: Array,
    out: Solution,
    poses: Array,
    velocity: Array,
    loads: Array | None,
    places: list[int],
    touching: Container[int],
    held: Container[int],
    h: float,
) -> list[Effort]:
    """For each of `places`. Where a motor makes the law's whole change, `out` loses it."""
    found = []
    for place in places:
        column, touches = table[:, place].tolist(), place in touching
        alone = place in held or (touches and column[_YIELDS] > 0)
        solved, pose = out.solved[..., place].ravel().tolist(), poses[..., place].ravel().tolist()
        load = _NO_LOAD if loads is None else loads[:, place].tolist()
        found.append(asked := drive_motor.effort(column, solved, pose, load, h, touches, alone))
        if alone:
            out.velocity[..., place] = velocity[..., place]
        if min(asked.force_scales) < 1:
            out.scales[2, :, place] *= asked.force_scales
    table[_TRIM] = 0
    for place, asked in zip(places, found, strict=True):
        table[_TRIM, place] = asked.trim
    return found


if COMPILED:
    from followrig.follow.law._motor_batch import efforts  # noqa: F401
