"""The joints of a rig's file, and the welds between the parts of its bodies."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f

from followrig.base.axes import GLTF
from followrig.bullet.coordinates import game_axes
from followrig.formats.physics import FileJoint, JointLimit
from followrig.joints.joint import Joint, join, rejoin
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor
from followrig.rig.live.colliders import rigid, scale_of, to_panda
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.body_plan import whole_bodies
from followrig.rig.plan.pieces import FARTHEST
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

_WELD = (JointLimit(LINEAR, 0, 0), JointLimit(ANGULAR, 0, 0))


@dataclasses.dataclass(frozen=True)
class _Ends:
    joint: FileJoint
    bodies: tuple[int | None, ...]
    """The nodes of its two bodies. None is the world."""
    matrices: tuple[Any, ...]
    """Its two frames at rest, in the rig's space."""


class RigJoints:
    def __init__(self, scene: RigScene) -> None:
        self._scene, self._sim = scene, scene.sim
        self._made: dict[Joint, _Ends] = {}

    def build(
        self, survey: FileSurvey, joints: Mapping[int, FileJoint], found: Mapping[int, Properties]
    ) -> None:
        scene = self._scene
        plans = [built.plan for built in scene.bodies.values()]
        owners = whole_bodies(survey, plans) if joints else {}
        ours = {node: found[node] for node in joints if node in found}
        keyed = scene.own(KeyedSettings(self._sim, scene.timeline, ours, ["joint"], self._apply))
        for node, joint in joints.items():
            first, second = (None if end is None else owners.get(end) for end in joint.ends)
            bodies = first, second
            moving = [body for body in bodies if body is not None and self._moves(body)]
            if not moving or bodies[0] == bodies[1]:
                why = "joins a body to itself" if moving else "has no moving body at either end"
                survey.warn(node, f"has a joint that {why}, and is left out")
                continue
            matrices = tuple(survey.matrices[frame] for frame in joint.frames)
            if not np.abs(matrices).max() < FARTHEST:
                raise survey.error(node, f"has a joint beyond {FARTHEST:g} m from the origin")
            scene.joints[node] = self._join(_Ends(joint, bodies, matrices), scene.label(node))
            scene.joined[node] = bodies
            self._apply(node, found[node].settings if node in found else {})
        for part, whole in ((plan.node, plan.welded_to) for plan in plans if not plan.static):
            if whole is not None:
                centre = scene.bodies[whole].body.path.get_mat(scene.root)
                matrices = (np.array(centre, np.float64),) * 2
                pair = whole, part
                weld = _Ends(FileJoint(pair, pair, _WELD, (), False), pair, matrices)
                self._join(weld, f"weld of {scene.label(part)}")
        keyed.update()
        if self._made:
            scene.wiring.watch(self._reframe)

    def remove(self) -> None:
        while self._made:
            self._made.popitem()[0].remove()
        self._scene.joints.clear()

    def _moves(self, body: int) -> bool:
        return not self._scene.bodies[body].plan.static

    def _join(self, ends: _Ends, name: str) -> Joint:
        a, b = (None if node is None else self._scene.bodies[node].body for node in ends.bodies)
        joint = join(self._sim, a, b, *self._settings(ends), collide=ends.joint.collide, name=name)
        self._made[joint] = ends
        return joint

    def _reframe(self) -> None:
        """The rig was placed: ends in the world go with it, and bodies may have a new size."""
        bodies, started = self._scene.bodies, self._scene.wiring.state.started
        for joint, ends in self._made.items():
            if all(node is None or bodies[node].body.alive for node in ends.bodies):
                frame_a, frame_b, limits, motors = self._settings(ends)
                rejoin(joint, frame_a, frame_b, limits, None if started else motors)

    def _settings(self, ends: _Ends) -> tuple[LMatrix4f, LMatrix4f, list[Limit], list[Motor]]:
        """Frames whose axes point as glTF's do. In a left-handed game those are no rotation, so
        they point the other way, which turns distances round and leaves angles as they are."""
        scene, convert = self._scene, GLTF.to(game_axes())
        axes = np.eye(4)
        axes[:3, :3] = convert.matrix * convert.handedness
        placement, frames = scene.wiring.placement, []
        for node, matrix in zip(ends.bodies, ends.matrices, strict=True):
            placed = matrix @ placement if node is None else scene.bodies[node].carried(matrix)
            frames.append(to_panda(axes @ rigid(placed)))
        metre, limits, motors = scale_of(placement), [], []
        for limit in ends.joint.limits:
            unit = metre * (convert.handedness if len(limit.axes) == 1 else 1)
            unit = unit if limit.axes[0] in LINEAR else 1
            low, high = sorted((limit.low * unit, limit.high * unit))
            limits.append(Limit(limit.axes, low, high, limit.stiffness, limit.damping))
        for drive in ends.joint.drives:
            unit = metre * convert.handedness if drive.axis in LINEAR else 1
            scaled: Any = {"position": drive.position * unit, "speed": drive.speed * unit}
            motors.append(Motor(**dataclasses.asdict(drive) | scaled))
        return frames[0], frames[1], limits, motors

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        if joint := self._scene.joints.get(node):
            joint.break_force = settings.get("follow_joint_break_force", math.inf)
