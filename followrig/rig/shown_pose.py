"""A rig's pose as it is seen: its clips, overruled by its bodies and its characters.

Skins are drawn from it and `bake` records it, so the two cannot differ.
"""

from collections.abc import Mapping

import numpy as np

from followrig.animation.motion import Placed
from followrig.bullet.transfer import read_poses
from followrig.formats.document import Document
from followrig.rig.characters import Character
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
        self.characters: list[Character] = []
        self._bones: list[int] = []
        """The bodies that carry part of a skin, or that a character carries."""

    def character(self, document: Document, node: int) -> Character:
        """The one that a node is part of, or else a new one of all under it, with their skins."""
        for known in self.characters:
            if node in known.nodes:
                return known
        self.characters.append(Character(self._sim, document, self._player, node))
        self.refresh()
        return self.characters[-1]

    def refresh(self) -> None:
        """Show the pose now, and each frame if physics has a part in it."""
        carrying = self._motion.with_ancestors(np.array([*self._models.joints], np.intp))
        nodes = np.unique(np.concatenate([carrying, *(own.nodes for own in self.characters)]))
        self._bones = [node for node in nodes.tolist() if node in self._bodies]
        if self._bones or self.characters:
            self._models.simulated = True
            self._sim.add(self)
            self.draw()

    def placed(self, bodies: list[int]) -> Placed:
        """Where physics shows the characters' nodes, and these bodies."""
        root = self._player.root.path
        alive = [node for node in bodies if self._bodies[node].body.alive]
        poses = read_poses(self._bodies[node].model.get_mat(root) for node in alive)
        parts = [(np.array(alive, np.intp), poses)]
        for character in self.characters:
            if (own := character.placed()) is not None:
                # What hangs from a body goes with that body.
                free = ~np.isin(own[0], self._motion.with_descendants(parts[0][0]))
                parts.append((own[0][free], own[1][..., free]))
        return np.concatenate([n for n, _ in parts]), np.concatenate([p for _, p in parts], -1)

    def draw(self) -> None:
        time = max(self._sim.display_time, self._player.timeline.started)
        keyed = self._motion.exact_poses(self._player.locals(time))
        placed = self.placed(self._bones)
        self._models.show_poses(self._motion.in_file(keyed, placed), placed[0])

    def remove(self) -> None:
        self._sim.discard(self)
        while self.characters:
            self.characters.pop().close()
