"""All the ragdolls of one world, stepped together."""

from collections.abc import Sequence
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np

from followrig.physics.joints import Assembly, hasten_sleep, impacts
from followrig.physics.world import World
from followrig.rigs.ragdoll import law
from followrig.rigs.ragdoll.columns import MUSCLE, PIN, renumber, share
from followrig.rigs.ragdoll.doll import Doll
from followrig.rigs.ragdoll.posing import Posing
from followrig.spatial import Array, dot, to_local

RISE_TIME = 0.6
"""Seconds for strength to go from 0 to 1, however suddenly it is set."""
PIVOT_SLACK = 5e-4
"""Sizes that a clip may move a pivot before Bullet is told."""
DOWN, UP = 0.08, 0.025
"""Sizes, rms over the mass. A weak body this far from its driver is down; this near, up again."""
WEAK = 0.5
"""The mean pin below which a body can be down, rather than merely held back."""
STILL, STILL_TIME = 0.025, 0.5
"""A fallen body lies still after so many seconds with an rms speed under STILL * sqrt(g * size)."""
FELT = 0.05
"""The least new weakness that makes a contact a hit."""


class Member(Protocol):
    _doll: Doll

    def remove(self) -> None: ...
    def _report_hit(self, part: int, impulse: float) -> None: ...
    def _report_down(self, down: bool) -> None: ...


class Troupe:
    _of_worlds: "WeakValueDictionary[int, Troupe]" = WeakValueDictionary()

    def __init__(self, world: World) -> None:
        self._world = world
        self._members: list[Member] = []
        self._layout: _Layout | None = None

    @classmethod
    def of(cls, world: World) -> "Troupe":
        return cls._of_worlds.setdefault(id(world), cls(world))

    def add(self, member: Member) -> None:
        world = self._world
        if not self._members:
            world._solvers.append(self._solve)
            world._parts[self._close] = None
            world.on_step.connect(self._feel)
            world.on_frame.connect(self._show)
        self._members.append(member)
        self.changed()

    def discard(self, member: Member) -> None:
        world = self._world
        self._members.remove(member)
        self.changed()
        if not self._members:
            world._solvers.remove(self._solve)
            world._parts.pop(self._close, None)
            world.on_step.disconnect(self._feel)
            world.on_frame.disconnect(self._show)

    def changed(self) -> None:
        self._layout = None

    def _arranged(self) -> "_Layout":
        if self._layout is None:
            self._layout = _Layout(self._world, tuple(self._members))
        return self._layout

    def _solve(self) -> None:
        self._arranged().solve()

    def _feel(self, world: World) -> None:
        self._arranged().feel()

    def _show(self, world: World) -> None:
        self._arranged().show(world._behind)

    def _close(self) -> None:
        for member in reversed(self._members.copy()):
            member.remove()


def show_alone(member: Member) -> None:
    """Pose one visible Actor now. Its troupe must be told that it has changed."""
    _Layout(member._doll.world, [member]).show(0.0)


