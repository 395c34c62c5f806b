"""Tells when two bodies begin and cease to touch, and how hard they hit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode, TransformState

from followrig.base.events import Event, event
from followrig.base.saved import saved
from followrig.bullet.bodies import Body
from followrig.bullet.contacts import TOUCH, Pair, applied_impulse
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

APART, APART_TIME = 0.01, 0.03
"""Bodies have separated when they have been this many metres apart for this many seconds. Bullet
drops a resting contact for a step now and then."""

HIT_TIME, HIT_OVER = 0.04, 0.1
"""A hit can take several steps, as when one corner lands after another. It is over after HIT_TIME
seconds, or when no more than the share HIT_OVER of the closing speed is left."""

_Motion = tuple[TransformState, LVector3f, LVector3f]
_Points = list[tuple[int, BulletManifoldPoint]]
"""Each with the sign that turns its normal toward the first body."""


@dataclass(frozen=True, slots=True)
class Contact:
    """Where and how hard two bodies met, in world space.

    @world.on_contact.connect
    def thud(world, contact):
        print(contact.bodies, "met at", contact.speed, "m/s")
    """

    bodies: tuple[NodePath, NodePath]
    point: LPoint3f
    normal: LVector3f
    """Unit, from the second body toward the first."""
    speed: float
    """m/s at which they closed along the normal, before the hit."""
    impulse: float
    """N s that the hit passed between them, with friction, and without the weight of what rests."""


@dataclass(slots=True)
class TouchState:
    point: LPoint3f
    normal: LVector3f
    speed: float = 0.0
    impulse: LVector3f = field(default_factory=LVector3f)
    hit_steps: int | None = None
    """How long the hit has lasted, or None once it has been told."""
    apart_steps: int = 0


@saved
class ContactEvents(System):
    feature = Feature.CONTACT_EVENTS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._world_events = sim.world.on_contact, sim.world.on_separated
        self._hit_events: dict[PandaNode, tuple[Event, Body, object]] = {}
        self._all = False
        self._heard: set[PandaNode] = set()
        """Whose contacts are followed in this step, unless all are."""
        self._before: dict[PandaNode, _Motion] = {}
        self.touches: dict[tuple[PandaNode, PandaNode], TouchState] = {}

    def listen(self, hit: Event, body: Body, follower: object) -> None:
        if self._sim.followers.get(body) is follower:
            self._hit_events[body.node] = hit, body, follower

    def constrain(self) -> None:
        everything = bool(self._world_events[0].callbacks or self._world_events[1].callbacks)
        if not (everything or self._all or self._hit_events):
            return
        followers = self._sim.followers
        kept = {n: e for n, e in self._hit_events.items() if followers.get(e[1]) is e[2]}
        heard = {node for node, entry in kept.items() if entry[0].callbacks}
        self._hit_events = kept
        if everything != self._all or heard != self._heard:
            self._tune_in(everything, heard)
        if everything or heard:
            awake = list(filter(BulletRigidBodyNode.is_active, self._sim.bodies.attached))
            motions = zip(
                map(PandaNode.get_transform, awake),
                map(LVector3f, map(BulletRigidBodyNode.get_linear_velocity, awake)),
                map(LVector3f, map(BulletRigidBodyNode.get_angular_velocity, awake)),
                strict=True,
            )
            self._before = dict(zip(awake, motions, strict=True))

    def collect(self) -> None:
        if not (self._all or self._heard):
            return
        near, fresh = self._sort(self._sim.manifolds.pairs())
        for pair, points in fresh.items():
            if pair not in self.touches and (begun := self._begin(pair, points)):
                self.touches[pair] = begun
        news = []
        for pair, touch in self.touches.items():
            if pair in near or self._asleep(pair, touch):
                touch.apart_steps = 0
                continue
            if touch.hit_steps is not None and self._hit_is_over(pair, touch, fresh.get(pair, [])):
                touch.hit_steps = None
                news.append((True, pair, touch))
            touch.apart_steps = 0 if fresh.get(pair) else touch.apart_steps + 1
            if touch.apart_steps > APART_TIME * self._sim.rate:
                news.append((False, pair, touch))
        self._before = {}
        self._tell(news)

    def save(self) -> tuple[Any, ...]:
        rows = [
            (*t.point, *t.normal, *t.impulse, t.speed, t.hit_steps or 0, t.apart_steps)
            for t in self.touches.values()
        ]
        nodes = [node for pair in self.touches for node in pair]
        return self._all, self._heard, nodes, np.array(rows, np.float32)

    def load(self, state: tuple[Any, ...] | None) -> None:
        self._all, self._heard, nodes, rows = state or (False, set(), [], np.empty(0))
        self.touches = {
            (a, b): TouchState(
                LPoint3f(*row[:3]),
                LVector3f(*row[3:6]),
                row[9],
                LVector3f(*row[6:9]),
                int(row[10]) or None,
                int(row[11]),
            )
            for a, b, row in zip(nodes[::2], nodes[1::2], rows.tolist(), strict=True)
            if a and b
        }

    def remove(self) -> None:
        self._hit_events, self._heard, self.touches = {}, set(), {}

    def _tune_in(self, everything: bool, heard: set[PandaNode]) -> None:
        """What already touches as a listener comes has not just begun to."""
        was_all, was_heard = self._all, self._heard
        self._all, self._heard = everything, heard
        self.touches = {pair: touch for pair, touch in self.touches.items() if self._follows(*pair)}
        for pair, points in self._sort(self._sim.manifolds.pairs())[1].items():
            followed = was_all or pair[0] in was_heard or pair[1] in was_heard
            if not followed and (touching := _touching(points)):
                self.touches[pair] = TouchState(*_centre(touching))

    def _asleep(self, pair: tuple[Any, Any], touch: TouchState) -> bool:
        """Bullet does not look at such a pair, which stays as it was."""
        if touch.apart_steps or touch.hit_steps is not None:
            return False
        attached = self._sim.bodies.attached
        return all(n in attached and (not n.is_active() or n.is_static()) for n in pair)

    def _follows(self, a: PandaNode, b: PandaNode) -> bool:
        return self._all or a in self._heard or b in self._heard

    def _sort(self, pairs: list[Pair]) -> tuple[set[Any], dict[Any, _Points]]:
        """The pairs that were told of and are still near, and the near points of the others."""
        near, fresh, touches = set(), dict[Any, _Points](), self.touches
        for a, b, manifold in pairs:
            if not self._follows(a, b):
                continue
            pair, sign = ((a, b), 1) if (a, b) in touches else ((b, a), -1)
            touch = touches.get(pair)
            if touch and not (a in self._before or b in self._before) and self._asleep(pair, touch):
                near.add(pair)
                continue
            points = manifold.get_manifold_points()
            if touch is not None and touch.hit_steps is None:
                for point in points:
                    if point.get_distance() < APART or point.get_applied_impulse():
                        touch.point = LPoint3f(point.get_position_world_on_b())
                        touch.normal = point.get_normal_world_on_b() * sign
                        near.add(pair)
                        break
            elif touch is not None or _can_hit(a, b):
                if touch is None and self._rank(a) < self._rank(b):
                    pair, sign = (a, b), 1
                close = (p for p in points if p.get_distance() < APART or p.get_applied_impulse())
                fresh.setdefault(pair, []).extend((sign, point) for point in close)
        return near, fresh

    def _begin(self, pair: tuple[PandaNode, PandaNode], points: _Points) -> TouchState | None:
        if not (touching := _touching(points)):
            return None
        point, normal = _centre(touching)
        velocities = [self._velocity_before(node, point) for node in pair]
        speed = max((velocities[1] - velocities[0]).dot(normal), 0.0)
        return TouchState(point, normal, speed, hit_steps=0)

    def _velocity_before(self, node: PandaNode, point: LPoint3f) -> LVector3f:
        if node not in self._before:
            return LVector3f()
        pose, velocity, spin = self._before[node]
        parent = NodePath.any_path(node).get_parent()
        centre = parent.get_net_transform().compose(pose).get_pos() if parent else pose.get_pos()
        return velocity + spin.cross(point - centre)

    def _hit_is_over(self, pair: tuple[PandaNode, ...], touch: TouchState, points: _Points) -> bool:
        """Add this step's impulse to a hit."""
        impulse = sum((applied_impulse(point) * sign for sign, point in points), LVector3f())
        weight = max(self._weight(pair[0], touch.normal), self._weight(pair[1], -touch.normal))
        borne = min(weight * self._sim.step_size, max(impulse.dot(touch.normal), 0.0))
        touch.impulse += impulse - touch.normal * borne
        touch.hit_steps = (touch.hit_steps or 0) + 1
        if not points or touch.hit_steps >= HIT_TIME * self._sim.rate:
            return True
        first, second = (
            node.get_linear_velocity() if isinstance(node, BulletRigidBodyNode) else LVector3f()
            for node in pair
        )
        # Where the solver has yet to push, a spinning body may close with its centre at rest.
        waiting = touch.speed > 0 and not touch.impulse.length_squared()
        return not waiting and (second - first).dot(touch.normal) <= HIT_OVER * touch.speed

    def _weight(self, node: PandaNode, normal: LVector3f) -> float:
        """Newtons with which a body would press on a surface with no hit at all."""
        if not is_dynamic(node) or self._sim.suspended(node):
            return 0.0
        return max(-node.get_gravity().dot(normal), 0.0) * node.get_mass()

    def _tell(self, news: list[tuple[bool, tuple[PandaNode, PandaNode], TouchState]]) -> None:
        """Separations first, and each kind in the order in which the bodies were attached."""
        sim = self._sim
        news.sort(key=lambda item: (item[0], *(self._rank(node)[1:] for node in item[1])))
        for begun, pair, touch in news:
            a, b = map(sim.bodies.path_of, pair)
            speed, impulse = (touch.speed, touch.impulse.length()) if begun else (0.0, 0.0)
            contact = Contact((a, b), touch.point, touch.normal, speed, impulse)
            sim.events.post(self._world_events[not begun], sim.world, contact)
            if not begun:
                del self.touches[pair]
                continue
            swapped = Contact((b, a), touch.point, -touch.normal, speed, impulse)
            for node, own in zip(pair, (contact, swapped), strict=True):
                if node in self._heard:
                    hit, _, follower = self._hit_events[node]
                    sim.events.post(hit, follower, own)

    def _rank(self, node: PandaNode) -> tuple[bool, float]:
        return not is_dynamic(node), self._sim.bodies.order(node)


