"""Targets that ride on a body which physics moves.

Where that body will be at the end of a step is not known until Bullet has taken it. So the target
is read in the body's frame, as any other target is in the world's, and the body is led: it is taken
to go on as it went in the last step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from panda3d.core import LMatrix4f, LVector3f, NodePath, PandaNode

from followrig.base.spatial import IDENTITY, Array, compose, displacement, length, moved
from followrig.bullet.transfer import read_poses, read_vectors
from followrig.targets.polled_feed import PolledFeed
from followrig.targets.target import JUMP_SPEED, Binding, Mount, Source, Target
from followrig.world.simulation import Simulation

EASING = 0.5
"""The share of a change of pace that the lead takes up in one step. With all of it, a follower
would leave at twice the speed of a body that is struck, and rebound from one that lands."""

LEAP, SNAP = 0.1, 0.5
"""Metres and radians. A body that moves so much more than its velocity explains was put there."""

_ZERO = LVector3f()


@dataclass(eq=False, slots=True)
class Seat:
    """One binding's place on its mount."""

    mount: Mount
    local: Binding
    """Of the target in the mount's frame."""
    ancestors: tuple[PandaNode, ...]
    """Of the target, when the mount was found."""
    state: Array = field(default_factory=lambda: np.full((7, 3), np.nan))
    """As the last step began: the mount's pose, its lead (a move and a turn), and the place of the
    follower's holder. NaN before the first step."""


class MountedFeed:
    """`polled` reads the targets in their mounts' frames."""

    def __init__(self, sim: Simulation, polled: PolledFeed) -> None:
        self._sim, self._polled = sim, polled
        self.seats: dict[Binding, Seat] = {}
        self.motion = np.empty((6, 3, 0))
        self.layout = 0
        """Changes when bindings get new columns."""
        self._stale = False
        self._expected = np.empty((3, 0))
        """Where the holders were expected to be after the last step."""

    def drop_caches(self) -> None:
        pass

    def arrange(self) -> None:
        for column, binding in enumerate(self.seats):
            binding.column = column
        self._stale = False
        self.layout += 1

    def bind(self, binding: Binding, mount: Mount, local: Source) -> None:
        inner = Binding(Target(local), self._polled, binding.lose)
        self._polled.bind(inner)
        self.seats[binding], self._stale = Seat(mount, inner, binding.ancestors), True

    def unbind(self, binding: Binding) -> None:
        self.seats.pop(binding).local.release()
        self._stale = True

    def unseated(self) -> list[Binding]:
        """Those whose body has gone, or that have been reparented."""
        return [
            binding
            for binding, seat in self.seats.items()
            if (seat.mount.body and not seat.mount.body.alive)
            or binding.ancestors != seat.ancestors
        ]

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        seat = self.seats[binding]
        return seat.local.stepped_matrix * seat.mount.matrix(self._sim)

    def sample(self, h: float) -> None:
        """After `polled` has been sampled."""
        if self._stale:
            self.arrange()
        if not self.seats:
            self.motion = np.empty((6, 3, 0)) if self.motion.size else self.motion
            return
        seats = list(self.seats.values())
        for binding, seat in self.seats.items():
            seat.local.surge = binding.surge
            if seat.mount.player:
                seat.mount.player.turn_model()
        last = np.array([seat.state for seat in seats]).transpose(1, 2, 0)
        now = read_poses(seat.mount.matrix(self._sim) for seat in seats)
        own = self._read_velocities(seats) * h
        if not math.isfinite(now.sum() + own.sum()):
            known = np.where(np.isfinite(last[:4]), last[:4], IDENTITY)
            now = np.where(np.isfinite(now).all((0, 1)), now, known)
            own = np.nan_to_num(own, posinf=0, neginf=0)

        move = displacement(last[:4], now)
        slips, twists = length(move - own)[:, 0].tolist()
        steady = [  # False for NaN. A player's model turns with no spin of its capsule.
            slip < LEAP and twist < (JUMP_SPEED * h if seat.mount.player else SNAP)
            for seat, slip, twist in zip(seats, slips, twists, strict=True)
        ]
        if not all(steady):
            move = np.where(steady, move, own)
        lead, holders, borne = own.copy(), np.zeros((3, len(seats))), None
        lead[0] = move[0]
        if any(held := [binding.holder is not None for binding in self.seats]):
            # A holder's motor takes its follower along within the step. That needs no lead.
            holders = self._read_holders()
            borne = holders - last[6]
            alike = length(borne - move[0]) < LEAP + length(own[0])
            borne = np.where(alike & steady, borne, own[0]) * held
            lead[0] -= borne
            self._expected = holders + borne
        shortfall = lead - last[4:6]
        if not all(steady):
            shortfall = np.where(steady, shortfall, 0.0)
        change = EASING * shortfall
        lead += change - shortfall
        states = np.concatenate([now, lead, holders[None]]).transpose(2, 0, 1)
        for seat, state in zip(seats, states, strict=True):
            seat.state = state

        end = moved(now, lead)
        if borne is not None:
            end[3] += borne
        local = self._polled.motion.take([seat.local.column for seat in seats], -1)
        pose = compose(local[:4], end)
        start = compose(moved(local[:4], local[4:] * -h), moved(end, -move - change))
        self.motion = np.concatenate([pose, displacement(start, pose) / h])

    def drift(self, bindings: Sequence[Binding]) -> Array:
        """(3, n) after a step: how far the followers' holders took them beyond what was sampled."""
        drift = np.zeros((3, len(bindings)))
        for place, binding in enumerate(bindings):
            if binding.feed is self and binding.holder:
                now = binding.holder.path.get_pos(NodePath())
                drift[:, place] = np.array(now) - self._expected[:, binding.column]
        return drift

    def _read_velocities(self, seats: Sequence[Seat]) -> Array:
        nodes = [seat.mount.body and seat.mount.body.node for seat in seats]
        return read_vectors(
            [node.get_linear_velocity() if node else _ZERO for node in nodes],
            [node.get_angular_velocity() if node else _ZERO for node in nodes],
        )

    def _read_holders(self) -> Array:
        holders = (binding.holder for binding in self.seats)
        places = [body.path.get_pos(NodePath()) if body else _ZERO for body in holders]
        read: Array = read_vectors(places)[0]
        return read
