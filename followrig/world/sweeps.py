"""Keeps guarded bodies, and all that they press or throw, from passing through things.

After the step, a body that went too deep is put back to where it first overlapped. It keeps its
whole velocity, so the next step's contact is an ordinary hit, with its full momentum and bounce.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVecBase3f, NodePath, PandaNode, TransformState

from followrig.base.saved import saved_system
from followrig.bullet.bodies import Body
from followrig.bullet.contacts import ContactGraph, depth, near_pairs
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.bullet.sweeps import SAFE_SHARE, Outline, measure_outline
from followrig.bullet.time_of_impact import Path, least_share, pose_of, time_of_impact
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

Node = BulletRigidBodyNode

HEADWAY = 0.25
"""Of its step. A body that is stopped again short of this is wedged: its contacts miss the
refused motion, such as a spin against an edge. It loses half its speed, or it would hang."""


@saved_system("sweeps")
class Sweeps(System):
    feature = Feature.SWEEPS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._watched: list[Node] = []
        """What was pressed or thrown, and still touches a guarded body or is still fast."""
        self._stopped: list[Node] = []
        """What was put back in the last step."""
        self._stopped_before: set[Node] = set()
        self.wedged: dict[Node, None] = {}
        """What this step stopped again, with hardly any headway."""
        self._guarded: dict[Node, TransformState] = {}
        self._starts: dict[Node, TransformState] = {}
        """These two hold local transforms, from before the step."""
        self._swept: dict[Node, Path] = {}
        self._outlines: dict[Node, tuple[LVecBase3f, Outline]] = {}

    def guard(self, body: Body) -> None:
        """For the step being taken."""
        self._guarded[body.node] = body.node.get_transform()

    def save(self) -> tuple[list[Node], list[Node]]:
        return self._watched, self._stopped

    def load(self, state: tuple[list[Node], list[Node]] | None) -> None:
        self._watched, self._stopped = ([*filter(None, nodes)] for nodes in state or ((), ()))

    def drop_caches(self) -> None:
        self._outlines, self._starts, self._swept = {}, {}, {}
        self._stopped_before, self.wedged = set(), {}

    def constrain(self) -> None:
        self._starts = {node: node.get_transform() for node in self._watched}

    def collect(self) -> None:
        guarded, self._guarded, starts = self._guarded, {}, self._starts
        self._swept, self.wedged = {}, {}
        self._stopped_before, self._stopped = set(self._stopped), []
        if not (guarded or starts):
            self._outlines = {}
            return
        contacts = self._sim.manifolds.graph()
        pressed = self._reach(list(guarded), contacts)
        starts, old, self._outlines = starts | guarded, self._outlines, {}
        paths, h = self._swept, self._sim.step_size
        for node in filter(is_solid, dict.fromkeys([*pressed, *starts])):
            # A change of shape shows in the inertia.
            inertia, known = node.get_inertia(), old.get(node)
            if not (known and known[0] == inertia):
                known = LVecBase3f(inertia), measure_outline(node)
            self._outlines[node], outline = known, known[1]
            deep = depth(node, contacts)
            room, pace = SAFE_SHARE * outline.thickness - deep, node.get_linear_velocity().length()
            # Beyond its velocity, Bullet moves it only to undo an overlap.
            if (pace + node.get_angular_velocity().length() * outline.radius) * h + deep < room / 2:
                continue
            start = starts.get(node)
            path = Path(pose_of(node, start), pose_of(node)) if start else self._path_of(node)
            if max(room, 0) < path.distance + path.turn * outline.radius < np.inf:
                paths[node] = path
        self._watched = [node for node in dict.fromkeys([*pressed, *paths]) if node not in guarded]
        self._put_back(paths)
        for node in self.wedged:
            node.set_linear_velocity(node.get_linear_velocity() / 2)
            node.set_angular_velocity(node.get_angular_velocity() / 2)

    def swept(self, node: Node) -> bool:
        return node in self._swept

    def sweep_again(self, nodes: Iterable[Node]) -> None:
        """Of these bodies, whose step has been solved anew, those that were fast in it."""
        swept = self._swept
        self._put_back({n: Path(swept[n].start, pose_of(n)) for n in nodes if n in swept})

    def _reach(self, nodes: list[Node], contacts: ContactGraph) -> list[Node]:
        """All that these touch, through each other too, farthest first."""
        seen = set(nodes)
        for node in nodes:  # grows as it goes
            for other, _, _ in contacts.get(node, ()):
                if other not in seen and is_dynamic(other):
                    seen.add(other)
                    nodes.append(other)
        return nodes[::-1]

    def _put_back(self, paths: dict[Node, Path]) -> None:
        """What is pushed comes before its pusher, which then meets it where it stopped."""
        near, bullet = self._near(paths), self._sim.bullet
        for node in paths:
            outline, moving = self._outlines[node][1], dict.fromkeys(near[node])

            def still(other: PandaNode, moving: dict[Node, None] = moving) -> bool:
                if isinstance(other, Node) and (is_dynamic(other) or other.is_kinematic()):
                    moving[other] = None
                return other not in moving

            path = paths[node]
            share, partner = time_of_impact(bullet, node, outline, path, still), None
            for other in moving:
                relative = paths[node].seen_from(paths.get(other) or self._path_of(other))
                if (
                    sooner := time_of_impact(bullet, node, outline, relative, other.__eq__)
                ) < share:
                    # Two fast bodies both go back. A slow one stays, and is met where it is now.
                    both = other in paths
                    share, partner, path = (
                        sooner,
                        other if both else None,
                        paths[node] if both else relative,
                    )
            if share < 1:
                overlap = depth(node, self._sim.manifolds.graph())
                way = path.seen_from(paths[partner]) if partner is not None else path
                share = max(share, least_share(outline, way, overlap))
                paths[node] = _cut(node, paths[node].start, path.at(share))
                self._stopped.append(node)
                if node in self._stopped_before and share < HEADWAY:
                    self.wedged[node] = None
                if partner is not None:
                    paths[partner] = _cut(partner, paths[partner].start, paths[partner].at(share))

    def _near(self, paths: dict[Node, Path]) -> dict[Node, list[Node]]:
        """Fast bodies whose ways cross. Each may be out of the other's way at both ends of it."""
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

    def _path_of(self, node: Node) -> Path:
        return Path.of(node, self._sim.step_size)


def _cut(node: Node, start: TransformState, end: TransformState) -> Path:
    """End a body's step early."""
    NodePath.any_path(node).set_pos_quat(NodePath(), end.get_pos(), end.get_norm_quat())
    return Path(start, end)
