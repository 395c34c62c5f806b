"""Makes a chain hold its length.

Bullet passes a pull on by about one light link an iteration, so a chain under a heavy load would
stretch and whip. One more row, from end to end, keeps the ends within the chain's length.
"""

from __future__ import annotations

from itertools import pairwise
from math import inf, sqrt
from typing import Any

from followrig.base.poses import Pose
from followrig.base.vectors import ZERO, Vector, along, as_vector, cross, norm, scaled
from followrig.bullet.bodies import Body
from followrig.bullet.reading import inertia_of, spin_of, velocity_of
from followrig.joints.coupling import Coupling
from followrig.joints.rows import Row, closing_speed, pose_of_body
from followrig.joints.runs import Run

STRETCH = 0.004
"""The share of its length that a run may gain. With none, its sagging links would buckle."""

STEADY = 10.0
"""A link of length l under a pull T rings at sqrt(T l / I) radians a second. For a step of h to
follow that, I must be at least this many times T l h^2."""
CALMING = 0.25
"""The largest share of the difference between two links' spins that a step takes away."""


class ChainTie:
    """A pull-only row between the ends of a run."""

    def __init__(self, run: Run) -> None:
        (first, start), (last, end) = run[0], run[-1]
        self._joints, self._h = [joint for joint, _ in run], first.sim.step_size
        self._bodies = first.anchors[start], last.anchors[1 - end]
        self._first = as_vector(first.anchor_frames[start].position)
        self._last = as_vector(last.anchor_frames[1 - end].position)
        self._links = [
            (link, (before.local[1 - out].position - after.local[side].position).length())
            for (before, out), (after, side) in pairwise(run)
            if (link := after.bodies[side])
        ]
        length = sum([one.slack() for one in self._joints]) + sum([span for _, span in self._links])
        self._length = length * (1 + STRETCH)
        self._row = Row(first.sim.bullet, *self._bodies)
        for joint, side in run:
            joint.tie = self._row, -1 if side else 1

    def aim(self) -> None:
        (first, last), h = self._bodies, self._h
        a, b = pose_of_body(first), pose_of_body(last)
        start, end = a.point(self._first), b.point(self._last)
        line = along(start, end, -1.0)
        distance = norm(line)
        if not 0 < distance < inf:
            self._row.rest()
            return
        inward = scaled(line, 1 / distance)
        # A swinging end moves along a tangent, and must still be in reach where it gets to.
        motion = along(_velocity_at(last, b, end), _velocity_at(first, a, start), -1.0)
        aside = norm(cross(motion, inward)) * h
        drift = sqrt(distance * distance + aside * aside) - distance
        max_force, _ = min([joint.breaking for joint in self._joints])
        self._row.place(a, b, end, inward)
        self._row.hold(drift - closing_speed(self._length - distance, h) * h, max_force * h)

    def steady(self) -> None:
        """Until `restore`, slow down and damp the links that would ring too fast for the step."""
        pull = 0.0
        for joint in self._joints:
            pull = max(pull, pivot_impulse(joint) * self._h * STEADY)
        node, spin, given, share = None, ZERO, ZERO, 0.0
        for link, span in self._links:
            last_node, last_spin, last_share = node, spin, share
            node, share = link.node, _slow_down(link, pull * span)
            spin = spin_of(node) if share else ZERO
            taken = scaled(along(spin, last_spin, -1.0), min(share, last_share))
            if last_share:
                _set_spin(last_node, along(along(last_spin, given, -1.0), taken, 1.0))
            given = taken
        if share:
            _set_spin(node, along(spin, given, -1.0))

    def restore(self) -> None:
        for link, _ in self._links:
            link.restore_inertia()

    def remove(self) -> None:
        self._row.remove()
        for joint in self._joints:
            joint.tie = None


def pivot_impulse(joint: Coupling) -> float:
    """The size of what a joint's own pivot, and not its chain's tie, took in the last step."""
    if joint.restored:
        return joint.restored[2]
    total, starts = 0.0, joint.warm_start
    for axis, lock in enumerate(joint.pivot):
        part: float = lock.get_applied_impulse()  # Bullet's is on the first body.
        part -= starts[axis] if starts else 0.0
        total += part * part
    return sqrt(total)


def _velocity_at(body: Body | None, pose: Pose, point: Vector) -> Vector:
    if body is None:
        return ZERO
    lever = along(point, pose.origin, -1.0)
    return along(velocity_of(body.node), cross(spin_of(body.node), lever), 1.0)


def _slow_down(link: Body, needed: float) -> float:
    """Give a link at least so much inertia. Returns how far its spin is to be calmed."""
    inertia = inertia_of(link.node)
    own = max(inertia.x, inertia.y, inertia.z)  # To Bullet, an inertia of 0 is infinite.
    if not needed > own > 0:
        return 0.0
    # This is `Body.raise_inertia` in a third of the time, as all three moments are known to rise.
    if link.true_inertia is None:
        link.true_inertia = link.node.get_inertia()
    link.node.set_inertia((inertia.x and needed, inertia.y and needed, inertia.z and needed))
    return CALMING * (1 - own / needed)


def _set_spin(node: Any, spin: Vector) -> None:
    node.set_angular_velocity((spin.x, spin.y, spin.z))
