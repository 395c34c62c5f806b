"""Records how a rig's joints and tethers bear their loads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from followrig.app.commands.check.findings import Finding, elapsed
from followrig.formats.shots import BlenderShot, moment
from followrig.joints.joint import Joint
from followrig.joints.settings import LINEAR
from followrig.rig.live.scene import RigScene
from followrig.rope.tether import Tether

EVERY = 4
"""Steps between looks. A joint takes longer than that to close a gap."""
STRETCHED = 0.01
"""Metres. A wider gap is worth a warning."""


@dataclass
class _Record:
    node: int
    joint: Joint
    force: float = 0.0
    stretch: float = 0.0
    stretch_time: float = 0.0


class JointWatch:
    def __init__(self, scene: RigScene) -> None:
        self._scene = scene
        self._records = [_Record(node, joint) for node, joint in scene.joints.items()]
        self._broken: dict[int, float] = {}
        """When, by node."""
        breakable: list[tuple[int, Joint | Tether]] = [
            *scene.joints.items(),
            *scene.tethers.items(),
        ]
        for node, one in breakable:
            one.on_broken.connect(lambda *_, n=node: self._broken.setdefault(n, elapsed(scene)))

    def read(self, step: int) -> None:
        for record in self._records if step % EVERY == 0 else ():
            if record.node not in self._broken:
                record.force = max(record.force, record.joint.force)
                stretch = record.joint._impl.stretch()
                if stretch > record.stretch:
                    record.stretch, record.stretch_time = stretch, elapsed(self._scene)

    def summaries(self) -> list[dict[str, Any]]:
        return [
            {
                "name": self._scene.label(record.node),
                "node": record.node,
                "worst_force": record.force,
                "worst_stretch": record.stretch,
                "worst_stretch_time": record.stretch_time,
                "broken_at": self._broken.get(record.node),
            }
            for record in self._records
        ]

    def findings(self, shot: BlenderShot | None) -> Iterator[Finding]:
        for node, time in self._broken.items():
            name = self._scene.label(node)
            what = name if node in self._scene.joints else f"the tether of {name}"
            yield Finding(name, f"{what} breaks at {moment(shot, time)}", fatal=True)
        for record in self._records:
            if record.stretch > STRETCHED:
                name = self._scene.label(record.node)
                yield Finding(
                    name,
                    f"{name} stretches by {record.stretch * 1000:.0f} mm at"
                    f" {moment(shot, record.stretch_time)}: {_cause_of_stretch(record.joint)}",
                )


def _cause_of_stretch(joint: Joint) -> str:
    linear = [limit for limit in joint._impl.limits if limit.axes[0] in LINEAR]
    if (stiffness := min(limit.stiffness for limit in linear)) < math.inf:
        return f"its limit is a spring of {stiffness:g} N/m"
    return "it is forced where it cannot go, or holds a body far heavier than its own"
