"""Draws what a hand holds, and what a character wears, on the pose that is drawn.

Smoothing shows a body up to a step late, while a clip and a player's facing are shown as they are
now. So such a body is drawn as it stood to its target at the last step, from where that is drawn.
"""

from collections.abc import Sequence

import numpy as np
from panda3d.core import LMatrix4f, NodePath, PandaNode, invert

from followrig.base.saved import saved_system
from followrig.base.spatial import (
    Array,
    compose,
    displacement,
    length,
    moved,
    relative,
    rigid,
    to_world,
    within,
)
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import net_matrix, net_poses, read_poses, read_vectors, to_matrix
from followrig.follow.follower import Follower
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Source
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

NEAR, FAR = 0.02, 0.06
"""Metres from its target. Between these, a body that is held back goes over to being drawn as any
other is: it would else shake with the hand, and be seen to go into what stops it."""


@saved_system("in_hand")
class InHand(System):
    feature = Feature.DRAWING

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._belonging = sim, sim.shared(Belonging)
        self._on_joints: dict[Follower, None] = {}
        self._aims: dict[PandaNode, Array] = {}
        """(4, 3) by a follower's body: where its target was at the end of the frame's last step."""

    def update(self, follower: Follower, *, restart: bool) -> None:
        binding = follower.binding if follower.active else None
        if binding and binding.actor is not None:
            self._on_joints[follower] = None
        else:
            self._on_joints.pop(follower, None)
        if restart or binding is None or binding.column < 0:
            self._aims.pop(follower.body.node, None)

    def read_frame(self, end: float) -> None:
        self._sim.smoothing.undisplace()

    def collect(self) -> None:
        sim = self._sim
        if sim.time + sim.step_size * 0.999 < sim.frame_end:
            return
        followers, self._aims = self._held(), {}
        if bindings := [follower.binding for follower in followers if follower.binding]:
            aims = sim.shared(Targets).reached(bindings)
            self._aims = {f.body.node: aims[..., place] for place, f in enumerate(followers)}

    def pose(self) -> None:
        self._sim.smoothing.undisplace()
        if self._aims:
            self._show_held([f for f in self._held() if f.body.node in self._aims])
        if self._belonging.inhabited:
            self._show_worn()

    def save(self) -> dict[PandaNode, Array]:
        return self._aims

    def load(self, state: dict[PandaNode, Array] | None) -> None:
        self._sim.saved.afterwards.append(lambda: setattr(self, "_aims", state or {}))

    def remove(self) -> None:
        self._on_joints, self._aims = {}, {}

    def _held(self) -> list[Follower]:
        followers = dict(self._on_joints)
        for body in self._belonging.owners.in_hand if self._belonging.inhabited else ():
            followers[self._sim.followers[body]._impl] = None
        return [follower for follower in followers if follower.body.smoothed]

    def _show_held(self, followers: Sequence[Follower]) -> None:
        if not followers:
            return
        aims = np.stack([self._aims[follower.body.node] for follower in followers], -1)
        hands = read_poses(self._drawn_target(f.binding) for f in followers if f.binding)
        hands = rigid(np.where(np.isfinite(hands).all((0, 1)), hands, aims))
        bodies = net_poses(follower.body.path for follower in followers)
        stepped = rigid(bodies)
        smoothed = rigid(net_poses(f.body.picture for f in followers if f.body.picture))
        points = read_vectors(follower.control_point for follower in followers)[0]
        arms = to_world(points, within(bodies, stepped))
        goals = aims.copy()
        for place, follower in enumerate(followers):
            if follower.offset is not None:
                goals[..., [place]] = compose(follower.offset, aims[..., [place]])
        gaps = length(stepped[3] + to_world(arms, stepped) - goals[3])

        shown = compose(within(stepped, aims), hands)
        grips = shown[3] + to_world(arms, shown)
        shown[:3] = np.where([follower.turns for follower in followers], shown[:3], smoothed[:3])
        shown[3] = grips - to_world(arms, shown)
        share = np.clip((FAR - gaps) / (FAR - NEAR), 0, 1)
        shown = moved(smoothed, displacement(smoothed, shown) * share)
        pictures = relative(compose(within(bodies, stepped), shown), bodies)
        for place in np.flatnonzero(share).tolist():
            self._sim.smoothing.displace(followers[place].body, to_matrix(pictures[..., place]))

    def _show_worn(self) -> None:
        """A welded body goes rigidly with what bears it. One that swings alone meets its pivot."""
        graph = self._belonging.graph
        for tie, body, base in self._belonging.owners.worn:
            if not (body.smoothed and body.picture):
                continue
            true = net_matrix(body.path)
            closed = true * tie.closing(body) if tie.stretch < FAR else true
            shown = closed * invert(net_matrix(base.path)) * self._drawn(base)
            if (pivot := tie.pivot) is not None:
                if len(graph.at(body.node)) > 1:
                    continue
                point, smoothed = invert(true).xform_point(pivot), net_matrix(body.picture)
                slide = shown.xform_point(point) - smoothed.xform_point(point)
                shown = smoothed * LMatrix4f.translate_mat(slide)
            if not shown.is_nan():
                self._sim.smoothing.displace(body, shown * invert(true))

    def _drawn_target(self, binding: Binding) -> LMatrix4f:
        source = binding.source
        if isinstance(source, Source):
            return source.drawn(self._sim) if source.alive else binding.matrix
        for above in source.path.get_ancestors():
            if body := self._sim.bodies.find(above.node()):
                if not (body.picture and body.picture.is_ancestor_of(source.path)):
                    return source.path.get_mat(above) * self._drawn(body)
                break
        return binding.matrix

    def _drawn(self, body: Body) -> LMatrix4f:
        figure = self._belonging.figure_at(body.node)
        path: NodePath = body.path if body.picture is None else body.picture
        matrix = figure.drawn(body) if figure else None
        return net_matrix(path) if matrix is None else matrix
