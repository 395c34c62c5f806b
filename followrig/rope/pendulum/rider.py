"""A dynamic body that may take hold of a rope, and whether its real shapes touch that rope."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from panda3d.bullet import BulletConvexHullShape, BulletGhostNode, BulletWorld
from panda3d.core import LPoint3f, LQuaternionf, LVector3f, NodePath, look_at

from followrig.base.saved import saved
from followrig.base.vectors import Vector, as_vector
from followrig.bullet.bodies import Body
from followrig.rope.attachments import BodyAttachment
from followrig.world.addresses import NodeAddress
from followrig.world.simulation import Simulation

MAX_TESTS = 16
"""The most contact tests of one body against the rope in a step."""


@saved("pendulum.cooldown")
@dataclass(slots=True)
class Cooldown:
    until: float = 0.0
    """The world time from which a rider may grab."""
    leaving: bool = False
    """Whether it has let go, and has not yet come clear of the rope."""


@saved("pendulum.rider")
class SavedRider(NamedTuple):
    """With its body, all that it takes to add a rider again."""

    walker: Any
    """The saved thing behind a `Walker`, or None."""
    foreign: bool
    """Whether it is a character of the game's own, which only the game can add."""
    hand: NodeAddress | None


def is_character(given: object) -> bool:
    return hasattr(given, "body") and hasattr(given, "riding")


class Rider:
    def __init__(self, given: Any, grip: BodyAttachment) -> None:
        """`given` is a body's NodePath, or a character."""
        self.given, self.grip, self.body, self.state = given, grip, grip.body, Cooldown()
        self.hand: NodePath | None = None

    @property
    def centre(self) -> Vector:
        return as_vector(self.grip.now())

    @property
    def velocity(self) -> Vector:
        return as_vector(self.body.node.get_linear_velocity())

    @velocity.setter
    def velocity(self, velocity: Vector) -> None:
        # Bullet's velocity setter ignores the linear factor, and does not wake the body.
        node, change = self.body.node, LVector3f(*velocity - self.velocity)
        change.componentwise_mult(node.get_linear_factor())
        node.set_linear_velocity(node.get_linear_velocity() + change)
        node.set_active(True)

    def save(self, sim: Simulation) -> SavedRider:
        walker = getattr(self.given, "_impl", None)
        walker = walker if walker in sim.saved.things else None
        hand = sim.addresses.of(self.hand) if self.hand else None
        return SavedRider(walker, is_character(self.given) and walker is None, hand)

    def shown(self) -> LPoint3f:
        """Where the rope is drawn to."""
        if is_character(self.given) and self.given._impl.grip is not None:
            return LPoint3f(self.given._impl.grip)
        return self.hand.get_pos(NodePath()) if self.hand else self.grip.shown()


class GrabVolume:
    """A capsule that is in no world, so it stops no body and no ray."""

    def __init__(self, bullet: BulletWorld, length: float, radius: float) -> None:
        self._bullet, self._length, self._radius = bullet, length, radius
        # Bullet's capsule is at least 40 mm in radius, but a padded line is a capsule too.
        shape = BulletConvexHullShape()
        shape.set_margin(radius)
        for end in (-0.5, 0.5):
            shape.add_point(LPoint3f(LVector3f.forward() * (end * length)))
        self._path = NodePath(BulletGhostNode("rope"))
        self._path.node().add_shape(shape)

    def touches(self, body: Body, top: LPoint3f, direction: LVector3f, travel: LVector3f) -> bool:
        """Whether it touched at any time in a step in which the body went `travel` past it."""
        bounds = body.node.get_shape_bounds()
        offset = body.path.get_pos(NodePath()) - top
        aside = offset - direction * min(max(offset.dot(direction), 0), self._length)
        reach = bounds.get_radius() + bounds.get_center().length() + self._radius
        if not aside.length() < reach + travel.length() < math.inf:
            return False
        rotation = LQuaternionf()
        look_at(rotation, direction, LVector3f.up())
        tests = min(int(travel.length() / (2 * self._radius)) + 1, MAX_TESTS)
        for test in range(tests):
            middle = top + direction * (self._length / 2) + travel * (test / tests)
            self._path.set_pos_quat(middle, rotation)
            found = self._bullet.contact_test_pair(self._path.node(), body.node)
            if any(c.get_manifold_point().get_distance() <= 0 for c in found.get_contacts()):
                return True
        return False
