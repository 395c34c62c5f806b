"""Finds the edges of bodies by sweeps alone, so that any shape will do.

Bullet does not give back a hull's or a mesh's vertices. But a small ball, swept each way along a
line that just cuts an edge, meets two planes that both hold that edge.
"""

import math
from dataclasses import dataclass, field

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape
from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.bullet import queries
from followrig.bullet.surface_motion import step_turn, surface_velocity, travels
from followrig.world.simulation import Simulation

RADIUS = 0.02
"""Metres. The rope wraps an edge that comes this near to its middle."""

CLEARANCE = 0.024
"""Metres from an edge to the middle of a rope that wraps it. Lifting the rope from RADIUS to here
adds a little energy, so the two differ by no more than sweeps need."""

LEAST_SINE = 0.1
"""The least sine of the angle between two faces. If they are flatter, the line where they meet is
mostly noise."""

NEAR = 0.15
"""Metres. An edge farther than this from the rope is not the one that it has just met."""

HALO = 0.5
"""Metres from the rope within which a moving body is watched: as far as it may go in a step."""

MAX_STILL = 4
"""How many still bodies near the rope are remembered."""

LITTER = 0.25
"""The rope passes through a loose body with less than this share of the tied body's mass, which it
would only fling away."""

DRIFT = 0.007
"""Metres by which the surface under a sliding bend may rise or fall, and be the same edge."""


@saved("tether.bend")
@dataclass(slots=True)
class Bend:
    """Where the middle of a rope turns round an edge."""

    point: LPoint3f
    edge: LVector3f
    """A unit vector along the edge. Going toward the body, the rope turns about it by the
    right-hand rule."""
    outward: LVector3f
    """A unit vector that is square to the edge, and points away from the solid."""
    node: BulletRigidBodyNode
    gap: float = 0.0
    """Metres that the probing ball can move from `point` toward the edge before it touches."""
    shift: LVector3f = field(default_factory=LVector3f)
    """How far its body carried it in the last step."""

    def velocity(self, h: float) -> LVector3f:
        """In the step that is about to be taken."""
        return surface_velocity(self.node, self.point, h) if travels(self.node) else LVector3f()

    def ride(self, h: float) -> None:
        """Move the bend with its body, through the step that has just been taken."""
        self.shift = LVector3f()
        if travels(self.node):
            turn = step_turn(self.node, h)
            self.shift = surface_velocity(self.node, self.point, h, stepped=True) * h
            self.point = self.point + self.shift
            self.edge, self.outward = (LVector3f(turn.xform(v)) for v in (self.edge, self.outward))


