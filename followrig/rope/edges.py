"""Finds the edges of static bodies by sweeps alone, so that any shape will do.

Bullet does not give back a hull's or a mesh's vertices. But a small ball, swept each way along a
line that just cuts an edge, meets two planes that both hold that edge.
"""

from dataclasses import dataclass

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.bullet import queries

RADIUS = 0.02
"""Metres. The rope wraps an edge that comes this near to its middle."""

CLEARANCE = 0.024
"""Metres from an edge to the middle of a rope that wraps it. Lifting the rope from RADIUS to here
adds a little energy, so the two differ by no more than sweeps need."""

LEAST_SINE = 0.1
"""Of the angle between two planes. Flatter than this, the line where they meet is mostly noise."""

NEAR = 0.15
"""Metres. An edge farther than this from the rope is not the one that it has just met."""

DRIFT = 0.007
"""Metres by which the surface under a sliding bend may rise or fall, and be the same edge."""


@dataclass(slots=True)
class Bend:
    """Where the middle of a rope turns round an edge."""

    point: LPoint3f
    edge: LVector3f
    """Unit. Going toward the body, the rope turns about it by the right hand."""
    outward: LVector3f
    """Unit, across the edge and away from the solid."""
    gap: float = 0.0
    """Metres that the ball can go inward from `point`."""


class Edges:
    """Those that would stop `body`."""

    def __init__(self, bullet: BulletWorld, body: BulletRigidBodyNode) -> None:
        self._bullet, self._blocks = bullet, queries.blocks(bullet, body)
        self._ball, self._speck = BulletSphereShape(RADIUS), BulletSphereShape(RADIUS / 10)

    def sweep(self, start: LPoint3f, end: LPoint3f) -> queries.Hit | None:
        return queries.sweep(self._bullet, self._ball, start, end, accept=self._counts)

    def find(self, start: LPoint3f, end: LPoint3f, motion: LVector3f) -> Bend | None:
        """The edge that a line has just cut by its `motion`. Of several, the nearest to `end`."""
        way = (end - start).normalized()
        for skip in (0.0, NEAR / 3):
            near = self.sweep(end - way * skip, start)
            if near is None:
                return None
            bend = self._cross(start, end, near, near.distance + skip, motion)
            # Next to a bend on a rounded corner, the first thing met is that same corner.
            if bend or near.distance > NEAR / 3 or (end - start).length() < NEAR:
                return bend
        return None

    def _cross(
        self, start: LPoint3f, end: LPoint3f, near: queries.Hit, distance: float, motion: LVector3f
    ) -> Bend | None:
        """The edge beyond `near`, which is `distance` metres from `end`."""
        way = (end - start).normalized()
        touch, room = end - way * distance, (end - start).length() - distance
        probes = [
            (touch - way * back, end) for back in sorted({min(0.3, room), min(2, room), room})
        ]
        # A line that lands flat on a face has no way in nearby, so that face is met from above.
        onto = (motion - way * motion.dot(way)).normalized() * NEAR / 2
        probes.append((touch - way * NEAR / 2 - onto, touch - way * NEAR / 2 + onto))
        for probe in probes:
            far = self.sweep(*probe)
            bend = far and _between(far, near, start, end)
            if bend and (gap := self._gap(bend)) is not None and self._in_sight(end, bend):
                bend.gap = gap
                return bend
        return None

    def holds(self, bend: Bend) -> bool:
        """Whether the edge is still under a bend."""
        gap = self._gap(bend)
        return gap is not None and gap > 0 and abs(gap - bend.gap) < DRIFT

    def _in_sight(self, eye: LPoint3f, bend: Bend) -> bool:
        """A mesh is hollow, so its edges can also be met from inside."""
        return not queries.sweep(self._bullet, self._speck, eye, bend.point, accept=self._counts)

    def _gap(self, bend: Bend) -> float | None:
        hit = self.sweep(bend.point, bend.point - bend.outward * NEAR)
        return hit.distance if hit and abs(hit.normal.dot(bend.edge)) < 0.3 else None

    def _counts(self, node: PandaNode) -> bool:
        still = isinstance(node, BulletRigidBodyNode) and node.is_static()
        return still and not node.is_kinematic() and self._blocks(node)  # type: ignore[attr-defined]


def _between(
    first: queries.Hit, second: queries.Hit, start: LPoint3f, end: LPoint3f
) -> Bend | None:
    """Where a line's way in and way out meet, both planes being moved out by CLEARANCE."""
    edge = first.normal.cross(second.normal)
    sine = edge.length()
    chord = second.point - first.point
    hollow = max(chord.dot(first.normal), -chord.dot(second.normal)) > DRIFT
    if sine < LEAST_SINE or hollow:
        return None
    edge /= sine
    point = first.point + first.normal * CLEARANCE
    along = edge.cross(first.normal)
    point += along * (((second.point - point).dot(second.normal) + CLEARANCE) / sine)

    way, length = (end - start).normalized(), (end - start).length()
    slant = way.dot(edge)
    if abs(slant) > 0.999:
        return None
    point += edge * ((start - point).dot(edge - way * slant) / (1 - slant * slant))
    offset = point - start
    if not 0 < offset.dot(way) < length or offset.cross(way).length() > NEAR:
        return None
    bend = Bend(point, edge, (first.normal + second.normal).normalized())
    return bend if turn(start, bend, end) > 0 else None


def turn(before: LPoint3f, bend: Bend, after: LPoint3f) -> float:
    """Positive while the rope presses on the edge."""
    return (bend.point - before).cross(after - bend.point).dot(bend.edge)
