"""The Verlet step that VRMC_springBone describes, from the roots down."""

from functools import cached_property

import numpy as np

from followrig.base.spatial import (
    Array,
    Flags,
    Indices,
    dot,
    quaternion_axes,
    quaternion_product,
    to_world,
)
from followrig.skeleton.columns import joined
from followrig.skeleton.springs.bones import arc, in_frames, in_world, unit
from followrig.skeleton.springs.colliders import Placed
from followrig.skeleton.springs.group import VrmSettings
from followrig.skeleton.springs.solver import KeyedBones, Solver, Step

VRM_RATE = 60.0
"""The spec's drag is for each frame, of no stated length. At this many a second we match it."""


class VrmSolver(Solver):
    @cached_property
    def _vrm(self) -> VrmSettings:
        return joined([group.vrm for group in self._groups if group.vrm])

    def _solve(self, step: Step, keyed: KeyedBones, placed: Placed, carried: Flags) -> list[Array]:
        state, vrm = self.state, self._vrm
        tip, swing = self._in_centres(step, np.flatnonzero((vrm.centre >= 0) & ~carried))
        # At any other rate, a tip keeps the same share of its speed and drifts at the same pace.
        drag = np.maximum(vrm.drag, 1e-6)
        kept = (1 - drag) ** (VRM_RATE * step.h)
        gain = step.h * (1 - kept) / drag
        pull = vrm.gravity * keyed.scale + self._pull(step.gravity) / VRM_RATE
        new = tip + swing * kept + pull * gain
        stiffness = vrm.stiffness * keyed.scale * state.strength * gain
        head, aim = keyed.head.copy(), keyed.aim.copy()
        turn = np.repeat(np.eye(4, 1), len(gain), 1)
        for own in self._levels:
            if self._hangs[own[0]]:
                above = self._parent[own]
                axes, offset = quaternion_axes(turn[:, above]), head[:, own] - keyed.head[:, above]
                head[:, own] = head[:, above] + to_world(offset, axes)
                aim[:, own], turn[:, own] = to_world(aim[:, own], axes), turn[:, above]
            rest = aim[:, own]
            new[:, own] += rest * stiffness[own]
            aim[:, own] = self._constrain(new, own, head[:, own], keyed, placed)
            turn[:, own] = quaternion_product(arc(rest, aim[:, own]), turn[:, own])
        return [aim, new - tip, turn * np.copysign(1, dot(turn, state.turn)), new]

    def _in_centres(self, step: Step, own: Indices) -> tuple[Array, Array]:
        """The tips and their last moves, with some taken along by the space that they are in."""
        tip, swing = self.state.tip.copy(), self.state.swing.copy()
        if len(own):
            centres = self._first_frames[own] + self._vrm.centre[own]
            start, end = step.before[..., centres], step.frames[..., centres]
            last = in_world(in_frames(tip[:, own] - swing[:, own], start), end)
            tip[:, own] = in_world(in_frames(tip[:, own], start), end)
            swing[:, own] = tip[:, own] - last
        return tip, swing

    def _constrain(
        self, tips: Array, own: Indices, head: Array, keyed: KeyedBones, placed: Placed
    ) -> Array:
        """Give some bones their length. Each collider pushes once, in the file's order."""
        groups, places = self._group[own], self._place[own]
        radius, waiting = self._bones.radius[own] * keyed.scale[own], self._meets[groups, :, places]
        while True:
            aim = unit(tips[:, own] - head)
            tips[:, own] = head + aim * keyed.length[own]
            if not waiting.any():
                return aim
            depths = (
                radius[:, None] - placed.gaps(self._padded(tips))[groups, :, places]
            ) * waiting
            which = (depths > 0).argmax(1)
            push = np.maximum(depths[range(len(own)), which], 0)
            tips[:, own] += placed.normals(tips[:, own], groups, which) * push
            waiting &= (push > 0)[:, None] & (np.arange(waiting.shape[1]) > which[:, None])
