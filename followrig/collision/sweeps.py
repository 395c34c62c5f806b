"""Keeps fast bodies from passing through other moving bodies.

After the step, a body that went too deep is put back to where it first overlapped. It keeps its
whole velocity, so the next step's contact is an ordinary hit, with its full momentum and bounce.

The narrow phase stops a body at the level before it gets there. So the level matters here only for
a pair that is left to Bullet, or for a body that the solver itself has thrown.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, filterfalse, repeat
from operator import gt
from typing import NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import LVector3f, NodePath, PandaNode, TransformState

from followrig.bullet.bodies import Bodies, Body
from followrig.bullet.contacts import ContactGraph, Manifolds, depth, near_pairs
from followrig.bullet.queries import blocks, is_dynamic, is_solid, ray
from followrig.bullet.scene_graph import net_transform
from followrig.collision.outline import MIN_THICKNESS, SAFE_SHARE, Outline, measure_outline
from followrig.collision.time_of_impact import Path, least_share, pose_of, time_of_impact

Node = BulletRigidBodyNode

SweepState = tuple[list[Node], list[Node]]

HEADWAY = 0.25
"""The share of its step that a body must make. One that is stopped short of it twice running is
wedged: its contacts do not resist the motion that is refused, such as a spin against an edge. It
loses half its speed, or it would hang there."""


class _Measured(NamedTuple):
    inertia: LVector3f
    form: object
    """The body's shapes, and its size."""
    outline: Outline


class Sweeps:
    """A *guarded* body is swept whenever it is fast, and so is all that it presses or throws.

    Any other fast body is swept only if its centre has met something.
    """

    def __init__(
        self, bullet: BulletWorld, bodies: Bodies, manifolds: Manifolds, step: float
    ) -> None:
        self._bullet, self._bodies, self._manifolds, self._step = bullet, bodies, manifolds, step
        self.driven: Collection[PandaNode] = ()
        """The bodies whose drives call `guard` when that is needed."""
        self._watched: list[Node] = []
        """What was pressed or thrown, and still touches a guarded body or is still fast."""
        self._stopped: list[Node] = []
        """What was put back in the last step."""
        self._struck: list[Node] = []
        """What is swept in this step only, since it hits the level."""
        self._guarded: dict[Node, TransformState] = {}
        self._starts: dict[Node, TransformState] = {}
        """These two hold local transforms, from before the step."""
        self._ccd_thresholds: dict[Node, float] = {}
        self._outlines: dict[Node, _Measured] = {}
        self._safe_speeds: dict[Node, float] = {}
        """At which a body's centre cannot get through anything. It is measured once it moves."""
        self._changes = -1

    def guard(self, body: Body) -> None:
        """Guard a body for the step that is being taken."""
        self._guarded[body.node] = body.node.get_transform()

    def before_step(self, awake: list[Node], struck: list[Node]) -> None:
        """`struck` are about to hit the level, which may spin them or drag them by their joints.

        Bullet's own CCD ignores groups and exclusions, so this sweep is used in its place.
        """
        # One that was put back in every step would fight its joints for ever.
        self._struck = [n for n in struck if n not in self._stopped and n not in self._watched]
        self._starts = {node: node.get_transform() for node in (*self._watched, *self._struck)}
        for node in filter(Node.get_ccd_motion_threshold, awake):
            if is_dynamic(node):
                self._ccd_thresholds[node] = node.get_ccd_motion_threshold()
                self._guarded[node] = node.get_transform()
                node.set_ccd_motion_threshold(0)

    def after_step(self) -> None:
        """Call this even if the step has raised."""
        while self._ccd_thresholds:
            Node.set_ccd_motion_threshold(*self._ccd_thresholds.popitem())

    def put_back(self, awake: list[Node]) -> None:
        """Undo what went too deep in the last step. `awake` are the bodies that began it awake."""
        guarded, self._guarded = self._guarded, {}
        stopped_before, self._stopped = self._stopped, []
        if self._changes != self._bodies.changes:
            self._changes, attached = self._bodies.changes, self._bodies.attached
            self._safe_speeds = {n: v for n, v in self._safe_speeds.items() if n in attached}
            self._outlines = {n: v for n, v in self._outlines.items() if n in attached}
        crossing = list(self._crossing(awake)) if len(awake) != len(self.driven) else []
        if not (guarded or self._starts or crossing):
            return
        contacts = self._manifolds.graph()
        pressed, starts = _touched_by(list(guarded), contacts), self._starts | guarded
        paths = self._unsafe_paths(dict.fromkeys([*pressed, *starts, *crossing]), starts, contacts)
        thrown, self._struck = [node for node in paths if node not in self._struck], []
        self._watched = [node for node in dict.fromkeys([*pressed, *thrown]) if node not in guarded]
        near = _crossing_paths(paths)
        # What is pushed comes before its pusher, which then meets it where it stopped.
        for node in paths:
            if (share := self._stop(node, paths, near[node])) < 1:
                self._stopped.append(node)
                if share < HEADWAY and node in stopped_before:
                    node.set_linear_velocity(node.get_linear_velocity() / 2)
                    node.set_angular_velocity(node.get_angular_velocity() / 2)

    def save(self) -> SweepState:
        return self._watched, self._stopped

    def load(self, state: SweepState | None) -> None:
        self._watched, self._stopped = ([*filter(None, nodes)] for nodes in state or ((), ()))

    def drop_caches(self) -> None:
        self._starts, self._outlines, self._safe_speeds, self._changes = {}, {}, {}, -1

    def close(self) -> None:
        self.load(None)
        self.drop_caches()
        self.driven, self._guarded = (), {}

    def _crossing(self, awake: list[Node]) -> Iterator[Node]:
        """The fast bodies whose centres this step took into something, or nearly."""
        safe, h = self._safe_speeds, self._step
        free = list(filterfalse(self.driven.__contains__, awake)) if self.driven else awake
        speeds = map(LVector3f.length, map(Node.get_linear_velocity, free))
        limits = map(safe.get, free, repeat(SAFE_SHARE * MIN_THICKNESS / h))
        for node in filter(is_dynamic, compress(free, map(gt, speeds, limits))):
            if node not in safe:
                safe[node] = SAFE_SHARE * measure_outline(node).thickness / h
            velocity = node.get_linear_velocity()
            if safe[node] < velocity.length() < math.inf and node in self._bodies.attached:
                end = net_transform(node).get_pos()
                start, ahead = end - velocity * h, end + velocity.normalized() * (safe[node] * h)
                if ray(self._bullet, start, ahead, accept=blocks(self._bullet, node)):
                    yield node

    def _outline(self, node: Node) -> Outline:
        """A change of shape shows in the inertia, which is the quickest to compare. But features
        change that too."""
        inertia, known = node.get_inertia(), self._outlines.get(node)
        if known is None or known.inertia != inertia:
            form = node.get_shapes(), node.get_shape_bounds().get_radius()
            outline = known.outline if known and known.form == form else measure_outline(node)
            known = self._outlines[node] = _Measured(LVector3f(inertia), form, outline)
        return known.outline

    def _unsafe_paths(
        self, nodes: Iterable[Node], starts: dict[Node, TransformState], contacts: ContactGraph
    ) -> dict[Node, Path]:
        """The paths of those that have moved far enough to get through something."""
        paths = {}
        for node in filter(is_solid, nodes):
            outline = self._outline(node)
            overlap = depth(node, contacts)
            room = SAFE_SHARE * outline.thickness - overlap
            speed = node.get_linear_velocity().length()
            speed += node.get_angular_velocity().length() * outline.radius
            # Beyond its velocity, Bullet moves it only to undo an overlap.
            if speed * self._step + overlap < room / 2:
                continue
            start = starts.get(node)
            path = Path(pose_of(node, start), pose_of(node)) if start else Path.of(node, self._step)
            if max(room, 0) < path.distance + path.turn * outline.radius < math.inf:
                paths[node] = path
        return paths

    def _stop(self, node: Node, paths: dict[Node, Path], near: list[Node]) -> float:
        """Put a body back to its first deep overlap. Returns the share of its path that it made."""
        outline, moving, path = self._outlines[node].outline, dict.fromkeys(near), paths[node]

        def is_still(other: PandaNode) -> bool:
            """The moving bodies that the sweep meets are noted, to be swept against in turn."""
            if isinstance(other, Node) and (is_dynamic(other) or other.is_kinematic()):
                moving[other] = None
            return other not in moving

        share, partner = time_of_impact(self._bullet, node, outline, path, is_still), None
        for other in moving:
            relative = paths[node].seen_from(paths.get(other) or Path.of(other, self._step))
            sooner = time_of_impact(self._bullet, node, outline, relative, other.__eq__)
            if sooner < share and other in paths:  # Two fast bodies both go back.
                share, partner, path = sooner, other, paths[node]
            elif sooner < share:  # A slow one stays, and is met where it is now.
                share, partner, path = sooner, None, relative
        if share == 1:
            return share
        relative = path if partner is None else path.seen_from(paths[partner])
        share = max(share, least_share(outline, relative, depth(node, self._manifolds.graph())))
        paths[node] = _cut(node, paths[node].start, path.at(share))
        if partner is not None:
            paths[partner] = _cut(partner, paths[partner].start, paths[partner].at(share))
        return min(share, math.nextafter(1, 0))