class hit_event(event):
    """Declares the event for the hits of one follower, given where its body is found."""

    def __init__(self, place: Callable[[Any], tuple[Simulation, Body]]) -> None:
        self._place = place

    @overload
    def __get__(self, instance: None, owner: type) -> event: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Event: ...
    def __get__(self, instance: object, owner: type) -> event | Event:
        if instance is None:
            return self
        hit, (sim, body) = super().__get__(instance, owner), self._place(instance)
        if not sim.closed:
            sim.shared(ContactEvents).listen(hit, body, instance)
        return hit


def _can_hit(a: PandaNode, b: PandaNode) -> bool:
    return (is_dynamic(a) or is_dynamic(b)) and is_solid(a) and is_solid(b)


def _touching(points: _Points) -> _Points:
    return [(s, p) for s, p in points if p.get_distance() < TOUCH or p.get_applied_impulse()]


def _centre(points: _Points) -> tuple[LPoint3f, LVector3f]:
    """The mean point, weighted by impulse, and the normal where that was greatest."""
    weights = [point.get_applied_impulse() + 1e-9 for _, point in points]
    total, mean = sum(weights), LPoint3f()
    for weight, (_, point) in zip(weights, points, strict=True):
        mean += (point.position_world_on_a + point.position_world_on_b) * (weight / total / 2)
    sign, hardest = points[weights.index(max(weights))]
    return mean, hardest.get_normal_world_on_b() * sign
