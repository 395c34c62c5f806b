"""A dynamic body that may take hold of a rope."""

from collections.abc import Callable
from typing import Any

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.vectors import Vector, as_vector
from followrig.follow.floating_follow import FloatingFollow
from followrig.rope.attachments import BodyEnd
from followrig.world.world import World


class Rider:
    def __init__(self, world: World, given: Any, gone: Callable[["Rider"], None]) -> None:
        """`given` is a body's NodePath, or a character with `body` and `riding`."""
        self._world, self.given = world, given
        self.is_character = hasattr(given, "body") and hasattr(given, "riding")
        self.body = world._impl.bodies.track(
            "rider", given.body if self.is_character else given, dynamic=True
        )
        self.end = BodyEnd(self.body, LPoint3f(), lambda: gone(self))
        self.hand: NodePath | None = None
        self.free_at = 0.0
        """The world time from which it may grab."""
        self.leaving = False
        """Whether it has let go, and has not yet come clear of the rope."""

    @property
    def centre(self) -> Vector:
        return as_vector(self.end.now())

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

    @property
    def follower(self) -> FloatingFollow | None:
        return self._world._impl.followers.get(self.body)

    def shown(self) -> LPoint3f:
        """Where the rope is drawn to."""
        if self.hand is None or self.hand.is_empty():
            return self.end.shown()
        return self.hand.get_pos(NodePath())