def _touched_by(nodes: list[Node], contacts: ContactGraph) -> list[Node]:
    """These, and all the dynamic bodies that they touch, through each other too. Farthest first."""
    seen = set(nodes)
    for node in nodes:  # The list grows as it goes.
        for other, _, _ in contacts.get(node, ()):
            if other not in seen and is_dynamic(other):
                seen.add(other)
                nodes.append(other)
    return nodes[::-1]


def _crossing_paths(paths: dict[Node, Path]) -> dict[Node, list[Node]]:
    """Fast bodies whose paths cross. Each may be clear of the other at both ends of the step."""
    near: dict[Node, list[Node]] = defaultdict(list)
    if len(paths) > 1:
        nodes = list(paths)
        ends = np.array([[tuple(pose.get_pos()) for pose in path] for path in paths.values()])
        bounds = (node.get_shape_bounds() for node in nodes)
        reach = np.array([[b.get_radius() + b.get_center().length()] for b in bounds])
        lows, highs = ends.min(1) - reach, ends.max(1) + reach
        for first, others in near_pairs(lows, highs, np.ones(len(nodes), np.bool_)):
            for second in others.tolist():
                near[nodes[first]].append(nodes[second])
                near[nodes[second]].append(nodes[first])
    return near


def _cut(node: Node, start: TransformState, end: TransformState) -> Path:
    """End a body's step early."""
    NodePath.any_path(node).set_pos_quat(NodePath(), end.get_pos(), end.get_norm_quat())
    return Path(start, end)
