"""Finds the edges of bodies by sweeps alone, so that any shape will do.

Bullet does not give back a hull's or a mesh's vertices. But a small ball, swept each way along a
line that just cuts an edge, meets two planes that both hold that edge.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape
from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    cross,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.bullet.feeler import Feeler, Impact
from followrig.bullet.reading import is_dynamic, mass_of, speed_of, spin_rate_of
from followrig.bullet.surface_motion import is_conveyor, step_turn, surface_velocity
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


@dataclass(init=False)
class Bend:
    """Where the middle of a rope turns round an edge."""

    point: Vector
    edge: Vector
    """A unit vector along the edge. Going toward the body, the rope turns about it by the
    right-hand rule."""
    outward: Vector
    """A unit vector that is square to the edge, and points away from the solid."""
    node: BulletRigidBodyNode
    gap: float
    """Metres that the probing ball can move from `point` toward the edge before it touches."""
    shift: Vector
    """How far its body carried it in the last step."""

    def __init__(
        self, point: Any, edge: Any, outward: Any, node: Any, gap: float = 0.0, shift: Any = ZERO
    ) -> None:
        """Older snapshots hold Panda3D's vectors."""
        self.point, self.edge, self.outward = as_vector(point), as_vector(edge), as_vector(outward)
        self.node, self.gap, self.shift = node, gap, as_vector(shift)

    def velocity(self, h: float) -> Vector:
        """In the step that is about to be taken."""
        if not _travels(self.node):
            return ZERO
        return as_vector(surface_velocity(self.node, LPoint3f(*self.point), h))

    def ride(self, h: float) -> None:
        """Move the bend with its body, through the step that has just been taken."""
        self.shift = ZERO
        if _travels(self.node):
            turn, self.shift = step_turn(self.node, h), _carry(self.node, self.point, h)
            self.point = self.point + self.shift
            self.edge = as_vector(turn.xform(LVector3f(*self.edge)))
            self.outward = as_vector(turn.xform(LVector3f(*self.outward)))


saved("tether.bend")(Bend)


