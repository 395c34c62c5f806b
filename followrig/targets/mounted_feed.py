"""Targets that ride on a body which physics moves.

Where that body will be at the end of a step is not known until Bullet has taken it. So the target
is read in the body's frame, as any other target is in the world's, and the body is led: it is taken
to go on as it went in the last step.
"""

import math
from dataclasses import dataclass

import numpy as np
from panda3d.core import LMatrix4f, PandaNode

from followrig.base.poses import Pose, rows_of, vectors_of
from followrig.base.spatial import IDENTITY, Array
from followrig.base.vectors import ZERO, Vector, distance, norm
from followrig.bullet.bodies import Body
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.reading import position_of, spin_of, velocity_of
from followrig.targets.polled_feed import PolledFeed
from followrig.targets.target import JUMP_SPEED, Binding, Mount, Source, Target, rigid_pose
from followrig.world.simulation import Simulation

EASING = 0.5
"""The share of a change of pace that the lead takes up in one step. With all of it, a follower
would leave at twice the speed of a body that is struck, and rebound from one that lands."""

LEAP, SNAP = 0.1, 0.5
"""Metres and radians. A body that moves so much more than its velocity explains was put there."""

_ORIGIN = Pose(*vectors_of(IDENTITY[..., 0]))


@dataclass(eq=False, slots=True)
class Seat:
    """One binding's place on its mount."""

    mount: Mount
    local: Binding
    """Of the target in the mount's frame."""
    ancestors: tuple[PandaNode, ...]
    """Of the target, when the mount was found."""
    pose: Pose | None = None
    """The mount's, as the last step began. None before the first."""
    lead: Vector = ZERO
    lead_turn: Vector = ZERO
    """By which the mount was led in that step."""
    holder_place: Vector = ZERO
    """Of the follower's holder, as that step began."""
    borne: Vector = ZERO
    """How far the holder was expected to move in it."""

    def save(self) -> Array:
        """(7, 3), and NaN before the first step."""
        if self.pose is None:
            return np.full((7, 3), np.nan)
        return rows_of((*self.pose.rows(), self.lead, self.lead_turn, self.holder_place))

    def load(self, state: Array) -> None:
        *rows, self.lead, self.lead_turn, self.holder_place = vectors_of(state.reshape(7, 3))
        self.pose = None if np.isnan(state.flat[0]) else Pose(*rows)

    def step(self, holder: Body | None, h: float) -> tuple[Vector, ...]:
        """The target's motion in the world for the coming step: six rows, as in `Feed.motion`."""
        last, player = self.pose, self.mount.player
        if player:
            player.turn_model()
        now = self.pose = rigid_pose(unsmoothed(self.mount.frame)) or last or _ORIGIN
        own, own_turn = _coasting(self.mount.body, h)
        move, turn, steady = own, own_turn, False
        if last is not None:
            seen, seen_turn = now.origin - last.origin, last.rotation_to(now)
            snap = (
                JUMP_SPEED * h if player else SNAP
            )  # Its model turns with no spin of its capsule.
            if distance(seen, own) < LEAP and distance(seen_turn, own_turn) < snap:
                move, turn, steady = seen, seen_turn, True

        place = borne = ZERO
        if holder:  # Its motor takes the follower along within the step. That needs no lead.
            place = position_of(holder.node)
            borne = place - self.holder_place
            if not (steady and distance(borne, move) < LEAP + norm(own)):
                borne = own
        self.holder_place, self.borne = place, borne

        if steady:
            change = (move - borne - self.lead) * EASING
            change_turn = (own_turn - self.lead_turn) * EASING
            self.lead, self.lead_turn = self.lead + change, self.lead_turn + change_turn
            move, turn = move + change, turn + change_turn
        else:
            self.lead, self.lead_turn = move - borne, own_turn
        end = now.moved(self.lead + borne, self.lead_turn)

        x, y, z, origin, velocity, spin = vectors_of(self.local.motion)
        local = Pose(x, y, z, origin)
        pose = local.then(end)
        start = local.moved(velocity * -h, spin * -h).then(end.moved(-move, -turn))
        return *pose.rows(), (pose.origin - start.origin) / h, start.rotation_to(pose) / h


def _coasting(body: Body | None, h: float) -> tuple[Vector, Vector]:
    """The move and the turn that a body's velocity gives it in a step."""
    if body is None:
        return ZERO, ZERO
    move, turn = velocity_of(body.node) * h, spin_of(body.node) * h
    return (move, turn) if math.isfinite(norm(move) + norm(turn)) else (ZERO, ZERO)


class MountedFeed:
    """`polled` reads the targets in their mounts' frames."""

    def __init__(self, sim: Simulation, polled: PolledFeed) -> None:
        self._sim, self._polled = sim, polled
        self.seats: dict[Binding, Seat] = {}
        self.motion = np.empty((6, 3, 0))
        self.layout = 0
        """Changes when bindings get new columns."""
        self._stale = False
        self._looked = -1
        """`sim.disturbances`, when the targets' ancestors were last checked."""

    def drop_caches(self) -> None:
        self._looked = -1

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
        disturbed, self._looked = self._looked != self._sim.disturbances, self._sim.disturbances
        return [
            binding
            for binding, seat in self.seats.items()
            if (seat.mount.body and not seat.mount.body.alive)
            or (disturbed and binding.ancestors != seat.ancestors)
        ]

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        seat = self.seats[binding]
        return seat.local.stepped_matrix * seat.mount.matrix

    def sample(self, h: float) -> None:
        """After `polled` has been sampled."""
        if self._stale:
            self.arrange()
        if not self.seats:
            self.motion = np.empty((6, 3, 0)) if self.motion.size else self.motion
            return
        rows: list[Vector] = []
        for binding, seat in self.seats.items():
            seat.local.surge = binding.surge
            rows += seat.step(binding.holder, h)
        self.motion = rows_of(rows).reshape(-1, 6, 3).transpose(1, 2, 0).copy()

    def drift(self, binding: Binding) -> Vector:
        """After a step: how far its follower's holder took that beyond what was sampled."""
        if binding.holder is None or (seat := self.seats.get(binding)) is None:
            return ZERO
        return position_of(binding.holder.node) - seat.holder_place - seat.borne
