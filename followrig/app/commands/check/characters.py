"""Records how far ragdolls and spring bones take a rig's characters from their keys."""

from typing import Any

import numpy as np

from followrig.app.commands.check.findings import elapsed
from followrig.base.spatial import length
from followrig.rig.live.characters import RigCharacter
from followrig.rig.live.scene import RigScene

EVERY = 4
"""Steps between looks."""


class CharacterWatch:
    def __init__(self, scene: RigScene) -> None:
        self._scene = scene
        self._worst = {one: (0.0, 0.0, top_of(scene, one)) for one in scene.shown.characters}
        """Metres, seconds and the node."""

    def read(self, step: int) -> None:
        for character, worst in self._worst.items() if step % EVERY == 0 else ():
            if (poses := character.shown()) is not None:
                nodes = character.moved
                keyed = self._scene.player.poses(self._scene.sim.display_time)[3][:, nodes]
                gaps = length(poses[3] - keyed)[0]
                now = float(gaps.max()), elapsed(self._scene), int(nodes[gaps.argmax()])
                self._worst[character] = max(worst, now)

    def summaries(self) -> list[dict[str, Any]]:
        return [
            {
                "name": self._scene.label(top_of(self._scene, character)),
                "node": top_of(self._scene, character),
                "worst_bone": self._scene.label(node),
                "worst_error": error,
                "worst_error_time": time,
            }
            for character, (error, time, node) in self._worst.items()
        ]


def top_of(scene: RigScene, character: RigCharacter) -> int:
    """The node that it goes by: in a file from Blender, its armature."""
    return int(character.nodes[np.argmin(scene.motion.depths[character.nodes])])
