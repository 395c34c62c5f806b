"""Draws what a hand holds, and what a character wears, on the pose that is drawn.

Smoothing shows a body up to a step late, while a clip and a player's facing are shown as they are
now. So such a body is drawn as it stood to its target at the last step, from where that is drawn.
"""

from collections.abc import Sequence

import numpy as np
from panda3d.core import LMatrix4f, NodePath, PandaNode, invert

from followrig.base.saved import saved_system
from followrig.base.spatial import (
    TINY,
    Array,
    compose,
    displacement,
    dot,
    length,
    moved,
    relative,
    rigid,
    to_world,
    within,
)
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import net_matrix, net_poses, read_poses, read_vectors, to_matrix
from followrig.follow.drive import Drive
from followrig.follow.follower import Follower
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Source
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

NEAR, FAR = 0.02, 0.06
"""Metres from its target. Between these, a body that is held back goes over to being drawn as any
other is: it would else shake with the hand, and be seen to go into what stops it."""

LONGEST_JUMP = 1.5
"""Metres. After a longer jump of the hand, what it held is seen to fly after it."""


@saved_system("in_hand")
class InHand(System):
    feature = Feature.DRAWING

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._belonging = sim, sim.shared(Belonging)
        self._on_joints: dict[Follower, None] = {}
        self._goals: dict[PandaNode, Array] = {}
        """(6, 3, 1) by a follower's body: the pose that its control point was to reach in the last
        step; and the move and the turn that it is behind only because the hand jumped, as at a
        change of clip. Those are not shown."""

    def update(self, follower: Follower, *, restart: bool) -> None:
        binding, node = follower.binding if follower.active else None, follower.body.node
        if binding and binding.actor is not None:
            self._on_joints[follower] = None
        else:
            self._on_joints.pop(follower, None)
        if binding is None or (binding.column < 0 and not restart):
            self._goals.pop(node, None)
        elif restart and (node in self._goals or follower in self._on_joints):
            self._goals[node] = np.concatenate([_grips([follower]), np.zeros((2, 3, 1))])

    def read_frame(self, end: float) -> None:
        self._sim.smoothing.undisplace()

    def collect(self) -> None:
        followers, old, self._goals = self._held(), self._goals, {}
        if not followers:
            return
        targets, bindings = self._sim.shared(Targets), [f.binding for f in followers if f.binding]
        motion = targets.motion.take(targets.columns(bindings), -1)
        starts = _offset(followers, moved(motion[:4], motion[4:] * -self._sim.step_size))
        motion[3] += targets.drift(bindings)
        goals = _offset(followers, motion[:4])

        last = np.zeros_like(motion)
        for place, follower in enumerate(followers):
            if (known := old.get(follower.body.node)) is None:
                last[:4, :, place] = starts[..., place]
            else:
                last[..., place] = known[..., 0]
        behind = last[4:] + displacement(last[:4], starts)
        if np.abs(behind).max() > 1e-3:
            # It is made up as the gap closes.
            gaps = displacement(_grips(followers), goals)
            behind = gaps * np.clip(dot(behind, gaps) / (dot(gaps, gaps) + TINY), 0, 1)
            behind *= (length(behind[0]) < LONGEST_JUMP) & list(map(_keeps_up, followers))
        state = np.concatenate([goals, behind])
        self._goals = {f.body.node: state[..., place, None] for place, f in enumerate(followers)}

    def pose(self) -> None:
        self._sim.smoothing.undisplace()
        if self._goals and (held := [f for f in self._held() if f.body.node in self._goals]):
            self._show_held(held)
        if self._belonging.inhabited:
            self._show_worn()

    def save(self) -> dict[PandaNode, Array]:
        return self._goals

    def load(self, state: dict[PandaNode, Array] | None) -> None:
        self._sim.saved.afterwards.append(lambda: setattr(self, "_goals", state or {}))

    def remove(self) -> None:
        self._on_joints, self._goals = {}, {}

    def _held(self) -> list[Follower]:
        followers = dict(self._on_joints)
        for body in self._belonging.owners.in_hand if self._belonging.inhabited else ():
            followers[self._sim.followers[body]._impl] = None
        return [follower for follower in followers if follower.body.smoothed]

    def _show_held(self, followers: Sequence[Follower]) -> None:
        state = np.concatenate([self._goals[follower.body.node] for follower in followers], -1)
        goals, grips = moved(state[:4], -state[4:]), _grips(followers)
        hands = read_poses(self._drawn_target(f.binding) for f in followers if f.binding)
        sound = np.isfinite(hands).all((0, 1))
        hands = _offset(followers, rigid(np.where(sound, hands, goals)))
        bodies = net_poses(follower.body.path for follower in followers)
        local = within(bodies, grips)
        pictures = net_poses(f.body.picture for f in followers if f.body.picture)
        smoothed = rigid(compose(relative(grips, bodies), pictures))

        shown = compose(within(grips, goals), hands)
        shown[:3] = np.where([follower.turns for follower in followers], shown[:3], smoothed[:3])
        share = sound * np.clip((FAR - length(grips[3] - goals[3])) / (FAR - NEAR), 0, 1)
        shown = moved(smoothed, displacement(smoothed, shown) * share)
        offsets = relative(compose(local, shown), bodies)
        for place in np.flatnonzero(share).tolist():
            self._sim.smoothing.displace(followers[place].body, to_matrix(offsets[..., place]))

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


def _grips(followers: Sequence[Follower]) -> Array:
    """(4, 3, n) the bodies' axes, at their control points."""
    poses = net_poses(follower.body.path for follower in followers)
    poses[3] += to_world(read_vectors(follower.control_point for follower in followers)[0], poses)
    return rigid(poses)


def _offset(followers: Sequence[Follower], targets: Array) -> Array:
    """In place: from the targets' poses to those that the followers chase."""
    for place, follower in enumerate(followers):
        if follower.offset is not None:
            targets[..., [place]] = compose(follower.offset, targets[..., [place]])
    return targets


def _keeps_up(follower: Follower) -> bool:
    """Whether it is meant to be in the hand at all times, and nothing holds it back."""
    drive = follower.drive
    exact = isinstance(drive, Drive) and drive.feed_forward == 1 and not drive.dead_zone
    return exact and follower.strength == 1 and not follower.handle.blocked
