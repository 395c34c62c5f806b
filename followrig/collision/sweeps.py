"""Keeps fast bodies from passing through other moving bodies.

After the step, a body that went too deep is put back to where it first overlapped. It keeps its
whole velocity, so the next step's contact is an ordinary hit, with its full momentum and bounce.

The narrow phase stops a body at the level before it gets there. So the level matters here only for
a pair that is left to Bullet, or for a body that the solver itself has thrown.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.bullet.bodies import Bodies, Body
from followrig.bullet.contacts import Manifolds, near_pairs
from followrig.bullet.reading import is_dynamic, with_ccd
from followrig.collision.suspects import Suspects, depth, touched_by
from followrig.collision.time_of_impact import Path, least_share, placement, time_of_impact

Node = BulletRigidBodyNode

SweepState = tuple[list[Node], list[Node]]

HEADWAY = 0.25
"""The share of its step that a body must make. One that is stopped short of it twice running is
wedged: its contacts do not resist the motion that is refused, such as a spin against an edge. It
loses half its speed, or it would hang there."""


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
        self._guarded: dict[Node, None] = {}
        self._starts: dict[Node, TransformState] = {}
        """The local transforms of all those, from before the step."""
        self._ccd_thresholds: dict[Node, float] = {}
        self._suspects = Suspects(bullet, step)
        self._changes = -1

    def guard(self, body: Body) -> None:
        """Guard a body for the step that is being taken."""
        self._guarded[body.node] = None

    def guard_all(self, nodes: Iterable[Node]) -> None:
        self._guarded |= dict.fromkeys(nodes)

    def before_step(self, awake: list[Node], struck: list[Node]) -> None:
        """`struck` are about to hit the level, which may spin them or drag them by their joints.

        Bullet's own CCD ignores groups and exclusions, so this sweep is used in its place.
        """
        # One that was put back in every step would fight its joints for ever.
        stopped, watched = self._stopped, self._watched
        self._struck = struck and [n for n in struck if n not in stopped and n not in watched]
        for node in with_ccd(awake):
            if is_dynamic(node):
                self._ccd_thresholds[node] = node.get_ccd_motion_threshold()
                self._guarded[node] = None
                node.set_ccd_motion_threshold(0)
        nodes = (*watched, *self._struck, *self._guarded)
        self._starts = dict(zip(nodes, map(Node.get_transform, nodes), strict=True))

    def after_step(self) -> None:
        """Call this even if the step has raised."""
        while self._ccd_thresholds:
            Node.set_ccd_motion_threshold(*self._ccd_thresholds.popitem())

    def put_back(self, awake: list[Node]) -> None:
        """Undo what went too deep in the last step. `awake` are the bodies that began it awake."""
        guarded, self._guarded = self._guarded, {}
        stopped_before, self._stopped = self._stopped, []
        if self._changes != self._bodies.changes:
            self._changes = self._bodies.changes
            self._suspects.keep_only(self._bodies.attached)
        crossing = self._suspects.crossing(awake, self.driven)
        if not (self._starts or crossing):
            return
        contacts = self._manifolds.graph()
        pressed = touched_by(list(guarded), contacts)
        suspects = dict.fromkeys([*pressed, *self._starts, *crossing])
        self._watched, struck, self._struck = pressed[: -len(guarded)], self._struck, []
        if not (rooms := self._suspects.moved_far(suspects, contacts)):
            return
        paths = self._unsafe_paths(rooms, self._starts)
        known = {*pressed, *struck}
        self._watched += [node for node in paths if node not in known]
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
        self._starts, self._suspects = {}, Suspects(self._bullet, self._step)

    def close(self) -> None:
        self.load(None)
        self.drop_caches()
        self.driven, self._guarded = (), {}

    def _unsafe_paths(
        self, rooms: dict[Node, float], starts: dict[Node, TransformState]
    ) -> dict[Node, Path]:
        """The paths of those that have moved farther than they had room to."""
        paths, attached = {}, self._bodies.attached
        for node, room in rooms.items():
            start, radius = starts.get(node), self._suspects.outline(node).radius
            path = (
                Path(placement(node, start), placement(node))
                if start
                else Path.of(node, self._step)
            )
            if room < path.distance + path.turn * radius < math.inf and node in attached:
                paths[node] = path
        return paths

    def _stop(self, node: Node, paths: dict[Node, Path], near: list[Node]) -> float:
        """Put a body back to its first deep overlap. Returns the share of its path that it made."""
        outline, moving, path = self._suspects.outline(node), dict.fromkeys(near), paths[node]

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
