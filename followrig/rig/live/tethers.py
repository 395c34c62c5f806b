"""The tethers that a rig's properties ask for."""

import math
from collections.abc import Mapping
from typing import Any

from panda3d.core import LPoint3f, NodePath

from followrig.rig.live.colliders import scale_of
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.body_plan import whole_bodies
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import KEYS
from followrig.rig.plan.survey import FileSurvey
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.tether import LONGEST, Tether


class RigTethers:
    def __init__(self, scene: RigScene, drawn: bool) -> None:
        self._scene, self._sim, self._drawn = scene, scene.sim, drawn
        self._settings: dict[int, dict[str, Any]] = {}
        self._ends: dict[int, list[tuple[int | None, Any]]] = {}
        """For each end, the node of the body that carries it, and its own 4x4 at rest."""
        self._scale = 1.0
        self._ropes: list[DrawnRope] = []
        self._keyed: KeyedSettings | None = None

    def build(self, survey: FileSurvey, found: Mapping[int, Properties]) -> None:
        scene = self._scene
        found = {node: own for node, own in found.items() if "follow_tether" in own.settings}
        moving = [built.plan for built in scene.bodies.values() if not built.plan.static]
        owners = whole_bodies(survey, moving) if found else {}
        for node, properties in found.items():
            ends = [node, properties.settings["follow_tether"]]
            if owners.get(ends[0]) == owners.get(ends[1]):
                fault = (
                    "one body" if node in owners else "things that have no mass, and cannot move"
                )
                raise survey.error(node, f"has a follow_tether whose ends are both on {fault}")
            # It may as well be given on the hook, and name the load.
            ends = ends if node in owners else ends[::-1]
            self._settings[node] = properties.group("tether") | {"anchor": ends[1]}
            self._ends[node] = [(owners.get(end), survey.matrices[end]) for end in ends]
        if found:
            self._keyed = KeyedSettings(self._sim, scene.timeline, found, ["tether"], self._apply)
            scene.own(self._keyed).update()
            self._tie()
            scene.wiring.watch(self._restart)

    def remove(self) -> None:
        while self._ropes:
            self._ropes.pop().remove()
        while self._scene.tethers:
            self._scene.tethers.popitem()[1].remove()

    def _restart(self) -> None:
        """Until the first step, each is as long as it now stands, and of the rig's present size."""
        if self._scene.wiring.state.started:
            return
        if self._keyed:
            self._keyed.update()
        if not math.isclose(self._scale, scale_of(self._scene.wiring.placement), rel_tol=1e-4):
            self.remove()
            self._tie()
        for node, tether in self._scene.tethers.items():
            if tether.attached:
                tether.reset_length(self._length(self._settings[node]))

    def _tie(self) -> None:
        scene, world = self._scene, self._sim.world
        self._scale = scale_of(scene.wiring.placement)
        for node, settings in self._settings.items():
            held = [(scene.bodies[n], matrix) for n, matrix in self._ends[node] if n is not None]
            if not all(built.body.alive for built, _ in held):
                continue
            paths = [built.body.path for built, _ in held]
            points = [
                path.get_relative_point(NodePath(), LPoint3f(*built.carried(matrix)[3, :3]))
                for path, (built, matrix) in zip(paths, held, strict=True)
            ]
            anchor = paths[1] if paths[1:] else scene.target(settings["anchor"], visible=True)
            far = points[1] if paths[1:] else (0, 0, 0)
            length = self._length(settings)
            tether = Tether(world, paths[0], anchor, length, point=points[0], anchor_point=far)
            scene.tethers[node] = tether
            self._apply(node, settings)
            radius = settings.get("follow_tether_radius", KEYS["follow_tether_radius"].default)
            if self._drawn and radius:
                self._ropes.append(DrawnRope(world, tether, radius=radius * self._scale))

    def _length(self, settings: Mapping[str, Any]) -> float | None:
        length = settings.get("follow_tether_length", 0) * self._scale
        return min(length, LONGEST) or None

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        self._settings[node].update(settings)
        if tether := self._scene.tethers.get(node):
            tether.length = self._length(settings) or tether.length
            for name in ("winch_speed", "break_tension"):
                setattr(tether, name, settings.get(f"follow_tether_{name}", getattr(tether, name)))
