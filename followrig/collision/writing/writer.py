"""Gives Bullet's solver our contacts in place of its own, for one step.

A pair's contacts go into its own manifolds, so that a game that reads those sees them. What does
not fit goes into spare manifolds, which are lent to the pair. A disabled constraint *links* the
pair, which stops Bullet's narrow phase for it but not its solver. If the pair has no manifold yet,
it is not linked, so that Bullet makes one, and that one is *muted* for the step.

The links, the loans and the muting are all undone as the step ends.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from panda3d.bullet import (
    BulletPersistentManifold,
    BulletRigidBodyNode,
    BulletSphericalConstraint,
    BulletWorld,
)
from panda3d.core import LPoint3f, PandaNode

from followrig.base.vectors import Vector, dot, norm
from followrig.bullet.contacts import Manifolds
from followrig.bullet.layout import CAPACITY
from followrig.bullet.reading import spin_of, velocity_of
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.narrow_phase.space import RigidMotion
from followrig.collision.pair import Pair
from followrig.collision.tolerances import LANDING
from followrig.collision.writing.manifold_memory import ManifoldMemory
from followrig.collision.writing.points import Points
from followrig.collision.writing.spares import Ledger, Spares
from followrig.collision.writing.stand_in import StandIn

MUTED = -(2.0**60)
"""A contact processing threshold that no point passes."""

MAX_GAP = 1000.0
"""Metres. No contact is made farther ahead."""

HEAD_ON = 0.7
"""Of a conveyor's velocity. A face whose normal takes more than this is an end, which is still."""

Ends = tuple[Any, Any]
"""A dynamic body and a level's."""

Slots = list[tuple[BulletPersistentManifold, bool]]
"""Manifolds, each with whether the dynamic body is its first."""


