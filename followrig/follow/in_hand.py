"""Draws what a hand holds, and what a character wears, on the pose that is drawn.

Smoothing shows a body up to a step late, while a clip and a player's facing are shown as they are
now. So such a body is drawn as it stood to its target at the last step, from where that is drawn.
"""

from typing import NamedTuple

from panda3d.core import LMatrix4f, NodePath, PandaNode, invert

from followrig.base.poses import Pose, pose_of, rows_of, vectors_of
from followrig.base.saved import saved_system
from followrig.base.spatial import TINY, Array
from followrig.base.vectors import ZERO, Vector, as_vector, distance, dot, norm
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import net_matrix, to_matrix
from followrig.follow.drive import Drive
from followrig.follow.follower import Follower
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Source, rigid_pose
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

NEAR, FAR = 0.02, 0.06
"""Metres from its target. Between these, a body that is held back goes over to being drawn as any
other is: it would else shake with the hand, and be seen to go into what stops it."""

LONGEST_JUMP = 1.5
"""Metres. After a longer jump of the hand, what it held is seen to fly after it."""

LEAST_JUMP = 1e-3
"""Metres, or radians."""


class _HandGoal(NamedTuple):
    pose: Pose
    """That a follower's control point was to reach in the last step."""
    move: Vector = ZERO
    turn: Vector = ZERO
    """By which it is behind only because the hand jumped, as at a change of clip. Not shown."""


@saved_system("in_hand")
class InHand(System):
    feature = Feature.DRAWING

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._belonging = sim, sim.shared(Belonging)
        self._on_joints: dict[Follower, None] = {}
        self._goals: dict[PandaNode, _HandGoal] = {}
        """By a follower's body."""

    def update(self, follower: Follower, *, restart: bool) -> None:
        binding, node = follower.binding if follower.active else None, follower.body.node
        if binding and binding.actor is not None:
            self._on_joints[follower] = None
        else:
            self._on_joints.pop(follower, None)
        if binding is None or (binding.column < 0 and not restart):
            self._goals.pop(node, None)
        elif restart and (node in self._goals or follower in self._on_joints):
            self._goals[node] = _HandGoal(_grip(follower))

    def read_frame(self, end: float) -> None:
        self._sim.smoothing.undisplace()

    def collect(self) -> None:
        old, self._goals = self._goals, {}
        for follower, binding in self._held():
            node = follower.body.node
            self._goals[node] = self._goal(follower, binding, old.get(node))

    def pose(self) -> None:
        self._sim.smoothing.undisplace()
        # All hands are found first, since one may be on a body that is itself held.
        held = self._held() if self._goals else ()
        for follower, hand in [(f, rigid_pose(self._drawn_target(binding))) for f, binding in held]:
            if hand and (goal := self._goals.get(follower.body.node)):
                self._show_held(follower, _offset(follower, hand), goal)
        if self._belonging.inhabited:
            self._show_worn()

    def save(self) -> dict[PandaNode, Array]:
        """(6, 3, 1) each."""
        goals = self._goals.items()
        return {node: rows_of((*g.pose.rows(), g.move, g.turn))[..., None] for node, g in goals}

    def load(self, state: dict[PandaNode, Array] | None) -> None:
        rows = {node: vectors_of(saved[..., 0]) for node, saved in (state or {}).items()}
        goals = {node: _HandGoal(Pose(*own[:4]), *own[4:]) for node, own in rows.items()}
        self._sim.saved.afterwards.append(lambda: setattr(self, "_goals", goals))

    def remove(self) -> None:
        self._on_joints, self._goals = {}, {}

    def _held(self) -> list[tuple[Follower, Binding]]:
        followers = self._on_joints
        if self._belonging.inhabited and (bodies := self._belonging.owners.in_hand):
            followers = followers | {self._sim.followers[body]._impl: None for body in bodies}
        if not followers:
            return []
        return [
            (f, f.binding) for f in followers if f.body.smoothed and f.binding and f.binding.bound
        ]

    def _goal(self, follower: Follower, binding: Binding, last: _HandGoal | None) -> _HandGoal:
        x, y, z, origin, velocity, spin = vectors_of(binding.motion)
        drift, h = self._sim.shared(Targets).drift(binding), self._sim.step_size
        goal = _offset(follower, Pose(x, y, z, origin + drift))
        if last is None:
            return _HandGoal(goal)
        start = _offset(follower, Pose(x, y, z, origin).moved(velocity * -h, spin * -h))
        move = last.move + start.origin - last.pose.origin
        turn = last.turn + last.pose.rotation_to(start)
        if norm(move) > LEAST_JUMP or norm(turn) > LEAST_JUMP:  # It is made up as the gap closes.
            grip = _grip(follower)
            move = _part_of(goal.origin - grip.origin, move)
            turn = _part_of(grip.rotation_to(goal), turn)
            if not (norm(move) < LONGEST_JUMP and _keeps_up(follower)):
                return _HandGoal(goal)
        return _HandGoal(goal, move, turn)

    def _show_held(self, follower: Follower, hand: Pose, goal: _HandGoal) -> None:
        body, grip, aim = follower.body, _grip(follower), goal.pose.moved(-goal.move, -goal.turn)
        share = min((FAR - distance(grip.origin, aim.origin)) / (FAR - NEAR), 1.0)
        if not (share > 0 and body.picture):
            return
        # Poses are in the grip's frame from here on.
        to_grip = LMatrix4f.translate_mat(-follower.control_point)
        to_grip *= LMatrix4f.scale_mat(body.path.get_net_transform().get_scale())
        from_grip, shown = invert(to_grip), grip.within(aim).then(hand).within(grip)
        if share < 1 or not follower.turns:
            smoothed = rigid_pose(from_grip * body.picture.get_mat() * to_grip) or shown
            turn = smoothed.rotation_to(shown) * share if follower.turns else ZERO
            shown = smoothed.moved((shown.origin - smoothed.origin) * share, turn)
        self._sim.smoothing.displace(body, to_grip * to_matrix(rows_of(shown.rows())) * from_grip)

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


def _grip(follower: Follower) -> Pose:
    """Its body's axes, at its control point."""
    state = follower.body.path.get_net_transform()
    pose = pose_of(state)
    return Pose(
        pose.x, pose.y, pose.z, as_vector(state.get_mat().xform_point(follower.control_point))
    )


def _offset(follower: Follower, target: Pose) -> Pose:
    """From a target's pose to the one that the follower chases."""
    if follower.offset is None:
        return target
    return Pose(*vectors_of(follower.offset[..., 0])).then(target)


def _part_of(gap: Vector, cause: Vector) -> Vector:
    """As much of a gap as a cause accounts for."""
    return gap * min(max(dot(cause, gap) / (dot(gap, gap) + TINY), 0.0), 1.0)


def _keeps_up(follower: Follower) -> bool:
    """Whether it is meant to be in the hand at all times, and nothing holds it back."""
    drive = follower.drive
    exact = isinstance(drive, Drive) and drive.feed_forward == 1 and not drive.dead_zone
    return exact and follower.strength == 1 and not follower.handle.blocked