class _Layout:
    """The members side by side in one set of arrays. Made anew when any comes, goes or breaks."""

    def __init__(self, world: World, members: Sequence[Member]) -> None:
        self._world, self._members = world, members
        self._dolls = dolls = [member._doll for member in members]
        self._parts = share([doll.parts for doll in dolls])
        counts = [len(doll.bodies) for doll in dolls]
        self._starts = np.cumsum([0, *counts[:-1]])
        bodies = [body for doll in dolls for body in doll.bodies]
        self._places = {
            body.node.this: (number, part)
            for number, doll in enumerate(dolls)
            for part, body in enumerate(doll.bodies)
        }
        self._alive = np.array([body.alive for body in bodies])
        weights = self._parts.mass * self._alive + 1e-12
        self._weights = weights / np.repeat(np.add.reduceat(weights, self._starts), counts)

        held = [{p: joint for p, joint in doll.joints.items() if joint.alive} for doll in dolls]
        self._joints = [joint for joints in held for joint in joints.values()]
        self._children = renumber([list(joints) for joints in held], counts)
        self._parents = renumber([doll.parents for doll in dolls], counts)[self._children]
        parents = np.full(len(bodies), -1)
        parents[self._children] = self._parents
        self._assembly = Assembly(bodies, self._joints)
        self._posing = Posing(dolls, self._parts, parents)

        self._bindings = [binding for doll in dolls for binding in doll.bindings]
        self._bound = renumber([range(len(doll.bindings)) for doll in dolls], counts)
        self._feed_layout, self._columns = -1, self._bound
        self._still_for = np.zeros(len(dolls))
        self._fresh = [doll for doll in dolls if doll.fresh]

    def solve(self) -> None:
        parts, h = self._parts, self._world.step_size
        self._read_targets()
        while self._fresh:
            self._fresh.pop().begin()
        np.minimum(parts.strength, parts.level + h / RISE_TIME, parts.level)
        np.maximum(parts.weakness - parts.healing * h, 0, parts.weakness)
        power = parts.power * self._alive
        pose = self._assembly.poses()
        if parts.down.any():
            self._settle((pose[3] - parts.before[3]) / h, h)
        parts.before[:] = pose
        target = law.body_targets(parts, h)
        if power[PIN].any():
            gravity = np.array(tuple(self._world.gravity))[:, None]
            velocity = self._assembly.velocities()
            self._assembly.set_velocities(
                law.pinned_velocities(parts, power[PIN], pose, velocity, target, gravity, h)
            )
        if self._joints:
            self._assembly.set_motors(
                *law.muscle_motors(parts, power[MUSCLE], self._children, self._parents, pose, h)
            )
            self._move_pivots(power)
        self._watch(target[3] - target[4] * h - pose[3], power[PIN])

    def feel(self) -> None:
        """Weaken the parts near whatever has just struck one."""
        for own, other, impulse, point in impacts(self._world.bullet, self._places):
            number, part = self._places[own]
            doll = self._dolls[number]
            if self._places.get(other, (-1,))[0] == number or doll.harm(impulse) < FELT:
                continue
            # The greater, not the sum: a scrape makes new contacts at every step.
            weakening = doll.weakening(doll.nearness(point), impulse)
            if (weakening - doll.parts.weakness).max() >= FELT:
                np.maximum(doll.parts.weakness, weakening, doll.parts.weakness)
                self._members[number]._report_hit(part, impulse)

    def show(self, behind: float) -> None:
        self._posing.show(self._assembly.poses(), behind)

    def _read_targets(self) -> None:
        feeds = self._world._feeds
        if self._feed_layout != feeds.layout:
            self._feed_layout, self._columns = feeds.layout, feeds.columns(self._bindings)
        whole = len(self._bound) == len(self._alive)
        self._parts.target[..., slice(None) if whole else self._bound] = feeds.motion.take(
            self._columns, -1
        )

    def _move_pivots(self, power: Array) -> None:
        """Clips that translate a joint, or turn a bodiless one, move a pivot on its parent."""
        parts, own = self._parts, self._children
        parent = parts.target[:4].take(self._parents, -1)
        acted = to_local(parts.target[3].take(own, -1) - parent[3], parent)
        pivot = parts.pivot.take(own, -1)
        pivot += (acted - pivot) * law.liveliness(power)[own]
        parts.pivot[:, own] = pivot
        moved = pivot - parts.pivot_set.take(own, -1)
        for joint in np.flatnonzero(dot(moved, moved) > (PIVOT_SLACK * parts.size[own]) ** 2):
            parts.pivot_set[:, own[joint]] = pivot[:, joint]
            self._joints[joint].move_pivot(pivot[:, joint] - parts.centre[:, self._parents[joint]])

    def _settle(self, velocity: Array, h: float) -> None:
        """Send to sleep those that lie still, or the solver's noise would rock them for ever."""
        parts, gravity = self._parts, self._world.gravity.length()
        squared = dot(velocity, velocity)[0] / parts.size * self._weights
        slow = np.add.reduceat(squared, self._starts) < STILL**2 * gravity
        self._still_for = (self._still_for + h) * slow * parts.down[self._starts]
        for number in np.flatnonzero(self._still_for > STILL_TIME).tolist():
            self._still_for[number] = STILL_TIME * 0.8
            hasten_sleep(self._dolls[number].bodies)

    def _watch(self, gap: Array, pin: Array) -> None:
        """Notice who has gone down, or is up again."""
        each = np.stack([dot(gap, gap)[0] / self._parts.size**2, pin]) * self._weights
        squared, pinned = np.add.reduceat(each, self._starts, 1)
        stays = (squared > UP**2) | (pinned == 0)
        was = self._parts.down[self._starts] > 0
        down = np.where(was, stays, (squared > DOWN**2) & (pinned < WEAK))
        for number in np.flatnonzero(down != was).tolist():
            self._members[number]._report_down(bool(down[number]))
