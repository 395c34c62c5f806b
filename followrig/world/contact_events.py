"""Tells when two bodies begin and cease to touch, and how hard they hit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast, overload

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode, TransformState

from followrig.base.events import Event, callbacks_of, event
from followrig.base.saved import join_rows, saved, saved_system, split_rows
from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.contacts import TOUCH, applied_impulse
from followrig.bullet.dynamics import inverse_mass, lever_arm
from followrig.bullet.reading import Pair, awake_among, is_awake, is_dynamic, is_solid
from followrig.bullet.surface_motion import is_conveyor, travels
from followrig.bullet.transfer import read_velocities
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System
from followrig.world.touches import (
    APART,
    APART_TIME,
    Points,
    TouchState,
    around,
    begin,
    centre,
    renew,
    rests,
    touching,
)

HIT_TIME, HIT_OVER = 0.04, 0.1
"""A hit can take several steps, as when one corner lands after another. It is over after HIT_TIME
seconds, or when no more than the share HIT_OVER of the closing speed is left."""

_Pair = tuple[PandaNode, PandaNode]
_News = tuple[bool, _Pair, TouchState]
"""True for a hit, and False for a separation."""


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


_TOUCH_ROWS = {"point": 3, "normal": 3, "impulse": 3, "speed": 1, "hit_steps": 1, "apart_steps": 1}


@saved("contacts")
class SavedContacts(NamedTuple):
    everything: bool
    heard: set[PandaNode]
    nodes: list[PandaNode]
    """Two for each touch."""
    touches: dict[str, Array]


@saved_system("contacts")
class ContactEvents(System):
    feature = Feature.CONTACT_EVENTS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._world_events = sim.world.on_contact, sim.world.on_separated
        self._hit_events: dict[PandaNode, tuple[Event, Body, object]] = {}
        self._all = False
        self._heard: set[PandaNode] = set()
        """Whose contacts are followed in this step, unless all are."""
        self._before: dict[PandaNode, int] = {}
        self._poses: list[TransformState] = []
        self._velocities = np.empty((2, 3, 0))
        """During a step: the bodies that began it awake, each with its place in these two."""
        self._everything, self._looked = False, -1
        """Whether the world's events have callbacks, as of that count of `sim.disturbances`."""
        self.touches: dict[_Pair, list[TouchState]] = {}

    def listen(self, hit: Event, body: Body, follower: object) -> None:
        if self._sim.followers.get(body) is follower:
            self._hit_events[body.node] = hit, body, follower

    def constrain(self) -> None:
        if self._looked != self._sim.disturbances:
            self._looked = self._sim.disturbances
            self._everything = any(map(callbacks_of, self._world_events))
        everything = self._everything
        if not (everything or self._all or self._hit_events):
            return
        followers = self._sim.followers
        kept = {n: e for n, e in self._hit_events.items() if followers.get(e[1]) is e[2]}
        heard = {node for node, entry in kept.items() if callbacks_of(entry[0])}
        self._hit_events = kept
        if everything != self._all or heard != self._heard:
            self._tune_in(everything, heard)
        if everything or heard:
            awake = awake_among(self._sim.bodies.attached)
            self._before = dict(zip(awake, range(len(awake)), strict=True))
            self._poses = list(map(PandaNode.get_transform, awake))
            self._velocities = read_velocities(awake)

    def collect(self) -> None:
        if not (self._all or self._heard):
            return
        asleep = self._asleep()
        near = self._near_points(self._sim.manifolds.pairs(), asleep)
        news: list[_News] = []
        for pair in {**self.touches, **near}:
            if pair not in asleep:
                news += self._update(pair, near.get(pair, []))
        self._before, self._poses, self._velocities = {}, [], self._velocities[..., :0]
        if news:
            self._tell(news)

    def save(self) -> SavedContacts:
        """One row, and two nodes, for each touch."""
        rows = [
            (*t.point, *t.normal, *t.impulse, t.speed, t.hit_steps or 0, t.apart_steps)
            for touches in self.touches.values()
            for t in touches
        ]
        nodes = [node for pair, touches in self.touches.items() for node in pair * len(touches)]
        table = np.array(rows, np.float64).reshape(-1, sum(_TOUCH_ROWS.values())).T
        return SavedContacts(self._all, self._heard, nodes, split_rows(table, _TOUCH_ROWS))

    def load(self, state: SavedContacts | None) -> None:
        self._all, self._heard, nodes, touches = state or SavedContacts(False, set(), [], {})
        rows = join_rows(touches, _TOUCH_ROWS).T if nodes else np.empty(0)
        self.touches = {}
        for a, b, row in zip(nodes[::2], nodes[1::2], rows.tolist(), strict=True):
            point, normal, impulse = LPoint3f(*row[:3]), LVector3f(*row[3:6]), LVector3f(*row[6:9])
            touch = TouchState(point, normal, row[9], impulse, int(row[10]) or None, int(row[11]))
            if a and b:
                self.touches.setdefault((a, b), []).append(touch)

    def drop_caches(self) -> None:
        self._everything, self._looked = False, -1

    def remove(self) -> None:
        self._hit_events, self._heard, self.touches = {}, set(), {}

    def _tune_in(self, everything: bool, heard: set[PandaNode]) -> None:
        """Change whose contacts are followed. Bodies that already touch report no hit for that."""
        was_all, was_heard = self._all, self._heard
        self._all, self._heard = everything, heard
        self.touches = {pair: known for pair, known in self.touches.items() if self._follows(*pair)}
        for pair, points in self._near_points(self._sim.manifolds.pairs(), self._asleep()).items():
            followed = was_all or pair[0] in was_heard or pair[1] in was_heard
            if not followed and (points := touching(points)):
                self.touches[pair] = [TouchState(centre([entry]), entry[0]) for entry in points]

    def _asleep(self) -> set[_Pair]:
        """Bullet does not look at such pairs, so their touches stay as they were."""
        attached, before, asleep = self._sim.bodies.attached, self._before, set[_Pair]()
        pair: Any
        for pair, touches in self.touches.items():
            for node in pair:
                if node not in attached or ((node in before or is_awake(node)) and not node.static):
                    break
            else:
                if not any(touch.apart_steps or touch.hit_steps is not None for touch in touches):
                    asleep.add(pair)
        return asleep

    def _follows(self, a: PandaNode, b: PandaNode) -> bool:
        return self._all or a in self._heard or b in self._heard

    def _near_points(self, manifolds: list[Pair], asleep: set[_Pair]) -> dict[_Pair, Points]:
        """By pair, the points that push or are within `APART`. Sleeping pairs are left out."""
        near, touches = dict[_Pair, Points](), self.touches
        for a, b, manifold in manifolds:
            if not (self._all or self._follows(a, b)):
                continue
            pair, sign = ((a, b), 1) if (a, b) in touches else ((b, a), -1)
            if pair in touches:
                if pair in asleep:
                    continue
            elif not _can_hit(a, b):
                continue
            elif self._rank(a) < self._rank(b):
                pair, sign = (a, b), 1
            points, enough = near.setdefault(pair, []), rests(touches.get(pair), manifold, sign)
            for point in manifold.get_manifold_points():
                if point.get_applied_impulse() or point.get_distance() < APART:
                    points.append((point.get_normal_world_on_b() * sign, point))
                    if enough:
                        break
        return near

    def _update(self, pair: _Pair, points: Points) -> Iterator[_News]:
        """Take in a pair's points of this step."""
        touches = self.touches.get(pair, [])
        if unknown := renew(touches, points):
            begin(touches, unknown, partial(self._closing_speed, pair))
        for touch in touches:
            if touch.hit_steps is not None:
                if involved := around(touch.normal, points):
                    touch.apart_steps = 0
                if self._hit_is_over(pair, touch, involved):
                    touch.hit_steps = None
                    yield True, pair, touch
        limit = APART_TIME * self._sim.rate
        if lasting := [touch for touch in touches if touch.apart_steps <= limit]:
            self.touches[pair] = lasting
        elif touches and points:  # They are still near somewhere else, so have not separated.
            self.touches[pair] = touches[-1:]
        elif touches:
            del self.touches[pair]
            yield False, pair, touches[-1]

    def _closing_speed(self, pair: _Pair, touch: TouchState, gap: float) -> float:
        """A contact may be made a step ahead. The bodies then fall `gap` metres to meet."""
        first, second = (self._velocity_before(node, touch.point) for node in pair)
        speed = max((second - first).dot(touch.normal), 0.0)
        acceleration = (self._gravity(pair[1]) - self._gravity(pair[0])).dot(touch.normal)
        return math.sqrt(max(speed**2 + 2 * acceleration * gap, 0.0))

    def _gravity(self, node: PandaNode) -> LVector3f:
        falls = is_dynamic(node) and not self._sim.suspended(node)
        return cast(BulletRigidBodyNode, node).get_gravity() if falls else LVector3f()

    def _velocity_before(self, node: PandaNode, point: LPoint3f) -> LVector3f:
        if node not in self._before or is_conveyor(cast(BulletRigidBodyNode, node)):
            return LVector3f()
        place = self._before[node]
        velocity, spin = (LVector3f(*row) for row in self._velocities[..., place].tolist())
        pose = self._poses[place]
        parent = NodePath.any_path(node).get_parent()
        origin = parent.get_net_transform().compose(pose).get_pos() if parent else pose.get_pos()
        return velocity + spin.cross(point - origin)

    def _hit_is_over(self, pair: _Pair, touch: TouchState, points: Points) -> bool:
        """Add this step's impulse to a hit."""
        impulse = LVector3f()
        for normal, point in points:
            sign = math.copysign(1, normal.dot(point.get_normal_world_on_b()))
            impulse += applied_impulse(point) * sign
        weight = max(self._weight(pair[0], touch.normal), self._weight(pair[1], -touch.normal))
        borne = min(weight * self._sim.step_size, max(impulse.dot(touch.normal), 0.0))
        ahead = bool(points) and all(point.get_distance() > TOUCH for _, point in points)
        # A drive makes up some of what a contact that was made ahead takes, which is no part of the
        # hit. So a follower's loss of speed is counted once it has arrived.
        driven = any(map(self._sim.suspended, pair))
        if driven and not ahead and touch.hit_steps and not touch.impulse.length_squared():
            touch.impulse += touch.normal * self._momentum_lost(pair, touch)
        if not (driven and ahead):
            touch.impulse += impulse - touch.normal * borne
        touch.hit_steps = (touch.hit_steps or 0) + 1
        if not points or touch.hit_steps >= HIT_TIME * self._sim.rate:
            return True
        if ahead:
            return False  # The contact has only slowed them. They meet next.
        first, second = map(_velocity, pair)
        # Where the solver has yet to push, a spinning body may close with its centre at rest.
        waiting = touch.speed > 0 and not touch.impulse.length_squared()
        return not waiting and (second - first).dot(touch.normal) <= HIT_OVER * touch.speed

    def _momentum_lost(self, pair: _Pair, touch: TouchState) -> float:
        """N s along the normal, between the start of a hit and the start of this step."""
        bodies = filter(is_dynamic, pair)
        inverse = sum(inverse_mass(n, lever_arm(n, touch.point), touch.normal) for n in bodies)
        lost = max(touch.speed - self._closing_speed(pair, touch, 0.0), 0.0)
        return lost / inverse if inverse else 0.0

    def _weight(self, node: PandaNode, normal: LVector3f) -> float:
        """Newtons with which a body would press on a surface with no hit at all."""
        if not is_dynamic(node) or self._sim.suspended(node):
            return 0.0
        return max(-node.get_gravity().dot(normal), 0.0) * node.get_mass()

    def _tell(self, news: list[_News]) -> None:
        """Separations first, and each kind in the order in which the bodies were attached."""
        sim = self._sim
        news.sort(key=lambda item: (item[0], *(self._rank(node)[1:] for node in item[1])))
        for begun, pair, touch in news:
            a, b = map(sim.bodies.path_of, pair)
            speed, impulse = (touch.speed, touch.impulse.length()) if begun else (0.0, 0.0)
            contact = Contact((a, b), touch.point, touch.normal, speed, impulse)
            sim.events.post(self._world_events[not begun], sim.world, contact)
            if not begun:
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


def _velocity(node: PandaNode) -> LVector3f:
    if isinstance(node, BulletRigidBodyNode) and travels(node):
        return node.get_linear_velocity()
    return LVector3f()