class Writer:
    """Without `may_add_ghosts` there are no spare manifolds."""

    def __init__(
        self,
        bullet: BulletWorld,
        manifolds: Manifolds,
        memory: ManifoldMemory,
        step: float,
        *,
        may_add_ghosts: bool,
    ) -> None:
        self._bullet, self._manifolds, self._memory, self._step = bullet, manifolds, memory, step
        self._spares, self._may_add_ghosts = Spares(bullet), may_add_ghosts
        self._points = Points(memory.layout.starts, memory.layout.stride, CAPACITY)
        manifolds.hidden = self._spares.ghosts
        self._ground = BulletRigidBodyNode("ground")
        """In no world. It takes a conveyor's place in a contact that must not convey."""
        self._ground.set_active(False, True)
        self._links: dict[Ends, BulletSphericalConstraint] = {}
        """The last step's are kept only to be used again."""
        self._written: dict[Ends, Pair] = {}
        self._refused: set[Ends] = set()
        """The pairs of the last step, and those that were near but that we might not take."""
        self._slots: dict[Pair, Slots] = {}
        self._spare: list[BulletPersistentManifold] | None = None
        """These two last from `read` to `write`. The second is listed only when one is needed."""
        self._attached: list[BulletSphericalConstraint] = []
        self._loans: list[tuple[Ends, BulletPersistentManifold, bytes]] = []
        self._ledger: Ledger | None = None
        self._muted: dict[BulletRigidBodyNode, float] = {}
        """Levels, with their own thresholds."""
        self._unlinked: dict[Ends, Pair] = {}
        self._stand_ins: list[StandIn] = []

    def prime(self) -> None:
        """Before any body is added. The first step's contacts then need no stand-ins."""
        if self._may_add_ghosts:
            self._spares.prime()
            self._manifolds.hidden_count = self._spares.count

    def read(self, pairs: list[Pair], refused: set[Ends]) -> None:
        """Find each pair's own manifolds, and warm it up from the last step."""
        before, refused_before = self._written, self._refused
        self._written, self._refused, self._slots, self._spare = {}, refused, {}, None
        written, bodies = self._written, set()
        for new in pairs:
            written[new.body, new.level.body] = new
            bodies.add(new.body)
        given_up = {ends for ends in before if ends not in written}
        given_up.update([ends for ends in refused_before - refused if ends not in written])
        if given_up:
            self._hand_back(given_up, before)
        for first, second, manifold in self._manifolds.involving(bodies) if pairs else ():
            body_first = first in bodies
            pair = written.get((first, second) if body_first else (second, first))
            if pair is not None:
                self._slots.setdefault(pair, []).append((manifold, body_first))
                self._warm_start(pair, manifold, body_first)
        for body, level, manifold in self._manifolds.overflow:
            pair = written.get((body, level))
            if pair is not None:
                self._warm_start(pair, manifold, True)
        self._manifolds.overflow = []

    def write(self, planes: Iterable[PandaNode]) -> None:
        """After `read`, and just before Bullet's step. Call `finish` after that."""
        old_links, self._links, wanted = self._links, {}, 0
        for ends, pair in self._written.items():
            own, left, still = self._slots.get(pair, ()), pair.contacts, None
            if pair.level.conveys:
                left, still = self._allow_for_belt(pair)
            if own:
                link = self._links[ends] = old_links.get(ends) or _link(*ends)
                self._bullet.attach_constraint(link, True)
                self._attached.append(link)
            else:
                self._mute(pair)
            for manifold, body_first in own:
                # Games lower this to smooth seams. It would drop the contacts that are made ahead.
                if manifold.get_contact_processing_threshold() < MAX_GAP:
                    self._memory.set_threshold(manifold, MAX_GAP)
                self._write(manifold, pair, left[:CAPACITY], body_first)
                left = left[CAPACITY:]
            if left:
                wanted += self._overflow(pair, left, ends[1])
            if still:
                wanted += self._overflow(pair, still, self._ground)
        self._slots, self._spare = {}, None
        if self._may_add_ghosts:
            self._spares.provide(wanted, planes)

    def skip_step(self, refused: set[Ends], expectant: bool, planes: Iterable[PandaNode]) -> None:
        """In place of `read` and `write`, when there are no pairs. `expectant` says that there may
        be some in the next step."""
        if self._written or self._refused or refused:
            self.read([], refused)
        self._links, self._manifolds.overflow = {}, []
        if expectant and self._may_add_ghosts:
            self._spares.provide(0, planes)
        else:
            self._spares.note_idle_step()

    def restart(self, expectant: bool, planes: Iterable[PandaNode]) -> None:
        """Forget the last step, as in a restore."""
        self._written, self._refused = {}, set()
        self.skip_step(set(), expectant, planes)
        self._manifolds.reset()

    def finish(self) -> None:
        loans, self._loans, stand_ins, self._stand_ins = self._loans, [], self._stand_ins, []
        for _, manifold, own in loans:
            self._memory.take_back(manifold, own)
        while self._attached:
            self._bullet.remove(self._attached.pop())
        for stand_in in reversed(stand_ins):
            stand_in.remove()
        if loans or stand_ins:
            self._record(loans, self._without_hits(stand_ins))
        if self._muted:
            self._unmute()
        self._spares.after_step()
        self._manifolds.hidden_count = self._spares.count

    def close(self) -> None:
        self._spares.close()
        self._manifolds.overflow = []
        self._manifolds.reset()
        self._links, self._written, self._refused, self._ledger = {}, {}, set(), None

    def _warm_start(self, pair: Pair, manifold: BulletPersistentManifold, body_first: bool) -> None:
        points = self._points
        points.warm_start(pair, self._memory.read(manifold, points.incoming), body_first)

    def _write(
        self,
        manifold: BulletPersistentManifold,
        pair: Pair,
        contacts: list[ContactPoint],
        body_first: bool,
    ) -> None:
        self._points.fill(pair, contacts, body_first)
        self._memory.write(manifold, self._points.outgoing, len(contacts))

    def _hand_back(self, given_up: set[Ends], written: dict[Ends, Pair]) -> None:
        """Leave the manifolds of some pairs fit for Bullet to go on with."""
        for first, second, manifold in self._manifolds.involving({body for body, _ in given_up}):
            ends: Ends = (first, second) if (first, second) in given_up else (second, first)
            if ends not in given_up:
                continue
            self._memory.set_threshold(manifold, min(map(_threshold_of, ends)))
            pair = written.get(ends)
            # Bullet keeps a point however deep it gets, and would pull a body through a mesh.
            parted = ends not in self._refused and (pair is None or pair.level.has_mesh)
            if parted or not ends[0].check_collision_with(ends[1]):
                manifold.clear_manifold()
            # Bullet starts a step from the last one's friction, and leaves that in place if the
            # contact no longer pushes. After a hit, that would add energy.
            for point in manifold.get_manifold_points():
                point.set_applied_impulse_lateral1(0)
                point.set_applied_impulse_lateral2(0)

    def _without_hits(self, stand_ins: list[StandIn]) -> list[StandIn]:
        """Give a body that a stand-in has landed its speed back, if it will now have a manifold.

        The next step then has the whole hit, with its friction, its bounce and its event.
        """
        hard = 2 * LANDING * self._step
        hits = {one.pair for one in stand_ins if one.contact.impulse and one.contact.closing > hard}
        hits.intersection_update(self._unlinked.values())
        for stand_in in stand_ins:
            if stand_in.pair in hits:
                stand_in.give_speed_back()
        return [stand_in for stand_in in stand_ins if stand_in.pair not in hits]

    def _record(
        self, loans: list[tuple[Ends, BulletPersistentManifold, bytes]], stand_ins: list[StandIn]
    ) -> None:
        self._ledger = self._ledger or Ledger()
        records = iter(self._ledger.manifolds(len(loans) + len(stand_ins)))
        for (ends, manifold, _), record in zip(loans, records, strict=False):
            self._memory.move(manifold, record)
            self._manifolds.overflow.append((*ends, record))
        for stand_in, record in zip(stand_ins, records, strict=False):
            pair = stand_in.pair
            self._write(record, pair, [stand_in.contact], True)
            self._manifolds.overflow.append((pair.body, pair.level.body, record))

    def _overflow(
        self,
        pair: Pair,
        contacts: list[ContactPoint],
        partner: BulletRigidBodyNode,
    ) -> int:
        """Returns how many spare manifolds the contacts need."""
        if self._spare is None:
            self._spare = [found[2] for found in self._manifolds.among(self._spares.ghosts)]
        starts, spare = range(0, len(contacts), CAPACITY), self._spare
        for start in starts:
            some = contacts[start : start + CAPACITY]
            if not spare:
                self._stand_ins += [StandIn(self._bullet, pair, one, self._step) for one in some]
                continue
            manifold = spare.pop()
            self._write(manifold, pair, some, True)
            own = self._memory.lend(manifold, pair.body, partner)
            self._loans.append(((pair.body, pair.level.body), manifold, own))
        return len(starts)

    def _allow_for_belt(self, pair: Pair) -> tuple[list[ContactPoint], list[ContactPoint]]:
        """The contacts that convey, and those that do not.

        The solver would have a conveyor's surface move along its normal too, which it does not.
        """
        level, conveying, still = pair.level.body, [], []
        belt = RigidMotion(pair.level.pose.origin, velocity_of(level), spin_of(level))
        for contact in pair.contacts:
            flow: Vector = belt.velocity_at(contact.point)
            outward = dot(flow, contact.normal)
            if abs(outward) > HEAD_ON * norm(flow):
                still.append(contact)
            else:
                contact.gap += outward * self._step
                conveying.append(contact)
        return conveying, still

    def _mute(self, pair: Pair) -> None:
        """A new manifold takes the lower of its two bodies' thresholds."""
        level = pair.level.body
        self._unlinked[pair.body, level] = pair
        if level not in self._muted:
            self._muted[level] = level.get_contact_processing_threshold()
            level.set_contact_processing_threshold(MUTED)

    def _unmute(self) -> None:
        """Also drop the points that Bullet found for our pairs, since the solver never had them."""
        muted, unlinked, self._muted, self._unlinked = self._muted, self._unlinked, {}, {}
        for level, threshold in muted.items():
            level.set_contact_processing_threshold(threshold)
        for first, second, manifold in self._manifolds.involving(muted):
            if manifold.get_contact_processing_threshold() == MUTED:
                own = min(_threshold_of(first), _threshold_of(second))
                self._memory.set_threshold(manifold, own)
                if (first, second) in unlinked or (second, first) in unlinked:
                    manifold.clear_manifold()


def _link(body: BulletRigidBodyNode, level: BulletRigidBodyNode) -> BulletSphericalConstraint:
    link = BulletSphericalConstraint(body, level, LPoint3f(), LPoint3f())
    link.set_enabled(False)
    return link


def _threshold_of(node: Any) -> float:
    """A character controller has no getter for it, and never has one set."""
    getter = getattr(node, "get_contact_processing_threshold", None)
    return float(getter()) if getter else -MUTED
