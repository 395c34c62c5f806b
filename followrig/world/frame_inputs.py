"""What a game sets once a frame, and `do_physics` would hold for all of that frame's substeps.

Here each step is a call of its own, which clears forces and a character controller's turn.
"""

import math
from typing import NamedTuple

from panda3d.bullet import (
    BulletCharacterControllerNode,
    BulletRigidBodyNode,
    BulletWorld,
    get_default_up_axis,
)
from panda3d.core import LVector3f, NodePath, TransformState

from followrig.base.saved import saved
from followrig.bullet.bodies import Bodies
from followrig.bullet.reading import awake_among, squared_loads
from followrig.bullet.scene_graph import net_transform

Loads = dict[BulletRigidBodyNode, tuple[LVector3f, LVector3f]]
"""A force and a torque."""
ControllerPoses = dict[BulletCharacterControllerNode, TransformState]


class Forces:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._held: Loads = {}
        self.for_one_step: Loads = {}
        """Applied by callbacks after the last step, and so not for the whole of the next frame."""

    def read_frame(self, due: int) -> None:
        """The frame has `due` steps. With none its forces lapse, as they do in Bullet."""
        self._held = self._read() if due != 1 else {}
        for node, (force, torque) in self.for_one_step.items():
            if node in self._held:
                self._held[node] = self._held[node][0] - force, self._held[node][1] - torque
        if due:
            self.for_one_step = {}
        else:
            for node in self._held:
                node.clear_forces()
            apply_loads({n: load for n, load in self.for_one_step.items() if n in self._held})
            self._held = {}

    def after_step(self, *, last: bool) -> None:
        if self._held:
            attached = () if last else self._bodies.attached
            self._held = {node: load for node, load in self._held.items() if node in attached}
            apply_loads(self._held)

    def note_callbacks(self) -> None:
        self.for_one_step = self._read()

    def close(self) -> None:
        self._held, self.for_one_step = {}, {}

    def _read(self) -> Loads:
        nodes = awake_among(self._bodies.attached)
        return {
            node: (node.get_total_force(), node.get_total_torque())
            for node in (nodes if squared_loads(nodes) else ())
            if 0 < squared_loads([node]) < math.inf
        }


@saved("controllers")
class SavedControllers(NamedTuple):
    transforms: ControllerPoses
    stepped: ControllerPoses
    """In the world, as the last step left them."""


class Controllers:
    """Panda3D does not tell a controller's rate of turn, so it is measured in the first step."""

    def __init__(self, bullet: BulletWorld, step_size: float) -> None:
        self._bullet, self._h = bullet, step_size
        self._poses: ControllerPoses = {}
        """As the last step left them."""
        self._restored = False
        self._angles: dict[BulletCharacterControllerNode, float] = {}
        self._rates: dict[BulletCharacterControllerNode, float] = {}

    def before_step(self, *, measure: bool) -> None:
        if not (self._restored or measure):
            return
        # Bullet takes the heading that a game sets as a right-handed turn, in any axes.
        for controller, pose in self._read().items() if self._restored else ():
            mirrored = abs(math.remainder(_angle(pose) - pose.get_hpr()[0], 360)) > 1e-3
            if mirrored and pose == self._poses.get(controller):
                NodePath.any_path(controller).set_h(NodePath(), _angle(pose))
        self._restored = False
        for controller, pose in self._read().items() if measure else ():
            placed = pose != self._poses.get(controller)
            self._angles[controller] = pose.get_hpr()[0] if placed else _angle(pose)

    def after_step(self, *, last: bool) -> None:
        self._poses = self._read()
        if not (self._angles or self._rates):
            return
        for controller, before in self._angles.items():
            turn = math.remainder(_angle(self._poses[controller]) - before, 360)
            if abs(turn) > 1e-4:  # Less is rounding.
                self._rates[controller] = turn / self._h
        self._angles, self._rates = {}, {} if last else self._rates
        for controller, rate in self._rates.items():
            controller.set_angular_movement(rate)

    def save(self) -> SavedControllers:
        return SavedControllers({node: node.get_transform() for node in self._read()}, self._poses)

    def load(self, state: SavedControllers) -> None:
        transforms, self._poses = state
        for controller, transform in transforms.items():
            if controller.get_transform() != transform:
                controller.set_transform(transform)
        self._restored = True

    def _read(self) -> ControllerPoses:
        if not self._bullet.get_num_characters():
            return {}
        return {
            controller: net_transform(controller)
            for controller in self._bullet.get_characters()
            if isinstance(controller, BulletCharacterControllerNode)
        }


def _angle(pose: TransformState) -> float:
    """Degrees about the up axis, right-handed."""
    rotation = pose.get_quat()
    return math.degrees(2 * math.atan2(rotation[1 + get_default_up_axis()], rotation[0]))


def apply_loads(loads: Loads) -> None:
    for node, (force, torque) in loads.items():
        node.apply_central_force(_unscaled(force, node.get_linear_factor()))
        node.apply_torque(_unscaled(torque, node.get_angular_factor()))


def _unscaled(total: LVector3f, factors: LVector3f) -> LVector3f:
    """Bullet multiplies what is applied by the body's factors, and has done so once."""
    x, y, z = (part / factor if factor else 0 for part, factor in zip(total, factors, strict=True))
    return LVector3f(x, y, z)
