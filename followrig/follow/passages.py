"""Lets a follower pass through the level: through the frame that it starts wedged in, or all of it.

It passes only while it is driven, so one that is let go never falls through its floor.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import hypot, inf
from typing import Any

from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, as_vector
from followrig.bullet.filters import Release
from followrig.bullet.queries import is_static
from followrig.bullet.reading import is_dynamic
from followrig.bullet.scene_graph import net_transform
from followrig.collision.mover import Mover
from followrig.collision.narrow_phase.space import box_about
from followrig.collision.wedging import JOIN, Surroundings
from followrig.follow.drive import Drive
from followrig.follow.follower import Follower
from followrig.follow.offsets import hinge_of
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


@saved("followers.passage")
@dataclass(slots=True)
class Passage:
    whole_level: bool = False
    passed: list[Any] = field(default_factory=list)
    """The static bodies that it passes through. More join as it comes to them."""
    solid: list[Any] = field(default_factory=list)
    """Those that it has come to, and that are no part of its frame."""
    home: LPoint3f | None = None
    """Where it started, if it passes only near there. A whole level may be one mesh."""


SavedPassages = tuple[list[Any], dict[Any, Passage], dict[Any, Passage]]


class Passages(System):
    """It is in the step only while some follower is new, or has a passage."""

    feature = Feature.JOINTS  # After the rigs, which put their bodies in place.

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._new: dict[Follower, None] = {}
        """Those that have yet to be driven for a step, and may turn out to be wedged."""
        self._frames: dict[Follower, Passage] = {}
        self._levels: dict[Follower, Passage] = {}
        """Of those that were wedged, and of those that are to pass through everything."""
        self._releases: dict[Follower, dict[PandaNode, Release]] = {}
        self.drop_caches()

    def drop_caches(self) -> None:
        self._movers: dict[Follower, Mover] = {}
        self._rounded: tuple[object, list[Any]] = None, []

    def add(self, follower: Follower) -> None:
        self._new[follower] = None

    def update(self, follower: Follower) -> None:
        """Take up a change to a follower."""
        if follower.removed:
            for table in (self._new, self._frames, self._levels, self._movers):
                table.pop(follower, None)
        elif not follower.through_level:
            self._levels.pop(follower, None)
        elif follower not in self._levels:
            self._levels[follower] = Passage(whole_level=True)
        if self._levels or self._frames or self._releases:
            self._link(follower)
        if (follower in self._new and follower.active) or follower in self._levels:
            self._sim.add(self)

    def prepare(self) -> None:
        if due := [follower for follower in self._new if follower.active]:
            self._sim.level.note_user_code()  # A rig may just have moved its static bodies.
            new = set(self._sim.level.arrivals())
            self._new = {follower: None for follower in self._new if not follower.active}
            for follower in due:
                if not (follower.through_level or _is_held(follower, follower.body.node in new)):
                    self._look_for_frame(follower)
                self._look_ahead(follower)
        if not (self._frames or self._levels):
            self._sim.discard(self)

    def constrain(self) -> None:
        for follower in self._frames | self._levels:
            if follower.body.node.is_active() and follower.active:
                self._look_ahead(follower)
                if follower.hinge is None and follower in self._frames:
                    self._look_for_hinge(follower)

    def save(self) -> SavedPassages:
        def by_node(table: dict[Follower, Passage]) -> dict[Any, Passage]:
            return {f.body.node: self._pruned(passage) for f, passage in table.items()}

        return [f.body.node for f in self._new], by_node(self._frames), by_node(self._levels)

    def load(self, state: SavedPassages | None, followers: dict[PandaNode, Follower]) -> None:
        """For these followers. Others keep what they have."""
        new, frames, levels = state = state or ([], {}, {})
        for node, follower in followers.items() if any((*state, self._releases, self._new)) else ():
            self._new.pop(follower, None)
            for table, stored in ((self._frames, frames), (self._levels, levels)):
                table.pop(follower, None)
                if node in stored:
                    table[follower] = self._pruned(stored[node])
            self._link(follower)
        self._new |= {followers[node]: None for node in new if node in followers}
        needed = self._frames or self._levels or any(follower.active for follower in self._new)
        (self._sim.add if needed else self._sim.discard)(self)

    def _pruned(self, passage: Passage) -> Passage:
        return replace(passage, passed=self._left(passage.passed), solid=self._left(passage.solid))

    def _left(self, nodes: Iterable[Any]) -> list[Any]:
        return list(filter(self._sim.bodies.attached.__contains__, nodes))

    def _surroundings(self, follower: Follower) -> Surroundings:
        mover = self._movers.get(follower) or Mover(follower.body.node, self._sim.step_size)
        if follower in self._frames or follower in self._levels:
            self._movers[follower] = mover
        return Surroundings(self._sim.bullet, self._sim.level.index, mover)

    def _look_for_frame(self, follower: Follower) -> None:
        wedging = self._surroundings(follower).wedging(as_vector(self._sim.up))
        if wedging is None:
            return
        needed = [] if self._holds_itself_up(follower) else wedging.floors
        passed = [body for body in wedging.frame if body not in needed]
        solid = [body for body in wedging.floors if body not in passed]
        home = LPoint3f(follower.body.path.get_pos(NodePath())) if wedging.one_sided else None
        self._frames[follower] = Passage(False, passed, solid, home)

    def _look_for_hinge(self, follower: Follower) -> None:
        """With no frame to hold it, a door that is pulled by its middle slips round a crate."""
        assert follower.binding is not None
        hinge = hinge_of(follower.binding.motion, follower.offset, self._sim.step_size)
        if hinge is not None and hypot(*hinge) < 2 * self._surroundings(follower).size:
            follower.hinge = hinge
            follower.owner.update(follower, restart=True)

    def _holds_itself_up(self, follower: Follower) -> bool:
        node, drive = follower.body.node, follower.drive
        for joint in self._sim.bullet.get_constraints():
            if joint.is_enabled() and node in (joint.get_rigid_body_a(), joint.get_rigid_body_b()):
                return True
        if not isinstance(drive, Drive):
            return False
        weight = node.get_gravity() * node.get_mass()
        free = any(w and not s for w, s in zip(weight, drive.position_weights, strict=True))
        return not free and drive.max_force > weight.length()

    def _look_ahead(self, follower: Follower) -> None:
        """Add to its passage what it may meet in this step."""
        passage, node = self._passage(follower), follower.body.node
        if passage is None:
            return
        around, known = self._surroundings(follower), {*passage.passed, *passage.solid}
        speed = node.get_linear_velocity().length()
        speed += node.get_angular_velocity().length() * around.size
        reach = JOIN + 2 * speed * self._sim.step_size
        for level in around.levels(reach) if reach < inf else ():
            if level.body in known:
                continue
            if passage.whole_level:
                passage.passed.append(level.body)
            elif places := around.places(level, reach):
                # The next length of a shaft, or of a sliding door's wall, goes on from the frame.
                frame = self._left(passage.passed)
                goes_on = all(around.adjoins(place, frame, reach) for place in places)
                (passage.passed if goes_on else passage.solid).append(level.body)
        if passage.whole_level:
            passage.passed += [body for body in self._rounded_bodies() if body not in known]
        self._link(follower, around.size)

    def _rounded_bodies(self) -> list[Any]:
        """The static bodies that are not in the index of levels."""
        sim = self._sim
        if (key := (sim.bodies.changes, sim.level.index)) != self._rounded[0]:
            indexed = {level.body for level in key[1].near(box_about(ZERO, inf, inf, inf))}
            others = [n for n in sim.bodies.attached if n not in indexed and is_static(n)]
            self._rounded = key, others
        return self._rounded[1]

    def _passage(self, follower: Follower) -> Passage | None:
        return self._levels.get(follower) or self._frames.get(follower)

    def _link(self, follower: Follower, size: float | None = None) -> None:
        """Bring Bullet's exclusions into line with the follower's passage."""
        passage, body = self._passage(follower), follower.body
        wanted = self._left(passage.passed) if passage and follower.active and body.alive else []
        if wanted and passage and passage.home is not None:
            size = self._surroundings(follower).size if size is None else size
            if (net_transform(body.node).get_pos() - passage.home).length() > 2 * size:
                wanted = []
        old, exclude = self._releases.pop(follower, {}), self._sim.filters.exclude
        kept = {
            node: old.pop(node) if node in old else exclude(body, node)
            for node in filter(is_static, wanted)
        }
        if kept:
            self._releases[follower] = kept
        for release in old.values():
            release()


def _is_held(follower: Follower, is_new: bool) -> bool:
    """Whether it is a prop and no machine. One that is taken from a tight shelf is not wedged."""
    assert follower.binding is not None
    target, drive = follower.binding.target, follower.drive
    return bool(
        follower.internal
        or follower.holder
        or follower.binding.actor is not None
        or (follower.keep_offset and not is_new)
        or (isinstance(drive, Drive) and drive.rotation_yields)
        or (isinstance(target, NodePath) and target and any(map(is_dynamic, target.get_nodes())))
    )
