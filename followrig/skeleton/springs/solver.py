"""One step of many groups' bones, side by side in one set of arrays, whatever their law."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from operator import is_not

import numpy as np

from followrig.base.spatial import (
    IDENTITY,
    TINY,
    Array,
    Flags,
    Indices,
    length,
    quaternion_axes,
    to_world,
)
from followrig.skeleton.columns import joined, renumber, shared
from followrig.skeleton.hierarchy import hops, summed
from followrig.skeleton.springs.bones import in_frames, in_world, scales, unit
from followrig.skeleton.springs.colliders import Placed
from followrig.skeleton.springs.group import Group


@dataclass
class Step:
    """Of all groups."""

    h: float
    gravity: Array
    before: Array
    frames: Array
    """(4, 3, n), at its start and at its end."""


@dataclass
class KeyedBones:
    """The bones as their animation has them, at the end of a step."""

    head: Array
    aim: Array
    length: Array
    scale: Array
    tip: Array
    velocity: Array


class Solver(ABC):
    """A cache, for groups that obey one law. Their state is a view of its arrays.

    `frames` gives where each group's frames begin among all, and `joints` where its skeleton does.
    """

    def __init__(
        self, groups: Sequence[Group], frames: Indices, joints: Indices, solid: Sequence[Flags]
    ) -> None:
        """`solid` says which of each group's colliders count."""
        self.state = shared([group.state.bones for group in groups])
        self._bones = bones = joined([group.bones for group in groups])
        counts = [len(group.bones.joint) for group in groups]
        self.starts = np.cumsum([0, *counts[:-1]])
        self._group = group = np.repeat(range(len(groups)), counts)
        self._place = np.arange(len(group)) - self.starts[group]
        self._frames, self._joints = frames[group] + bones.joint, joints[group] + bones.joint
        self._parent = renumber([each.bones.parent for each in groups], counts)
        self._hops, self._hangs = hops(self._parent), self._parent >= 0
        self.roots = self._frames[
            summed(np.arange(len(group), dtype=float) * ~self._hangs, self._hops).astype(np.intp)
        ]
        """For each bone, the frame of its chain's root."""
        moved = [np.flatnonzero(each.carriers >= 0) for each in groups]
        self._moved = np.concatenate(
            [own + start for own, start in zip(moved, joints, strict=True)]
        )
        self._carriers = renumber([each.carriers[each.carriers >= 0] for each in groups], counts)
        depths = summed(np.ones(len(group)), self._hops)
        self._levels = [np.flatnonzero(depths == depth) for depth in np.unique(depths)]
        self._groups, self._first_frames = groups, frames[group]
        self._tune()

        self._colliders = joined([each.colliders for each in groups])
        widths = [len(each.colliders.frame) for each in groups]
        self._floors = np.cumsum([0, *widths[:-1]])
        self._collider_frames = np.repeat(frames, widths) + self._colliders.frame
        self._table = np.minimum(self._floors[:, None] + np.arange(max(widths)), sum(widths) - 1)
        self._meets = np.zeros((len(groups), max(widths), max(counts)), bool)
        for own, each, counted in zip(self._meets, groups, solid, strict=True):
            own[: len(counted), : len(each.meets)] = (each.meets & counted).T

    def step(self, step: Step, floors: Array, awake: Flags, jumped: Flags) -> Array:
        """Returns each group's greatest turn."""
        if any(map(is_not, self._settings, (group.settings for group in self._groups))):
            self._tune()
        state, own = self.state, step.frames.take(self._frames, -1)
        line = to_world(self._bones.tip, own)
        size, tip = length(line)[0] + TINY, own[3] + line
        keyed = KeyedBones(
            own[3], line / size, size, scales(own), tip, (tip - state.keyed_tip) / step.h
        )
        carried = jumped[self._group]
        if jumped.any():
            self._carry(np.flatnonzero(carried), step, keyed)
        holders = step.frames.take(self._collider_frames, -1)
        holders[..., self._floors] = IDENTITY
        self._colliders.start[:, self._floors], self._colliders.end[:, self._floors] = floors
        new = self._solve(step, keyed, Placed(self._colliders, holders, self._table), carried)
        turned = np.maximum.reduceat(np.abs(new[0] - state.aim).max(0), self.starts)
        state.last_turn[:] = state.turn
        where = True if awake.all() else awake[self._group]
        for kept, value in zip((state.aim, state.swing, state.turn, state.tip), new, strict=True):
            np.copyto(kept, value, where=where)
        state.keyed_aim[:], state.keyed_tip[:] = keyed.aim, tip
        state.keyed_velocity[:] = keyed.velocity
        return turned

    def show(self, joints: Array, behind: float) -> None:
        """Turn these joints as the bones were turned `behind` (0 to 1) of their last step ago."""
        state = self.state
        turn = state.turn + (state.last_turn - state.turn) * behind
        turn *= state.blend
        turn[0] += 1 - state.blend
        axes, heads = quaternion_axes(turn), joints[3].take(self._joints, -1)
        moved = joints.take(self._moved, -1)
        moved[3] -= heads.take(self._carriers, -1)
        moved = to_world(moved, axes.take(self._carriers, -1))
        moved[3] += self._heads(heads, axes).take(self._carriers, -1)
        joints[..., self._moved] = moved

    @abstractmethod
    def _solve(self, step: Step, keyed: KeyedBones, placed: Placed, carried: Flags) -> list[Array]:
        """The new `aim`, `swing`, `turn` and `tip`."""

    def _tune(self) -> None:
        """Take in the groups' settings."""
        self._settings = [group.settings for group in self._groups]
        self._bones.radius = np.concatenate([each.bones.radius for each in self._groups])
        self._weight, self._wind = self._setting("gravity"), self._setting("wind")

    def _setting(self, name: str) -> Array:
        """For each bone, with NaN for None."""
        values = np.array([getattr(each.settings, name) for each in self._groups], float)
        return values.T.take(self._group, -1)

    def _pull(self, gravity: Array) -> Array:
        """As with a follower, it is strength that bears a bone's weight."""
        result: Array = gravity * (1 + (self._weight - 1) * self.state.strength) + self._wind
        return result

    def _heads(self, keyed: Array, axes: Array) -> Array:
        """Where the bones begin, when each is turned to these axes."""
        offset = (keyed - keyed.take(self._parent, -1)) * self._hangs
        return keyed + summed(to_world(offset, axes.take(self._parent, -1)) - offset, self._hops)

    def _carry(self, own: Indices, step: Step, keyed: KeyedBones) -> None:
        """Take some bones along with their roots, as if those had kept their course."""
        state, roots = self.state, self.roots[own]
        start, end = step.before[..., roots], step.frames[..., roots]
        for vectors in (state.aim, state.keyed_aim, state.swing, state.keyed_velocity):
            sizes = length(vectors[:, own])
            moved = to_world(in_frames(vectors[:, own] + start[3], start), end)
            vectors[:, own] = unit(moved) * sizes
        keyed.velocity[:, own] = state.keyed_velocity[:, own]
        state.tip[:, own] = in_world(in_frames(state.tip[:, own], start), end)
        state.tip[:, own] -= keyed.velocity[:, own] * step.h

    def _padded(self, values: Array) -> Array:
        """(rows, bones) as (groups, rows, b)."""
        padded = np.zeros((len(self._meets), len(values), self._meets.shape[2]))
        padded[self._group, :, self._place] = values.T
        return padded