class Edges:
    """Finds edges on the bodies that `body` would collide with."""

    def __init__(
        self, sim: Simulation, body: BulletRigidBodyNode, anchor: PandaNode | None
    ) -> None:
        self._sim, self._bullet, self._body, self._anchor = sim, sim.bullet, body, anchor
        self._blocks, self._halo = queries.blocks(sim.bullet, body), BulletSphereShape(HALO)
        self._ball, self._speck = BulletSphereShape(RADIUS), BulletSphereShape(RADIUS / 10)
        self.drop_caches()

    def drop_caches(self) -> None:
        self._still: list[BulletRigidBodyNode] = []

    def sweep(self, start: LPoint3f, end: LPoint3f) -> queries.Hit | None:
        # Bullet takes ten times as long over a sweep that starts inside a body.
        own = (self._body,)
        return queries.sweep(self._bullet, self._ball, start, end, ignore=own, accept=self._counts)

    def carried(self, start: LPoint3f, end: LPoint3f) -> tuple[LPoint3f, LPoint3f]:
        """Move a stretch of the last step's rope along with any moving body near it. Sweeping from
        there to the present rope then finds that body's edges, as if the body stood still."""
        h = self._sim.step_size
        # What was found to be still last time is left out, which saves sweeping again past it.
        self._still = [node for node in self._still[-MAX_STILL:] if not travels(node)]
        for ends in ((end, start), (start, end)):
            ignore = self._body, *self._still
            hit = queries.sweep(self._bullet, self._halo, *ends, ignore=ignore, accept=self._moves)
            if hit and isinstance(node := hit.node, BulletRigidBodyNode):
                first, last = (
                    p + surface_velocity(node, p, h, stepped=True) * h for p in (start, end)
                )
                return first, last
        return start, end

    def find(self, start: LPoint3f, end: LPoint3f, motion: LVector3f) -> Bend | None:
        """The edge that a line has just cut by its `motion`. Of several, the nearest to `end`."""
        direction = (end - start).normalized()
        for skip in (0.0, NEAR / 3):
            near = self.sweep(end - direction * skip, start)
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
        direction = (end - start).normalized()
        touch, room = end - direction * distance, (end - start).length() - distance
        probes = [
            (touch - direction * back, end) for back in sorted({min(0.3, room), min(2, room), room})
        ]
        # A rope that lands flat on a face enters it nowhere nearby, so that face is probed from
        # above.
        onto = (motion - direction * motion.dot(direction)).normalized() * NEAR / 2
        probes.append((touch - direction * NEAR / 2 - onto, touch - direction * NEAR / 2 + onto))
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
        ends, own = (eye, bend.point), (self._body,)
        return not queries.sweep(self._bullet, self._speck, *ends, ignore=own, accept=self._counts)

    def _gap(self, bend: Bend) -> float | None:
        hit = self.sweep(bend.point, bend.point - bend.outward * NEAR)
        # A face that the probe only grazes is no edge.
        on_edge = hit and abs(hit.normal.dot(bend.edge)) < 0.3 < hit.normal.dot(bend.outward)
        return hit.distance if hit and on_edge else None

    def _counts(self, node: PandaNode) -> bool:
        # A loose anchor is left out too, since it turns until the rope runs straight from it.
        least = math.inf if node == self._anchor else LITTER * self._body.get_mass()
        if queries.is_dynamic(node) and node.get_mass() < least and not self._sim.suspended(node):
            return False
        return queries.is_rigid(node) and self._blocks(node)

    def _moves(self, node: PandaNode) -> bool:
        if not isinstance(node, BulletRigidBodyNode):
            return False
        if not travels(node):
            self._still.append(node)
            return False
        return self._counts(node)


def _between(
    first: queries.Hit, second: queries.Hit, start: LPoint3f, end: LPoint3f
) -> Bend | None:
    """The bend on the edge between the face where a line enters a body and the face where it
    leaves. Both faces are first moved out by CLEARANCE."""
    edge = first.normal.cross(second.normal)
    sine = edge.length()
    chord = second.point - first.point
    hollow = max(chord.dot(first.normal), -chord.dot(second.normal)) > DRIFT
    if sine < LEAST_SINE or hollow or not isinstance(second.node, BulletRigidBodyNode):
        return None
    edge /= sine
    point = first.point + first.normal * CLEARANCE
    along = edge.cross(first.normal)
    point += along * (((second.point - point).dot(second.normal) + CLEARANCE) / sine)

    direction, length = (end - start).normalized(), (end - start).length()
    slant = direction.dot(edge)
    if abs(slant) > 0.999:
        return None
    point += edge * ((start - point).dot(edge - direction * slant) / (1 - slant * slant))
    offset = point - start
    if not 0 < offset.dot(direction) < length or offset.cross(direction).length() > NEAR:
        return None
    bend = Bend(point, edge, (first.normal + second.normal).normalized(), second.node)
    return bend if turn(start, bend, end) > 0 else None


def turn(before: LPoint3f, bend: Bend, after: LPoint3f) -> float:
    """Positive while the rope presses on the edge."""
    return (bend.point - before).cross(after - bend.point).dot(bend.edge)
