"""Contacts with the level: found before each step, and given to Bullet's one solver."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, filterfalse
from math import inf
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import ConfigVariableBool, LVector3f

from followrig.base.errors import FollowRigWarning
from followrig.base.saved import saved
from followrig.base.vectors import Vector, as_vector
from followrig.bullet.bodies import Bodies
from followrig.bullet.contacts import Manifolds
from followrig.bullet.layout import UnknownLayout
from followrig.bullet.reading import all_dynamic, is_dynamic, is_solid
from followrig.collision.level.levels import Levels
from followrig.collision.level.static_body import LevelIndex
from followrig.collision.mover import Mover, find_pairs
from followrig.collision.narrow_phase.space import RigidMotion
from followrig.collision.pair import Pair, PairFilter, set_bounces
from followrig.collision.squeezes import Squeezes
from followrig.collision.sunken import lift_if_sunk
from followrig.collision.writing.manifold_memory import ManifoldMemory
from followrig.collision.writing.writer import Ends, Writer

WRITE_CONTACTS = ConfigVariableBool(
    "followrig-write-contacts",
    True,
    "If false, a new World writes nothing into Bullet's memory, and uses Bullet's own contacts.",
)

Node = BulletRigidBodyNode

Row = tuple[Any, Any, list[float]]
"""A body, a level, and some numbers of theirs."""


@saved("level")
@dataclass(slots=True)
class LevelState:
    arrivals: list[Node]
    """The bodies that have yet to take their first step."""
    flights: list[Row]
    """For each pair that has just landed: its centre, velocity and spin before it did."""
    impulses: list[Row] = field(default_factory=list)
    """For each contact that pushed: its point in the body's frame, its normal and its impulse."""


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
        self._bullet, self._bodies, self._manifolds, self._step = bullet, bodies, manifolds, step
        self._writer: Writer | None = None
        if WRITE_CONTACTS.get_value() and (memory := _proved_memory()) is not None:
            ghosts = not filters_by_callback
            self._writer = Writer(bullet, manifolds, memory, step, may_add_ghosts=ghosts)
        self._squeezes = Squeezes(manifolds, step)
        self.struck: list[Node] = []
        """During a step: the bodies that hit a mesh in it."""
        self._arrivals: list[Node] = []
        self._last_arrival = -1
        """The id of the last body that has been among the arrivals."""
        self._freed_at = -1
        """`Bodies.changes`, when arrivals were last looked for."""
        self._flights: dict[Ends, RigidMotion] = {}
        self._restored: list[Row] = []
        """Impulses for the solver to start from, in place of those that the manifolds hold."""
        self._levels = Levels(bodies, step)
        self._edited: list[Node] = []
        """The static bodies that were found awake before this step."""
        self._movers: dict[Node, Mover] = {}
        self._changes, self._known = -1, -1
        """`Bodies.changes`, and the id of the last body, when the levels were last updated."""
        self._filter = PairFilter(bullet)

    @property
    def squeezed(self) -> Collection[Any]:
        return self._squeezes.heavier

    def prime(self) -> None:
        """For a BulletWorld that is new and empty."""
        if self._writer is not None:
            self._writer.prime()

    def note_user_code(self) -> None:
        """Call this before a step if the game's code has run, since it may have moved a level."""
        self._take_in_changes()
        self._levels.look_for_moves()

    def free_arrivals(self, down: LVector3f) -> None:
        """As a step begins, lift the new bodies that are sunk in a floor."""
        if self._freed_at == self._bodies.changes and not self._arrivals:
            return
        new, self._arrivals, self._freed_at = self.arrivals(), [], self._bodies.changes
        if not new:
            return
        self._last_arrival = max(self._bodies.attached.values(), default=-1)
        self._take_in_changes()
        if not self._levels:
            return
        # A joined body that was lifted alone would be torn from the rest.
        joints = self._bullet.get_constraints()
        joined = {end for one in joints for end in (one.get_rigid_body_a(), one.get_rigid_body_b())}
        for mover in self._sort_out(filter(is_dynamic, filterfalse(joined.__contains__, new))):
            if is_solid(mover.body):
                lift_if_sunk(mover, self._levels.index, as_vector(-down), self._filter.collides)

    def before_step(self, awake: list[Node], conveyors: Collection[Node]) -> None:
        """Just before Bullet's step. `after_step` must follow, even if the step raises."""
        movers = self._awake_movers(awake, conveyors)
        flights, self._flights, restored, self._restored = self._flights, {}, self._restored, []
        writer, pairs = self._writer, []
        if writer is not None and movers:
            pairs = find_pairs(movers, self._levels.index, self._filter)
        if movers:
            self._squeezes.before_step(pairs)
        if writer is None:
            return
        if not pairs:
            writer.skip_step(self._filter.refused, bool(movers), self._levels.planes)
            return
        writer.read(pairs, self._filter.refused)
        if restored:
            _start_from(restored, pairs)
        self._flights, self.struck = set_bounces(pairs, flights)
        writer.write(self._levels.planes)

    def after_step(self) -> None:
        self.struck = []
        self._squeezes.after_step()
        while self._edited:  # Bullet never puts a static body back to sleep.
            self._edited.pop().set_active(False)
        if self._writer is not None:
            self._writer.finish()

    def save(self) -> LevelState:
        flights = [
            (body, level, [*flight.centre, *flight.velocity, *flight.spin])
            for (body, level), flight in self._flights.items()
        ]
        return LevelState(self.arrivals(), flights, self._restored or self._read_impulses())

    def load(self, state: LevelState | None) -> None:
        """Call this before the step in which Bullet finds its contacts again."""
        state = state or LevelState([], [])
        self._arrivals = [body for body in state.arrivals if body is not None]
        self._last_arrival = max(self._bodies.attached.values(), default=-1)
        self._flights = {
            (body, level): RigidMotion(Vector(*row[:3]), Vector(*row[3:6]), Vector(*row[6:]))
            for body, level, row in state.flights
            if body is not None and level is not None
        }
        self._restored = [
            (body, level, list(map(float, row))) for body, level, row in state.impulses
        ]
        self._squeezes.heavier = {}
        self._changes = self._known = -1  # A restore moves static bodies, and leaves them asleep.
        if self._writer is not None:
            self._take_in_changes()
            self._writer.restart(bool(self._levels), self._levels.planes)

    def note_restored(self) -> None:
        """Call this after that step."""
        self._changes = self._known = -1
        self.after_step()

    def drop_caches(self) -> None:
        self._levels, self._movers = Levels(self._bodies, self._step), {}
        self._changes = self._known = self._freed_at = -1
        self._filter = PairFilter(self._bullet)

    def close(self) -> None:
        self.drop_caches()
        self._arrivals, self._flights, self._restored = [], {}, []
        if self._writer is not None:
            self._writer.close()

    @property
    def index(self) -> LevelIndex:
        return self._levels.index

    def arrivals(self) -> list[Node]:
        """The bodies that have yet to take their first step."""
        attached, last = self._bodies.attached, self._last_arrival
        if not (self._arrivals or (attached and attached[next(reversed(attached))] > last)):
            return []
        waiting = [body for body in self._arrivals if body in attached]
        return waiting + [body for body, id in attached.items() if id > last]

    def _read_impulses(self) -> list[Row]:
        rows: list[Row] = []
        static = set(filterfalse(is_dynamic, self._bodies.attached))
        for level, body, sign, points in self._manifolds.of(static):
            wanted = is_dynamic(body) and body.is_active() and body not in self.squeezed
            for point in points if wanted else ():
                if (impulse := point.get_applied_impulse()) > 0:
                    local = point.get_local_point_b() if sign > 0 else point.get_local_point_a()
                    rows.append(
                        (body, level, [*local, *point.get_normal_world_on_b() * -sign, impulse])
                    )
        return rows

    def _awake_movers(self, awake: list[Node], conveyors: Collection[Node]) -> list[Mover]:
        """None if there is no level. It brings the levels up to date too."""
        if self._changes != self._bodies.changes:
            self._take_in_changes()
        self._filter.next_step()
        if not self._levels:
            return []
        # Panda3D wakes a static body when it is moved or reshaped, so no change is missed.
        movers: list[Any] = list(map(self._movers.get, awake))
        if not (all(movers) and all_dynamic(awake)):
            movers = self._sort_out(awake)
        self._levels.set_conveyors(conveyors)
        return movers

    def _take_in_changes(self) -> None:
        attached = self._bodies.attached
        if self._changes == self._bodies.changes:
            return
        self._changes = self._bodies.changes
        self._levels.discard_departed()
        for body in self._movers.keys() - attached.keys():
            del self._movers[body]
        for body in compress(attached, map(self._known.__lt__, attached.values())):
            if not is_dynamic(body):
                self._levels.refresh(body)
        self._known = max(attached.values(), default=-1)

    def _sort_out(self, bodies: Iterable[Node]) -> list[Mover]:
        """The movers of the dynamic ones among some bodies. The others are looked at as levels."""
        found, movers = [], self._movers
        for body in bodies:
            if not is_dynamic(body):
                movers.pop(body, None)
                self._levels.refresh(body)
                self._edited += [] if body.is_kinematic() else [body]
            elif (mover := movers.get(body)) is not None:
                found.append(mover)
            else:
                self._levels.discard(body)
                found.append(movers.setdefault(body, Mover(body, self._step)))
        return found


def _start_from(impulses: list[Row], pairs: list[Pair]) -> None:
    by_ends = {(pair.body, pair.level.body): pair for pair in pairs}
    for pair in pairs:
        for contact in pair.contacts:
            contact.impulse = 0.0
    for body, level, row in impulses:
        if (found := by_ends.get((body, level))) is not None and len(row) == 7 and row[6] < inf:
            found.add_impulse(Vector(*row[:3]), Vector(*row[3:6]), max(row[6], 0.0))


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
