"""The floating follow for bones: each is a pendulum on a spring, and all are solved at once.

A bone's direction u strays from its keyed direction d by e = u - d, and

    e'' = (pull - a - drag * v) / L  -  (2 z w + drag) e'  -  w^2 e,     |u| = 1

where a and v are of its keyed tip, and L is its chain's length. So the tip of a whole chain follows
its keys as one mass on a spring, however many bones it has, and steady travel leaves it alone.
"""

import numpy as np

from followrig.base.spatial import TINY, Array, Flags, dot, quaternion_axes
from followrig.skeleton.springs.bones import arc, unit
from followrig.skeleton.springs.colliders import Placed
from followrig.skeleton.springs.solver import KeyedBones, Solver, Step

TAPER = 0.25
"""w goes as (the share of the chain up to a bone's tip)^-TAPER. Being stiffer near its root, a
chain bends in a curve, and a swing runs along it as a wave."""
LIMP_DAMPING = 0.4
"""Of the full damping, which a bone keeps with no strength, so that it comes to rest."""
PASSES = 3
"""Each takes a bone out of one collider."""
SLOP = 1e-3
"""Of a bone's length: a depth that is not worth a further pass."""
_ASKEW = np.array([[1.0], [-2.0], [3.0]]) * 1e-10


class FollowSolver(Solver):
    def _tune(self) -> None:
        super()._tune()
        self._omega = 2 * np.pi * self._setting("frequency") * self._bones.along**-TAPER
        self._ratio, self._drag = self._setting("damping_ratio"), self._setting("drag")
        self._least_cosine = np.cos(np.radians(self._setting("max_angle")))
        self._guessed = np.isnan(self._setting("radius"))

    def _solve(self, step: Step, keyed: KeyedBones, placed: Placed, carried: Flags) -> list[Array]:
        free, swing = self._swing(step, keyed)
        aim = _within_cone(free, keyed.aim, self._least_cosine)
        swing, free = _stopped(swing, aim - free), aim
        radius = self._padded((self._bones.radius * keyed.scale)[None])
        least = np.where(self._meets, radius, -np.inf)
        for done in range(PASSES + 1):
            turn = arc(keyed.aim, aim)
            tip = self._heads(keyed.head, quaternion_axes(turn)) + aim * keyed.length
            if done == PASSES:
                break
            gaps = placed.gaps(self._padded(tip))
            if not done and (gaps < least).any():
                least = np.minimum(least, self._allowed(placed.gaps(self._padded(keyed.tip))))
            depths = least - gaps
            depth = depths.max(1)[self._group, self._place] / keyed.length
            if not (depth > (SLOP if done else 1e-6)).any():
                break
            which = depths[self._group, :, self._place].argmax(1)
            aim = self._push_out(aim, placed.normals(tip, self._group, which), depth, keyed.length)
        return [aim, _stopped(swing, aim - free), turn, tip]

    def _swing(self, step: Step, keyed: KeyedBones) -> tuple[Array, Array]:
        """Directions and their `swing` after a step with nothing in the way."""
        state, h, reach = self.state, step.h, self._bones.reach * keyed.length
        stiffness = self._omega**2 * state.strength
        friction = np.maximum(np.sqrt(state.strength), LIMP_DAMPING)
        damping = 2 * self._ratio * self._omega * friction + self._drag
        rate = state.swing - (keyed.velocity - state.keyed_velocity) / reach
        rate -= state.aim * dot(state.aim, rate + (keyed.aim - state.keyed_aim) / h)
        stray = state.aim - state.keyed_aim
        push = (self._pull(step.gravity) - self._drag * keyed.velocity) / reach
        # The trapezoid rule neither gains nor loses energy, at any stiffness.
        implicit = damping * (h / 2) + stiffness * (h * h / 4)
        new_rate = (rate * (1 - implicit) + (push - stiffness * stray) * h) / (1 + implicit)
        return unit(keyed.aim + stray + (rate + new_rate) * (h / 2)), new_rate

    def _allowed(self, keyed_gaps: Array) -> Array:
        """Sizes that we guessed give way to the keyed pose, or it could never be reached."""
        floors = self._padded(np.where(self._guessed, 0, np.inf)[None])
        fitted = self._colliders.fitted[self._table][..., None]
        return np.maximum(keyed_gaps, np.where(fitted, -np.inf, floors))

    def _push_out(self, aim: Array, normal: Array, depth: Array, size: Array) -> Array:
        """Turn each tip to the right side of a plane, from the roots down: a tip moves all below.

        `depth` is in each bone's own `size`.
        """
        least = dot(aim, normal)[0] + np.maximum(depth, -2)
        pushed, shift = aim.copy(), np.zeros((3, len(size) + 1))
        for own in self._levels:
            above, axis, free = (
                v.take(i, -1) for v, i in ((shift, self._parent[own]), (normal, own), (aim, own))
            )
            pushed[:, own] = new = _within_cone(
                free, axis, least[own] - dot(above, axis)[0] / size[own]
            )
            shift[:, own] = above + (new - free) * size[own]
        return pushed


def _within_cone(aim: Array, axis: Array, least_cosine: Array) -> Array:
    """The nearest directions to `aim` that have at least this cosine with `axis`."""
    cosine = dot(aim, axis)
    if not (outside := cosine < least_cosine).any():
        return aim
    cosine, across = np.clip(least_cosine, -1, 1), aim + _ASKEW  # in case they are in line
    across -= axis * dot(across, axis)
    return np.where(outside, axis * cosine + unit(across) * np.sqrt(1 - cosine**2), aim)


def _stopped(rate: Array, push: Array) -> Array:
    """`rate` without its part against `push`."""
    result: Array = rate - push * (np.minimum(dot(rate, push), 0) / (dot(push, push) + TINY))
    return result
