"""The tethers that a rig's properties ask for."""

import math
from collections.abc import Mapping
from typing import Any

from panda3d.core import LPoint3f, NodePath

from followrig.rig.live.colliders import scale_of
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.links import LinkEnds
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import KEYS
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.tether import LONGEST, Tether


class RigTethers:
    def __init__(self, scene: RigScene, drawn: bool) -> None:
        self._scene, self._sim, self._drawn = scene, scene.sim, drawn
        self._settings: dict[int, dict[str, Any]] = {}
        self._ends: Mapping[int, LinkEnds] = {}
        self._scale = 1.0
        self._ropes: list[DrawnRope] = []
        self._keyed: KeyedSettings | None = None

    def build(self, links: Mapping[int, LinkEnds], found: Mapping[int, Properties]) -> None:
        scene, self._ends = self._scene, links
        found = {node: found[node] for node in links}
        self._settings = {node: own.group("tether") for node, own in found.items()}
        if found:
            self._keyed = KeyedSettings(self._sim, scene.timeline, found, ["tether"], self._apply)
            scene.own(self._keyed).update()
            self._make()
            scene.wiring.watch(self._restart)

    def remove(self) -> None:
        while self._ropes:
            self._ropes.pop().remove()
        while self._scene.tethers:
            self._scene.tethers.popitem()[1].remove()

    def _restart(self) -> None:
        """Before the first step, fit each tether to the rig's size and to where its ends are."""
        if self._scene.wiring.state.started:
            return
        if self._keyed:
            self._keyed.update()
        if not math.isclose(self._scale, scale_of(self._scene.wiring.placement), rel_tol=1e-4):
            self.remove()
            self._make()
        for node, tether in self._scene.tethers.items():
            if tether.attached:
                tether.reset_length(self._length(self._settings[node]))

    def _make(self) -> None:
        scene, world = self._scene, self._sim.world
        self._scale = scale_of(scene.wiring.placement)
        for node, settings in self._settings.items():
            ends = self._ends[node]
            held = [(scene.bodies[end.body], end.matrix) for end in ends if end.body is not None]
            if not all(built.body.alive for built, _ in held):
                continue
            paths = [built.body.path for built, _ in held]
            points = [
                path.get_relative_point(NodePath(), LPoint3f(*built.carried(matrix)[3, :3]))
                for path, (built, matrix) in zip(paths, held, strict=True)
            ]
            anchor = paths[1] if paths[1:] else scene.simulated(ends[1].node, visible=True)
            far = points[1] if paths[1:] else (0, 0, 0)
            length = self._length(settings)
            tether = Tether(world, paths[0], anchor, length, point=points[0], anchor_point=far)
            scene.tethers[node], scene.tied[node] = tether, (ends[0].body, ends[1].body)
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
