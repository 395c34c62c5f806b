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
from followrig.rig.plan.links import LinkEnd, LinkEnds
from followrig.rig.plan.properties import Properties

_WELD = (JointLimit(LINEAR, 0, 0), JointLimit(ANGULAR, 0, 0))


class RigJoints:
    def __init__(self, scene: RigScene) -> None:
        self._scene, self._sim = scene, scene.sim
        self._made: dict[Joint, tuple[FileJoint, LinkEnds]] = {}

    def build(
        self,
        links: Mapping[int, LinkEnds],
        joints: Mapping[int, FileJoint],
        found: Mapping[int, Properties],
    ) -> None:
        scene = self._scene
        ours = {node: found[node] for node in joints if node in found}
        keyed = scene.own(KeyedSettings(self._sim, scene.timeline, ours, ["joint"], self._apply))
        for node, ends in links.items():
            scene.joints[node] = self._join(joints[node], ends, scene.label(node))
            scene.joined[node] = ends[0].body, ends[1].body
            self._apply(node, found[node].settings if node in found else {})
        for part, built in scene.bodies.items():
            if (whole := built.plan.welded_to) is not None and not built.plan.static:
                centre = np.array(scene.bodies[whole].body.path.get_mat(scene.root), np.float64)
                pair = whole, part
                ends = tuple(LinkEnd(node, node, centre) for node in pair)
                self._join(
                    FileJoint(pair, pair, _WELD, (), False), ends, f"weld of {scene.label(part)}"
                )
        keyed.update()
        if self._made:
            scene.wiring.watch(self._reframe)

    def remove(self) -> None:
        while self._made:
            self._made.popitem()[0].remove()
        self._scene.joints.clear()

    def _join(self, given: FileJoint, ends: LinkEnds, name: str) -> Joint:
        a, b = (None if end.body is None else self._scene.bodies[end.body].body for end in ends)
        joint = join(
            self._sim, a, b, *self._settings(given, ends), collide=given.collide, name=name
        )
        self._made[joint] = given, ends
        return joint

    def _reframe(self) -> None:
        """Update the frames after the rig has been placed, or a body has been resized."""
        bodies, started = self._scene.bodies, self._scene.wiring.state.started
        for joint, (given, ends) in self._made.items():
            if all(end.body is None or bodies[end.body].body.alive for end in ends):
                frame_a, frame_b, limits, motors = self._settings(given, ends)
                rejoin(joint, frame_a, frame_b, limits, None if started else motors)

    def _settings(
        self, given: FileJoint, ends: LinkEnds
    ) -> tuple[LMatrix4f, LMatrix4f, list[Limit], list[Motor]]:
        """A joint's two frames in the world, and its limits and motors at the rig's size.

        The frames' axes point as glTF's do. In a left-handed game that would be a mirror, so there
        all three are reversed. That negates distances along them, and leaves angles as they are.
        """
        scene, convert = self._scene, GLTF.to(game_axes())
        axes = np.eye(4)
        axes[:3, :3] = convert.matrix * convert.handedness
        placement, frames = scene.wiring.placement, []
        for node, matrix in ((end.body, end.matrix) for end in ends):
            placed = matrix @ placement if node is None else scene.bodies[node].carried(matrix)
            frames.append(to_panda(axes @ rigid(placed)))
        metre, limits, motors = scale_of(placement), [], []
        for limit in given.limits:
            unit = metre * (convert.handedness if len(limit.axes) == 1 else 1)
            unit = unit if limit.axes[0] in LINEAR else 1
            low, high = sorted((limit.low * unit, limit.high * unit))
            limits.append(Limit(limit.axes, low, high, limit.stiffness, limit.damping))
        for drive in given.drives:
            unit = metre * convert.handedness if drive.axis in LINEAR else 1
            scaled: Any = {"position": drive.position * unit, "speed": drive.speed * unit}
            motors.append(Motor(**dataclasses.asdict(drive) | scaled))
        return frames[0], frames[1], limits, motors

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        if joint := self._scene.joints.get(node):
            joint.break_force = settings.get("follow_joint_break_force", math.inf)
