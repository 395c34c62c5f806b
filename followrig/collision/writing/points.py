"""A manifold's points as plain floats, in a buffer of our own that is laid out as Bullet's is."""

from __future__ import annotations

from array import array
from typing import Any

from followrig.base.indices import Index
from followrig.base.vectors import Vector, along, scaled, xyz
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.pair import Pair


class Points:
    """`starts` has where each field is within a point, and `stride` is its size, both in floats."""

    def __init__(self, starts: Any, stride: Index, capacity: Index) -> None:
        self.outgoing = array("f", [0.0] * (stride * capacity))
        self.incoming = self.outgoing[:]
        """What is to be copied into a manifold, with all other fields zero, and what came out."""
        self._out, self._in, self._stride = self.outgoing, self.incoming, stride
        self._local_a, self._local_b = starts["local_point_a"], starts["local_point_b"]
        self._world_a, self._world_b = starts["position_world_on_a"], starts["position_world_on_b"]
        self._normal, self._gap = starts["normal_world_on_b"], starts["distance"]
        self._friction, self._bounce = starts["combined_friction"], starts["combined_restitution"]
        self._impulse = starts["applied_impulse"]

    def fill(self, pair: Pair, contacts: list[ContactPoint], body_first: bool) -> None:
        """Put some of a pair's contacts into `outgoing`."""
        at = 0
        for contact in contacts:
            on_body, on_level = contact.point, along(contact.point, contact.normal, -contact.gap)
            in_body, in_level = (
                pair.pose.local_point(on_body),
                pair.level.pose.local_point(on_level),
            )
            self._put(at + self._local_a, in_body if body_first else in_level)
            self._put(at + self._local_b, in_level if body_first else in_body)
            self._put(at + self._world_a, on_body if body_first else on_level)
            self._put(at + self._world_b, on_level if body_first else on_body)
            self._put(
                at + self._normal, contact.normal if body_first else scaled(contact.normal, -1.0)
            )
            self._out[at + self._gap] = contact.gap
            self._out[at + self._friction] = pair.friction
            self._out[at + self._bounce] = contact.restitution
            self._out[at + self._impulse] = contact.impulse
            at += self._stride

    def warm_start(self, pair: Pair, count: Index, body_first: bool) -> None:
        """Give the impulse of each point in `incoming` to the pair's nearest contact."""
        for point in range(count):
            at = point * self._stride
            impulse = self._in[at + self._impulse]
            if 0 < impulse < 1e30:
                in_body = self._get(at + (self._local_a if body_first else self._local_b))
                normal = scaled(self._get(at + self._normal), 1.0 if body_first else -1.0)
                pair.add_impulse(in_body, normal, impulse)

    def _put(self, at: Index, value: Vector) -> None:
        self._out[at], self._out[at + 1], self._out[at + 2] = value.x, value.y, value.z

    def _get(self, at: Index) -> Vector:
        return xyz(self._in[at], self._in[at + 1], self._in[at + 2])
