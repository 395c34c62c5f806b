"""Works out the smallest limits that would track a clip, from the path of the target alone.

Peak accelerations overstate: a brief one, as at each LINEAR key, can be cut short for less than a
millimetre. So the drive law is run, as it acts near its target, under a ladder of limits on
acceleration. The speed and the force are then those of the lowest rung that tracks.
"""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from followrig.app.commands.check.trace import Goals, Trace, driven_axes
from followrig.base.spatial import (
    TINY,
    Array,
    displacement,
    gyroscopic_torque,
    length,
    to_local,
    to_world,
)
from followrig.follow.drive import Drive
from followrig.follow.law.constants import spring_gains
from followrig.rig.live.scene import RigScene
from followrig.targets.clip_feed import without_jumps

LIMITS = (
    *("max_speed", "max_acceleration", "max_force"),
    *("max_angular_speed", "max_angular_acceleration", "max_torque"),
)
PROMISED = np.array([0.001, math.radians(0.1)])[:, None, None]
"""Metres and radians, within which the advice tracks."""

_SHARE = 0.7
"""Of that, what the search may use. The rest is for a lag in turning, which moves the origin."""
_HEADROOM = 1.05
_OCTAVES, _ROUNDS, _RUNGS = 8, 2, 8
"""The search covers a factor of 2^8 below the peak, and ends within 2^(8 / 9^2) = 7%."""
_NOISE = np.array([1e-3, 0.1, 0, 2e-3, 0.2, 0])[:, None]
"""A peak below this is rounding: the clip does not call on that limit."""
_AT_ONCE = 500_000
"""Steps times followers, to bound the memory."""


@dataclass
class Advice:
    limits: dict[str, float]
    """Only those that the clip calls on."""
    untracked: float | None
    """When its target first jumps, if it does."""


def advise(scene: RigScene, traces: list[Trace]) -> dict[Trace, Advice]:
    """`traces` must be of followers that chase a node's animation."""
    advice: dict[Trace, Advice] = {}
    count = max(_AT_ONCE // len(traces[0].errors), 1) if traces else 1
    for first in range(0, len(traces), count):
        group = traces[first : first + count]
        advice |= zip(group, _Demand(scene, group).advice(), strict=True)
    return advice


class _Demand:
    """What the clips ask of some bodies that start at rest. Arrays are (steps, 2, 3, bodies)."""

    def __init__(self, scene: RigScene, traces: list[Trace]) -> None:
        self._h = h = 1 / scene.sim.rate
        self._nodes = [trace.built.body.node for trace in traces]
        self._masses = np.array([trace.heaviest for trace in traces])
        self._driven = driven_axes(trace.follower for trace in traces)
        self._gravity = np.array(scene.sim.gravity)[:, None]
        self._held = np.array([~np.isnan(t.errors[:, 0]) for t in traces]).T[:, None, None]
        gains = [spring_gains(cast(Drive, trace.follower.drive), h) for trace in traces]
        self._pull, self._drag = np.array(gains).T

        steps = np.arange(-1, len(traces[0].errors) + 2).clip(0)
        poses = Goals(scene, traces).at(steps)
        moves = displacement(poses[:-1], poses[1:])
        fed = without_jumps(moves / h)
        jumped = length((moves[1:-1] - fed * h) * self._driven) > PROMISED
        self._jumps = (jumped & self._held).any((1, 2))
        # A drive moves the centre of mass, which swings round the origin.
        origins = np.array([tuple(trace.built.body.origin) for trace in traces]).T
        arms = -to_world(origins, poses[1:-1])
        fed[:, 0] += np.diff(arms, axis=0) / h * ~jumped[:, 1]
        self._poses, self._velocities = poses[2:-1], fed * self._driven
        self._kicks = np.diff(self._velocities, axis=0, prepend=0) * self._held

    def advice(self) -> list[Advice]:
        top = np.log2(length(self._kicks).max(0) * _HEADROOM + TINY)
        span = float(_OCTAVES)
        for _ in range(_ROUNDS):
            span /= _RUNGS + 1
            rungs = top - span * np.arange(1, _RUNGS + 1)[:, None, None, None]
            top -= span * (self._chase(2**rungs) < _SHARE * PROMISED).cumprod(0).sum(0)
        slips = np.empty_like(self._kicks)
        self._chase(2**top, slips)
        peaks = self._peaks(slips) * _HEADROOM
        needed = peaks > _NOISE
        needed[5] &= needed[3] | needed[4]
        return [
            Advice(
                {name: _round_up(peaks[k, i]) for k, name in enumerate(LIMITS) if needed[k, i]},
                float(jumps.argmax() + 1) * self._h if jumps.any() else None,
            )
            for i, jumps in enumerate(self._jumps.T)
        ]

    def _chase(self, max_change: Array, slips: Array | None = None) -> Array:
        """The worst errors, if a step may change the velocity by `max_change`: (..., 2, 1, bodies).

        `slips` is filled with how far each step's velocity is from the target's.
        """
        error, slip = np.zeros((2, *max_change.shape[:-2], 3, max_change.shape[-1]))
        worst = np.zeros_like(error[..., 0, :])
        for step, kick in enumerate(self._kicks):
            change = kick + self._pull * error - self._drag * slip
            slip += change * (max_change / np.maximum(length(change), max_change)) - kick
            error -= slip * self._h
            np.maximum(worst, np.einsum("...in,...in->...n", error, error), worst)
            if slips is not None:
                slips[step] = slip
        return cast(Array, np.sqrt(worst)[..., None, :])

    def _peaks(self, slips: Array) -> Array:
        """(6, bodies), in the order of LIMITS."""
        nodes, h = self._nodes, self._h
        velocity = self._velocities + slips
        change = (self._kicks + np.diff(slips, axis=0, prepend=0)) / h
        dampings = np.array([(n.get_linear_damping(), n.get_angular_damping()) for n in nodes])
        kept = np.maximum((1 - dampings.T[:, None]) ** h, 0.01)
        applied = change + velocity * (1 / kept - 1) / h
        force = (applied[:, 0] - self._gravity * self._driven[0]) * self._masses
        moments = np.array([tuple(n.get_inertia() / n.get_mass()) for n in nodes]).T * self._masses
        torque = to_local(applied[:, 1], self._poses) * moments
        torque -= gyroscopic_torque(moments, to_local(velocity[:, 1], self._poses))
        six = velocity[:, 0], change[:, 0], force, velocity[:, 1], change[:, 1], torque
        return np.array([(length(one) * self._held[:, 0]).max((0, 1)) for one in six])


def _round_up(value: float) -> float:
    """To three figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return float(f"{math.ceil(value / unit - 1e-9) * unit:.3g}")
