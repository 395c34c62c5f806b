"""All the ragdolls of one world, stepped together."""

from collections.abc import Sequence
from typing import ClassVar, Protocol
from weakref import WeakValueDictionary

import numpy as np
from panda3d.core import PandaNode

from followrig.base.spatial import TINY, Array, dot, to_local
from followrig.bullet.barriers import put_back
from followrig.joints.ball_joint import Assembly, hasten_sleep, touches
from followrig.ragdoll import muscles
from followrig.ragdoll.bodies import Doll
from followrig.ragdoll.posing import Posing
from followrig.ragdoll.settling import Settling
from followrig.ragdoll.state import PIN, renumber, share
from followrig.ragdoll.unsticking import FAR, Escape
from followrig.targets.system import Targets
from followrig.world.world import Unported, World

RISE_TIME = 0.8
"""Seconds for strength to go from 0 to 1, however suddenly it is set."""
SHOCK_TIME = 0.25
"""Seconds in which the deepest shock of a hit passes."""
PIVOT_SLACK = 5e-4
"""Sizes that a clip may move a pivot before Bullet is told."""
DOWN, UP = 0.08, 0.025
"""Sizes, rms over the mass. A weak body this far from its driver is down; this near, up again."""
WEAK = 0.5
"""The mean pin below which a body can be down, rather than merely held back."""
JUMP, HASTE_TIME = 0.02, 0.3
"""A driver's joint that lands so many sizes off its course has jumped, as when a clip is changed.
For so many seconds the body hurries after it."""
GRIP, PINNED_GRIP = 0.8, 0.15
"""Friction. A pinned foot must slide, or the pins above it wedge it wherever it came down."""
FELT = 0.05
"""The least new weakness that makes a contact a hit."""
SAFE = 0.7
"""Of a part's core. One whose depth in a barrier and move in a step sum to less crossed nothing."""
DOUBT, MEMORY = 0.5, 0.9
"""Bullet understates a deep contact, and may drop it for a step. So a touch counts as deeper by
this share of the safe distance, and this share of a depth is still assumed a step later."""


class Member(Protocol):
    _doll: Doll

    def remove(self) -> None: ...
    def _report_hit(self, part: int, impulse: float) -> None: ...
    def _report_down(self, down: bool) -> None: ...