class Edges:
    """Finds edges on the bodies that `body` would collide with."""

    def __init__(
        self, sim: Simulation, body: BulletRigidBodyNode, anchor: PandaNode | None
    ) -> None:
        self._sim, self._body, self._anchor = sim, body, anchor
        self._feeler, self._halo = Feeler(sim.bullet, body), BulletSphereShape(HALO)
        self._ball, self._speck = BulletSphereShape(RADIUS), BulletSphereShape(RADIUS / 10)
        self.drop_caches()

    def drop_caches(self) -> None:
        self._still: list[Any] = []

    def sweep(self, start: Vector, end: Vector) -> Impact | None:
        return self._feeler.sweep(self._ball, start, end, self._counts)

    def carrier(self, start: Vector, end: Vector) -> Any:
        """A moving body that is near a stretch of rope, or None."""
        # What was found to be still last time is left out, which saves sweeping again past it.
        self._still = [node for node in self._still[-MAX_STILL:] if not _travels(node)]
        hit = self._feeler.sweep_past(self._still, self._halo, end, start, self._moves)
        hit = hit or self._feeler.sweep_past(self._still, self._halo, start, end, self._moves)
        return None if hit is None else hit.node

    def carried(self, node: Any, point: Vector) -> Vector:
        """Where a body has taken a point in the last step."""
        return point + _carry(node, point, self._sim.step_size)

    def find(self, start: Vector, end: Vector, motion: Vector) -> Any:
        """The `Bend` on the edge that a line has just cut by its `motion`, or None. Of several, it
        is the nearest to `end`."""
        direction = unit(end - start, 0.0)
        for skip in (0.0, NEAR / 3):
            near = self.sweep(along(end, direction, -skip), start)
            if near is None:
                return None
            bend = self._cross(start, end, near, near.distance + skip, motion)
            # Next to a bend on a rounded corner, the first thing met is that same corner.
            if bend or near.distance > NEAR / 3 or distance(start, end) < NEAR:
                return bend
        return None

    def holds(self, bend: Bend) -> bool:
        """Whether the edge is still under a bend."""
        gap = self._gap(bend)
        return gap > 0 and abs(gap - bend.gap) < DRIFT

    def _cross(self, start: Vector, end: Vector, near: Impact, back: float, motion: Vector) -> Any:
        """The bend on the edge beyond `near`, which is `back` metres from `end`."""
        direction = unit(end - start, 0.0)
        touch, room = along(end, direction, -back), distance(start, end) - back
        depths = sorted({min(0.3, room), min(2.0, room), room})
        probes = [(along(touch, direction, -depth), end) for depth in depths]
        # A rope that lands flat on a face enters it nowhere nearby, so that face is probed from
        # above.
        onto = scaled(unit(across(motion, direction), 0.0), NEAR / 2)
        beyond = along(touch, direction, -NEAR / 2)
        probes.append((beyond - onto, beyond + onto))
        for first, last in probes:
            far = self.sweep(first, last)
            bend = None if far is None else _between(far, near, start, end)
            if bend and (gap := self._gap(bend)) >= 0 and self._in_sight(end, bend):
                bend.gap = gap
                return bend
        return None

    def _in_sight(self, eye: Vector, bend: Bend) -> bool:
        """A mesh is hollow, so its edges can also be met from inside."""
        return self._feeler.sweep(self._speck, eye, bend.point, self._counts) is None

    def _gap(self, bend: Bend) -> float:
        """See `Bend.gap`. It is -1 if there is no edge."""
        hit = self.sweep(bend.point, along(bend.point, bend.outward, -NEAR))
        # A face that the probe only grazes is no edge.
        if hit is None or not abs(dot(hit.normal, bend.edge)) < 0.3 < dot(hit.normal, bend.outward):
            return -1.0
        return hit.distance

    def _counts(self, node: Any) -> bool:
        if not is_dynamic(node):
            return isinstance(node, BulletRigidBodyNode)
        # A loose anchor is left out too, since it turns until the rope runs straight from it.
        least = inf if node == self._anchor else LITTER * mass_of(self._body)
        return mass_of(node) >= least or self._sim.suspended(node)

    def _moves(self, node: Any) -> bool:
        if not isinstance(node, BulletRigidBodyNode):
            return False
        if not _travels(node):
            self._still.append(node)
            return False
        return self._counts(node)


def _travels(node: Any) -> bool:
    """Whether a body itself moves, and takes along what lies on it."""
    return (speed_of(node) > 0 or spin_rate_of(node) > 0) and not is_conveyor(node)


def _carry(node: Any, point: Vector, h: float) -> Vector:
    """How far a body has taken a point in the last step."""
    return scaled(as_vector(surface_velocity(node, LPoint3f(*point), h, stepped=True)), h)


def _between(first: Impact, second: Impact, start: Vector, end: Vector) -> Any:
    """The bend on the edge between the face where a line enters a body and the face where it
    leaves, or None. Both faces are first moved out by CLEARANCE."""
    edge, chord = cross(first.normal, second.normal), second.point - first.point
    sine, hollow = norm(edge), max(dot(chord, first.normal), -dot(chord, second.normal)) > DRIFT
    if sine < LEAST_SINE or hollow:
        return None
    edge, point = scaled(edge, 1 / sine), along(first.point, first.normal, CLEARANCE)
    short = height_over(second.point, point, second.normal) + CLEARANCE
    point = along(point, cross(edge, first.normal), short / sine)

    direction = unit(end - start, 0.0)
    slant = dot(direction, edge)
    if abs(slant) > 0.999:
        return None
    aside = along(edge, direction, -slant)
    point = along(point, edge, height_over(start, point, aside) / (1 - slant * slant))
    offset = point - start
    within = 0 < dot(offset, direction) < distance(start, end)
    if not within or norm(cross(offset, direction)) > NEAR:
        return None
    bend = Bend(point, edge, unit(first.normal + second.normal, 0.0), second.node)
    return bend if turn(start, bend, end) > 0 else None


def turn(before: Vector, bend: Bend, after: Vector) -> float:
    """Positive while the rope presses on the edge."""
    return dot(cross(bend.point - before, after - bend.point), bend.edge)
