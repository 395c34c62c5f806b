"""Makes chains hold their length.

Bullet passes a pull on by about one light link an iteration, so a chain under a heavy load would
stretch and whip. One more row, from end to end, keeps the ends within the chain's length.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise

from panda3d.core import LVector3f

from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import point_velocity
from followrig.joints.coupling import Coupling
from followrig.joints.frames import Frame
from followrig.joints.rows import Row, closing_speed

LOAD = 2.0
"""A body this many times as heavy as one that is joined to it is a load, and ends a run."""

STRETCH = 0.004
"""The share of its length that a run may gain. With none, its sagging links would buckle."""

STEADY = 10.0
"""A link of length l under a pull T rings at sqrt(T l / I) radians a second. For a step of h to
follow that, I must be at least this many times T l h^2."""
CALMING = 0.25
"""The largest share of the difference between two links' spins that a step takes away."""

Run = tuple[tuple[Coupling, int], ...]
"""Joints in series, each with the side (0 or 1) on which the run enters it."""


def find_runs(joints: Collection[Coupling]) -> Iterator[Run]:
    """Series of joints with only plain links between them, in which at least two joints can
    turn."""
    holding = [joint for joint in joints if joint.slack() < math.inf]
    sides: dict[Body | None, list[tuple[Coupling, int]]] = defaultdict(list)
    for joint in holding:
        for side, body in enumerate(joint.bodies):
            sides[body].append((joint, side))

    def is_link(body: Body | None) -> bool:
        if not (body and body.dynamic and len(sides[body]) == 2):
            return False
        others = (joint.bodies[1 - side] for joint, side in sides[body])
        masses = [other.node.get_mass() for other in others if other and other.dynamic]
        return body.node.get_mass() < LOAD * min(masses, default=math.inf)

    taken: set[Coupling] = set()
    for joint in holding:
        for side in (0, 1):
            if joint not in taken and not is_link(joint.bodies[side]):
                run = [(joint, side)]
                while is_link(link := run[-1][0].bodies[1 - run[-1][1]]):
                    run += [entry for entry in sides[link] if entry[0] is not run[-1][0]]
                taken.update(member for member, _ in run)
                ends = {joint.bodies[side], link}
                flexible = sum(member.turns for member, _ in run) > 1
                if flexible and len(ends) == 2 and any(end and end.dynamic for end in ends):
                    yield tuple(run)


class ChainTie:
    """A pull-only row between the first and the last pivot of a run."""

    def __init__(self, run: Run) -> None:
        (first, start), (last, end) = run[0], run[-1]
        self._run, self._sim = run, first.sim
        self._bodies = first.anchors[start], last.anchors[1 - end]
        self._ends = first.anchor_frames[start], last.anchor_frames[1 - end]
        self._links = [
            (link, (before.local[1 - out].position - after.local[side].position).length())
            for (before, out), (after, side) in pairwise(run)
            if (link := after.bodies[side])
        ]
        length = sum(joint.slack() for joint, _ in run) + sum(span for _, span in self._links)
        self._length = length * (1 + STRETCH)
        self._row = Row(self._sim.bullet, *self._bodies)
        for joint, side in run:
            joint.tie = self._row, -1 if side else 1

    def aim(self) -> None:
        poses, h = (Frame.of(self._bodies[0]), Frame.of(self._bodies[1])), self._sim.step_size
        start, end = (
            frame.on(pose).position for frame, pose in zip(self._ends, poses, strict=True)
        )
        first, last = (
            point_velocity(body.node, point - pose.position) if body else LVector3f()
            for body, point, pose in zip(self._bodies, (start, end), poses, strict=True)
        )
        distance, inward = (start - end).length(), (start - end).normalized()
        if not inward.length_squared():
            self._row.rest()
            return
        # A swinging end moves along a tangent, and must still be in reach where it gets to.
        aside = (last - first).cross(inward).length() * h
        drift = math.hypot(distance, aside) - distance
        max_force = min(joint.breaking[0] for joint, _ in self._run)
        self._row.place(poses, end, inward)
        self._row.hold(drift - closing_speed(self._length - distance, h) * h, max_force * h)

    def steady(self) -> None:
        """Until `restore`, slow down and damp the links that would ring too fast for the step."""
        pull = max(joint.pivot_impulse() for joint, _ in self._run) * self._sim.step_size * STEADY
        shares = []
        for link, span in self._links:
            inertia, needed = link.node.get_inertia(), pull * span
            own = max(inertia.x, inertia.y, inertia.z)  # To Bullet, an inertia of 0 is infinite.
            shares.append(CALMING * (1 - own / needed) if needed > own > 0 else 0.0)
            if shares[-1]:
                link.raise_inertia(LVector3f(needed))
        if any(shares):
            nodes = [link.node for link, _ in self._links]
            spins = [node.get_angular_velocity() for node in nodes]
            changes = [
                (after - before) * min(pair)
                for (before, after), pair in zip(pairwise(spins), pairwise(shares), strict=True)
            ]
            sides = pairwise([LVector3f(), *changes, LVector3f()])
            for node, spin, (given, taken) in zip(nodes, spins, sides, strict=True):
                node.set_angular_velocity(spin - given + taken)

    def restore(self) -> None:
        for link, _ in self._links:
            link.restore_inertia()

    def remove(self) -> None:
        self._row.remove()
        for joint, _ in self._run:
            joint.tie = None
