"""Contacts with the level: found before each step, and given to Bullet's one solver."""

import warnings
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import ConfigVariableBool, LVector3f

from followrig.base.errors import FollowRigWarning
from followrig.base.vectors import Vector, as_vector
from followrig.bullet.bodies import Bodies
from followrig.bullet.contacts import Manifolds
from followrig.bullet.queries import is_solid
from followrig.collision.levels import Levels
from followrig.collision.manifold_memory import ManifoldMemory, UnknownLayout
from followrig.collision.mover import Mover
from followrig.collision.pair import Pair
from followrig.collision.space import Motion
from followrig.collision.sunken import lift_if_sunk
from followrig.collision.writer import Ends, Writer

WRITE_CONTACTS = ConfigVariableBool(
    "followrig-write-contacts",
    True,
    "If false, a new World writes nothing into Bullet's memory, and uses Bullet's own contacts.",
)

Node = BulletRigidBodyNode

Impulse = tuple[Vector, Vector, float]
"""A point on a body, the normal toward the body, and the impulse there in N s."""


class LevelContacts:
    """`filters_by_callback` says that the game's own code is asked about every new pair."""

    def __init__(
        self,
        bullet: BulletWorld,
        bodies: Bodies,
        manifolds: Manifolds,
        step: float,
        *,
        filters_by_callback: bool,
    ) -> None:
        self._bullet, self._bodies, self._step = bullet, bodies, step
        self._writer: Writer | None = None
        if WRITE_CONTACTS.get_value() and (memory := _proved_memory()) is not None:
            ghosts = not filters_by_callback
            self._writer = Writer(bullet, manifolds, memory, step, may_add_ghosts=ghosts)
        self.newest = -1
        """State: the id of the last body that was looked at as it started."""
        self.flights: dict[Ends, Motion] = {}
        """State: for each pair that landed in the last step, its motion before it did."""
        self.restored: dict[Ends, list[Impulse]] = {}
        """For the solver to start from in the next step, in place of what the manifolds hold."""
        self._levels = Levels(bodies, step)
        self._movers: dict[Node, Mover] = {}
        self._changes, self._known = -1, -1
        """`Bodies.changes`, and the id of the last body, when the levels were last updated."""
        self._passed: set[Ends] = set()
        self._passed_before: set[Ends] = set()
        """The pairs that Bullet's filter let through. As in Bullet, it is asked as they meet."""

    def free_arrivals(self, up: LVector3f) -> None:
        """As a step begins, lift the new bodies that are sunk in a floor."""
        attached = self._bodies.attached
        if not attached or attached[next(reversed(attached))] <= self.newest:
            return
        new = [body for body, id in attached.items() if id > self.newest]
        self.newest = max(attached.values())
        self._take_in_changes()
        if not self._levels:
            return
        # A joined body that was lifted alone would be torn from the rest.
        joints = self._bullet.get_constraints()
        joined = {end for one in joints for end in (one.get_rigid_body_a(), one.get_rigid_body_b())}
        for mover in self._sort_out(body for body in new if body not in joined):
            if is_solid(mover.body):
                lift_if_sunk(mover, self._levels.index, as_vector(up), self._collides)

    def before_step(self, conveyors: Collection[Node]) -> None:
        """Just before Bullet's step. `after_step` must follow, even if the step raises."""
        if (writer := self._writer) is None:
            return
        pairs = self._find_pairs(conveyors)
        flights, self.flights, restored, self.restored = self.flights, {}, self.restored, {}
        if not pairs:
            writer.skip_step()
            return
        slots, spare = writer.read(pairs)
        for pair in pairs:
            ends = pair.body, pair.level.body
            if restored:
                _start_from(pair, restored.get(ends, ()))
            if pair.bounce(flights.get(ends)):
                self.flights[ends] = flights.get(ends) or pair.motion
        writer.write(pairs, slots, spare, self._levels.planes)

    def after_step(self) -> None:
        if self._writer is not None:
            self._writer.finish()

    def drop_caches(self) -> None:
        self._levels, self._movers = Levels(self._bodies, self._step), {}
        self._changes = self._known = -1

    def refresh(self) -> None:
        """Look at every level again. A restore moves bodies and yet leaves them asleep."""
        self._changes = self._known = -1

    def close(self) -> None:
        self.drop_caches()
        self.flights, self.restored, self._passed, self._passed_before = {}, {}, set(), set()
        if self._writer is not None:
            self._writer.close()

    def _find_pairs(self, conveyors: Collection[Node]) -> list[Pair]:
        self._take_in_changes()
        self._passed_before, self._passed = self._passed, set()
        if not self._levels:
            return []
        # Panda3D wakes a static body when it is moved or reshaped, so no change is missed.
        movers = self._sort_out(filter(Node.is_active, self._bodies.attached))
        self._levels.set_conveyors(conveyors)
        pairs, index, may_take = list[Pair](), self._levels.index, self._may_take
        for mover in movers:
            pairs += mover.pairs(index, may_take)
        return pairs

    def _take_in_changes(self) -> None:
        attached = self._bodies.attached
        if self._changes == self._bodies.changes:
            return
        self._changes = self._bodies.changes
        self._levels.discard_departed()
        for body in self._movers.keys() - attached.keys():
            del self._movers[body]
        for body, id in attached.items():
            if id > self._known and (body.is_kinematic() or not body.get_mass()):
                self._levels.refresh(body)
        self._known = max(attached.values(), default=-1)

    def _sort_out(self, bodies: Iterable[Node]) -> list[Mover]:
        """The movers of the dynamic ones among some bodies. The others are looked at as levels."""
        found, movers = [], self._movers
        for body in bodies:
            if body.is_kinematic() or not body.get_mass():
                movers.pop(body, None)
                self._levels.refresh(body)
            elif (mover := movers.get(body)) is not None:
                found.append(mover)
            else:
                self._levels.discard(body)
                found.append(movers.setdefault(body, Mover(body, self._step)))
        return found

    def _may_take(self, body: Any, level: Any) -> bool:
        """Only Bullet's own narrow phase calls a game's contact callbacks."""
        notifies = body.notifies_collisions() or level.notifies_collisions()
        return not (notifies or body.is_static()) and self._collides(body, level)

    def _collides(self, body: Any, level: Any) -> bool:
        solid = body.get_collision_response() and level.get_collision_response()
        if not (solid and body.check_collision_with(level)):
            return False
        ends = body, level
        if ends in self._passed_before or self._bullet.filter_test(body, level):
            self._passed.add(ends)
            return True
        return False


def _start_from(pair: Pair, impulses: Iterable[Impulse]) -> None:
    for contact in pair.contacts:
        contact.impulse = 0.0
    for impulse in impulses:
        pair.add_impulse(*impulse)


@cache
def _proved_memory() -> ManifoldMemory | None:
    try:
        return ManifoldMemory()
    except UnknownLayout as error:
        message = (
            f"followrig does not know how this build of Bullet keeps its contacts ({error}), so "
            "Bullet's own are used: bodies may trip on the seams of a mesh, and bounce too high"
        )
        warnings.warn(message, FollowRigWarning, stacklevel=5)
        return None