class Troupe:
    _of_worlds: ClassVar["WeakValueDictionary[int, Troupe]"] = WeakValueDictionary()

    def __init__(self, world: World) -> None:
        self._world = world
        self._members: list[Member] = []
        self._layout: _Layout | None = None
        self._escapes: dict[Doll, Escape] = {}

    @classmethod
    def of(cls, world: World) -> "Troupe":
        return cls._of_worlds.setdefault(id(world), cls(world))

    def add(self, member: Member) -> None:
        world = self._world
        if not self._members:
            world._impl.shared(Unported).solvers.append(self._solve)
            world._impl.shared(Unported).parts[self._close] = None
            world.on_step.connect(self._feel)
            world.on_frame.connect(self._show)
        self._members.append(member)
        self.changed()

    def discard(self, member: Member) -> None:
        world = self._world
        self._members.remove(member)
        self._escapes.pop(member._doll, None)
        self.changed()
        if not self._members:
            world._impl.shared(Unported).solvers.remove(self._solve)
            world._impl.shared(Unported).parts.pop(self._close, None)
            world.on_step.disconnect(self._feel)
            world.on_frame.disconnect(self._show)

    def changed(self) -> None:
        self._layout = None

    def _arranged(self) -> "_Layout":
        if self._layout is None:
            self._layout = _Layout(self._world, tuple(self._members))
        return self._layout

    def _solve(self) -> None:
        self._arranged().solve(self._escapes)

    def _feel(self, world: World) -> None:
        self._arranged().feel()

    def _show(self, world: World) -> None:
        self._arranged().show(world._impl.behind)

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
        self._counts = counts = [len(doll.bodies) for doll in dolls]
        self._starts = np.cumsum([0, *counts[:-1]])
        self._bodies = bodies = [body for doll in dolls for body in doll.bodies]
        self._hulls = [hull for doll in dolls for hull in doll.hulls]
        self._safe = SAFE * np.array([hull.core for hull in self._hulls])
        self._depths = np.zeros(len(bodies))
        """Of each part in barriers at the last step: above 0 if it touched one."""
        self._assumed = np.zeros(len(bodies))
        self._places: dict[PandaNode, tuple[int, int]] = {
            body.node: (number, part)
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
        self._settling = Settling(self._parts, self._weights, self._starts)
        self._fresh = [doll for doll in dolls if doll.fresh]

    def solve(self, escapes: dict[Doll, Escape]) -> None:
        parts, h = self._parts, self._world.step_size
        self._read_targets(h)
        while self._fresh:
            self._fresh.pop().begin()
        np.minimum(parts.strength, parts.level + h / RISE_TIME, out=parts.level)
        np.maximum(parts.weakness - parts.healing * h, 0, out=parts.weakness)
        np.maximum(parts.shock - h / SHOCK_TIME, 0, out=parts.shock)
        power = parts.power * self._alive
        pin, muscle = power * (1 - parts.shock)
        pose = parts.before[:] = self._assembly.poses()
        target = muscles.body_targets(parts, h)
        gravity = np.array(tuple(self._world.gravity))[:, None]
        velocity = self._assembly.velocities()
        for number in np.flatnonzero(self._settling.step(pose[3], velocity, gravity, h)).tolist():
            hasten_sleep(self._dolls[number].bodies)
        if power[PIN].any():
            velocity = muscles.pinned_velocities(parts, pin, pose, velocity, target, gravity, h)
        self._assembly.set_velocities(velocity)
        grip = np.where(power[PIN] > WEAK, PINNED_GRIP, GRIP)
        for part in np.flatnonzero(grip != parts.grip).tolist():
            parts.grip[part] = grip[part]
            self._assembly.set_friction(part, float(grip[part]))
        if self._joints:
            self._assembly.set_motors(
                *muscles.muscle_motors(parts, muscle, self._children, self._parents, pose, h)
            )
            self._move_pivots(power)
        gap = target[3] - target[4] * h - pose[3]
        squared = dot(gap, gap)[0] / parts.size**2
        self._watch(squared, power[PIN])
        self._free(escapes, np.sqrt(squared + TINY) * (power[PIN] > WEAK), target, h)

    def feel(self) -> None:
        """Put back what went through a barrier, and weaken the parts near any that was struck."""
        impacts, depths = touches(self._world.bullet, self._places)
        self._confine(depths)
        for own, other, impulse, point in impacts:
            number, part = self._places[own]
            doll = self._dolls[number]
            if self._places.get(other, (-1,))[0] == number or doll.harm(impulse) < FELT:
                continue
            # The greater, not the sum: a scrape makes new contacts at every step.
            weakening = doll.weakening(doll.nearness(point), impulse)
            if (weakening - doll.parts.weakness).max() >= FELT:
                np.maximum(doll.parts.weakness, weakening, out=doll.parts.weakness)
                doll.startle(weakening)
                self._members[number]._report_hit(part, impulse)

    def show(self, behind: float) -> None:
        self._posing.show(self._assembly.poses(), behind)

    def _read_targets(self, h: float) -> None:
        feeds = self._world._impl.shared(Targets)
        if self._feed_layout != feeds.layout:
            self._feed_layout, self._columns = feeds.layout, feeds.columns(self._bindings)
        parts, whole = self._parts, len(self._bound) == len(self._alive)
        course = parts.target[3] + parts.target[4] * h
        bound = slice(None) if whole else self._bound
        parts.target[..., bound] = feeds.motion.take(self._columns, -1)
        off = parts.target[3] - course
        jumped = np.add.reduceat(dot(off, off)[0] > (JUMP * parts.size) ** 2, self._starts)
        parts.haste[:] = np.where(np.repeat(jumped, self._counts), HASTE_TIME, parts.haste - h)

    def _move_pivots(self, power: Array) -> None:
        """Clips that translate a joint, or turn a bodiless one, move a pivot on its parent."""
        parts, own = self._parts, self._children
        parent = parts.target[:4].take(self._parents, -1)
        acted = to_local(parts.target[3].take(own, -1) - parent[3], parent)
        pivot = parts.pivot.take(own, -1)
        pivot += (acted - pivot) * muscles.liveliness(power)[own]
        parts.pivot[:, own] = pivot
        moved = pivot - parts.pivot_set.take(own, -1)
        for joint in np.flatnonzero(dot(moved, moved) > (PIVOT_SLACK * parts.size[own]) ** 2):
            parts.pivot_set[:, own[joint]] = pivot[:, joint]
            self._joints[joint].move_pivot(pivot[:, joint] - parts.centre[:, self._parents[joint]])

    def _confine(self, touched: list[tuple[PandaNode, float]]) -> None:
        self._depths = depths = np.zeros(len(self._bodies))
        for node, depth in touched:
            number, part = self._places[node]
            index = self._starts[number] + part
            depths[index] = max(depths[index], depth, TINY)
        self._assumed = np.maximum(
            depths + DOUBT * self._safe * (depths > 0), self._assumed * MEMORY
        )
        reach = self._assembly.speeds() * self._world.step_size + self._assumed
        for index in np.flatnonzero((reach > self._safe) & self._alive).tolist():
            start = self._parts.before[3, :, index]
            put_back(self._world.bullet, self._bodies[index], start, self._hulls[index])

    def _free(self, escapes: dict[Doll, Escape], gaps: Array, target: Array, h: float) -> None:
        for number in np.flatnonzero(np.maximum.reduceat(gaps, self._starts) > FAR).tolist():
            if (doll := self._dolls[number]) not in escapes:
                escapes[doll] = Escape(doll)
        for doll in list(escapes):
            start = self._starts[self._dolls.index(doll)]
            own = slice(start, start + len(doll.bodies))
            if not escapes[doll].step(gaps[own], self._depths[own], target[:4, :, own], h):
                escapes.pop(doll).end()

    def _watch(self, gaps: Array, pin: Array) -> None:
        """Notice who has gone down, or is up again. `gaps` are in sizes, squared."""
        each = np.stack([gaps, pin]) * self._weights
        squared, pinned = np.add.reduceat(each, self._starts, 1)
        stays = (squared > UP**2) | (pinned == 0)
        was = self._parts.down[self._starts] > 0
        down = np.where(was, stays, (squared > DOWN**2) & (pinned < WEAK))
        for number in np.flatnonzero(down != was).tolist():
            self._members[number]._report_down(bool(down[number]))
