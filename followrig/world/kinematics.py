"""Kinematic bodies that the game moves once a frame, and that Bullet must see move in each step.

Bullet takes such a body's velocity from its move in one step. So each has a *lag*, the part of the
game's move that the steps have yet to make, and stands that far back while a step is solved.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import NodePath, TransformState

from followrig.base.saved import saved
from followrig.bullet.bodies import Bodies
from followrig.bullet.reading import kinematic_among
from followrig.bullet.scene_graph import net_transform
from followrig.world.jumps import Move, Pace


@saved("kinematic")
@dataclass(slots=True)
class KinematicState:
    """Poses are in world space."""

    seen: TransformState
    """Where the game had it as the last frame's steps ended."""
    stepped: TransformState
    """Where Bullet has it."""
    lag: Move = field(default_factory=Move.none)
    by_frame: Pace = field(default_factory=Pace)
    by_step: Pace = field(default_factory=Pace)
    """Of the moves made within a frame's steps, which need no spreading."""
    teleported: bool = True
    still: bool = False


class Kinematics:
    def __init__(self, bodies: Bodies, step_size: float) -> None:
        self._bodies, self._h = bodies, step_size
        self.states: dict[BulletRigidBodyNode, KinematicState] = {}
        self._displaced: list[tuple[BulletRigidBodyNode, TransformState]] = []
        self._stepping = False

    def read_frame(self, dt: float, *, stalled: bool) -> None:
        """Take in what the game moved over the last `dt` seconds."""
        old, self.states, self._stepping = self.states, {}, True
        for node in kinematic_among(self._bodies.attached):
            pose = net_transform(node)
            state = self.states[node] = old.get(node) or KinematicState(pose, pose)
            if state.still and pose == state.seen:
                continue
            move = Move.between(state.seen, pose)
            # In a stall the game's time ran on and ours did not, so the move tells no speed.
            if stalled or state.by_frame.jumped(move, dt):
                move, state.teleported = state.by_frame.velocity.times(dt), True
            state.lag, state.still = state.lag.plus(move), False

    def place(self, left: float) -> None:
        """Put each where this step ends, with its velocity. The frame ends in `left` seconds."""
        if not self.states:
            return
        h, attached, moving = self._h, self._bodies.attached, []
        share = h / left if left > 1.000001 * h else 1.0
        for node, state in self.states.items():
            pose = net_transform(node)
            if state.still and pose == state.stepped:
                continue
            if not (node.is_kinematic() and node in attached):  # as a callback may have changed
                continue
            spread, state.lag = state.lag.times(share), state.lag.times(1 - share)
            end = state.lag.times(-1).applied(pose) if state.lag.any() else pose
            move = Move.between(state.stepped, end)
            if state.teleported or state.by_step.jumped(move.plus(spread.times(-1)), h):
                move, state.teleported = spread.plus(state.by_step.velocity.times(h)), True
            state.still = end == state.stepped and not state.by_frame.measured.any()
            state.stepped = end
            moving.append((NodePath.any_path(node), state, move))
        # A parent goes first, or it would take a child that was already placed along.
        moving.sort(key=lambda entry: entry[0].get_num_nodes())
        for path, state, move in moving:
            node, own = path.node(), path.get_transform()
            if state.teleported:
                _teleport(node, move.times(-1).applied(state.stepped))
                state.teleported = False
            _put(path, state.stepped)
            if path.get_transform() != own:
                self._displaced.append((node, own))
            node.set_linear_velocity(move.shift / h)
            node.set_angular_velocity(move.turn / h)

    def steer(self, node: BulletRigidBodyNode, velocity: Move) -> None:
        """For a body that a feature moves: solve this step with it here, at this velocity."""
        pose = net_transform(node)
        self.states[node] = KinematicState(pose, pose, teleported=False, still=True)
        _teleport(node, velocity.times(-self._h).applied(pose))
        node.set_linear_velocity(velocity.shift)
        node.set_angular_velocity(velocity.turn)

    def restore(self) -> None:
        """User code sees each where the game put it."""
        while self._displaced:
            node, own = self._displaced.pop()
            node.set_transform(own)

    def end_frame(self) -> None:
        for node, state in self.states.items():
            state.seen = net_transform(node)
        self._stepping = False

    def save(self) -> dict[BulletRigidBodyNode, KinematicState]:
        if self._stepping:  # This frame's move is in the lag already.
            return {
                node: replace(state, seen=net_transform(node))
                for node, state in self.states.items()
            }
        return self.states

    def load(self, states: dict[BulletRigidBodyNode, KinematicState]) -> None:
        self.states = states
        for node, state in states.items():
            if node.is_kinematic():
                _teleport(node, state.stepped)


def _teleport(node: BulletRigidBodyNode, pose: TransformState) -> None:
    """In Bullet alone, which keeps no last pose for a body that moves while it is not kinematic."""
    own = node.get_transform()
    node.set_kinematic(False)
    _put(NodePath.any_path(node), pose)
    node.set_transform_dirty()
    node.set_kinematic(True)
    node.set_transform(own)


def _put(path: "NodePath[Any]", pose: TransformState) -> None:
    if path.get_net_transform() != pose:
        path.set_pos_quat(NodePath(), pose.get_pos(), pose.get_norm_quat())
