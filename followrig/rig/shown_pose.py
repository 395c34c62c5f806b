"""A rig's pose as it is seen: its clips, overruled by its bodies and its characters.

Skins are drawn from it and `bake` records it, so the two cannot differ.
"""

from collections.abc import Mapping

import numpy as np

from followrig.animation.motion import Placed
from followrig.bullet.transfer import read_poses
from followrig.rig.models import RigModels
from followrig.rig.wiring import RigBody
from followrig.targets.clip_player import ClipPlayer
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


class ShownPose(System):
    feature = Feature.RIGS

    def __init__(
        self, sim: Simulation, player: ClipPlayer, models: RigModels, bodies: Mapping[int, RigBody]
    ) -> None:
        self._sim, self._player, self._models, self._bodies = sim, player, models, bodies
        self._motion = player.timeline.motion
        self._bones: list[int] = []
        """The bodies that carry part of a skin."""

    def refresh(self) -> None:
        """Show the pose now, and each frame if physics has a part in it."""
        carrying = self._motion.with_ancestors(np.array([*self._models.joints], np.intp))
        self._bones = [node for node in carrying.tolist() if node in self._bodies]
        if self._bones:
            self._models.simulated = True
            self._sim.add(self)
            self.draw()

    def placed(self, bodies: list[int]) -> Placed:
        """Where physics shows these bodies."""
        root = self._player.root.path
        alive = [node for node in bodies if self._bodies[node].body.alive]
        poses = read_poses(self._bodies[node].model.get_mat(root) for node in alive)
        return np.array(alive, np.intp), poses

    def draw(self) -> None:
        time = max(self._sim.display_time, self._player.timeline.started)
        keyed = self._motion.exact_poses(self._player.locals(time))
        poses = self._motion.in_file(keyed, self.placed(self._bones))
        self._models.show_poses(poses, np.empty(0, np.intp))

    def remove(self) -> None:
        self._sim.discard(self)
