"""Works out the joints' impulses exactly, as a first guess for Bullet's solver.

Bullet starts each joint from no impulse, and passes a load on by about one light link an iteration.
Left to it, a loaded arm sags and bobs, and a motor on a long lever falls short. So before each step
the rows of an island are solved as one linear system, as if nothing touched its bodies, and the
result is applied. Bullet's rows then have only the rest to find: what contacts, ropes and followers
add. Their bounds are shifted by the guess, so Bullet converges on the answer that it would have.
"""

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap

from followrig.joints.aiming import aim
from followrig.joints.chain_tie import ChainTie
from followrig.joints.coupling import Coupling
from followrig.joints.guess import Guess
from followrig.joints.islands import Island
from followrig.joints.layout import RowLayout
from followrig.joints.runs import Run


class WarmStarter:
    """A cache: what some islands need in each step. It is valid as long as a `RowLayout` is."""

    def __init__(self, islands: list[Island], ties: Mapping[Run, ChainTie], h: float) -> None:
        self.islands, self._h = islands, h
        every = dict.fromkeys(joint for island in islands for joint in island.joints)
        self._ties = [tie for run, tie in ties.items() if run[0][0] in every]
        self._pins = list(filter(_is_pin, every))
        for pin in self._pins:
            pin.start_locks([0.0] * len(pin.locks))
        self._joints = joints = [joint for joint in every if not _is_pin(joint)]
        self._guess = Guess(RowLayout(joints), h) if joints else None
        self._aimed = [joint for joint in joints if joint.rows]
        self._aimed_rows = [row for joint in joints for row in joint.rows]
        self._hinges = [joint for joint in joints if joint.hinge]
        lock_starts = accumulate((len(joint.locks) for joint in joints), initial=0)
        self._lock_spans = list(starmap(slice, pairwise(lock_starts)))

    def start_step(self) -> None:
        """Aim the ties and the joints' rows, apply the guess, and leave the rest to Bullet."""
        for pin in self._pins:
            if pin.breakable:
                pin.start_locks([0.0] * len(pin.locks))
        for tie in self._ties:
            tie.aim()
            tie.steady()
        if not self._guess:
            return
        aims = [one for joint in self._aimed for one in aim(joint, self._h)]
        locks, rests, angles = self._guess.apply(aims, [joint.breaking for joint in self._joints])
        for row, rest in zip(self._aimed_rows, rests, strict=True):
            row.hold(*rest)
        for joint, span in zip(self._joints, self._lock_spans, strict=True):
            joint.start_locks(locks[span])
        for joint, angle in zip(self._hinges, angles, strict=True):
            joint.state.angle += math.remainder(angle - joint.state.angle, math.tau)

    def end_step(self) -> None:
        for tie in self._ties:
            tie.restore()
        for joint in self._joints:
            joint.note_lags()


def _is_pin(joint: Coupling) -> bool:
    """Whether it is a plain ball joint in a chain. That bears only a pull, which the tie takes."""
    return bool(joint.tie and joint.limp and not joint.hinge)
