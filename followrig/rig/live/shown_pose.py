"""A rig's pose as it is seen: its clips, overruled by its bodies and its characters.

Skins are drawn from this pose and `bake` records it, so a baked clip looks as the scene did.
"""

from collections.abc import Mapping

import numpy as np

from followrig.animation.motion import Placed
from followrig.base.spatial import Array, relative
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.formats.document import Document
from followrig.rig.live.characters import RigCharacter
from followrig.rig.live.models import RigModels
from followrig.rig.live.rig_body import RigBody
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
        self.characters: list[RigCharacter] = []
        self._bone_bodies: list[int] = []
        """The bodies that carry part of a skin, or that a character carries."""

    def character(self, document: Document, node: int, *more: int) -> RigCharacter:
        """The character that has this node. If none has, make one of it and the `more` nodes."""
        for known in self.characters:
            if node in known.nodes:
                return known
        carried = self._motion.with_descendants(np.array([*self._bodies], np.intp)).tolist()
        apart = set() if node in carried else {*carried, *self._models.followed}
        character = RigCharacter(self._sim, document, self._player, [node, *more], apart)
        self.characters.append(character)
        above = np.setdiff1d(self._motion.with_ancestors(np.array([node])), character.nodes)
        if carriers := [one for one in above.tolist() if one in self._bodies]:
            nearest = max(carriers, key=self._motion.depths.__getitem__)
            character.ride(nearest, self._bodies[nearest].model)
        self.refresh()
        return character

    def refresh(self) -> None:
        """If physics moves any bone, show the pose now and from then on in each frame."""
        carrying = self._motion.with_ancestors(np.array([*self._models.joints], np.intp))
        nodes = np.unique(np.concatenate([carrying, *(own.nodes for own in self.characters)]))
        self._bone_bodies = [node for node in nodes.tolist() if node in self._bodies]
        if self._bone_bodies or self.characters:
            self._models.simulated = True
            self._sim.add(self)
            self.draw()

    def placed(self, bodies: list[int]) -> Placed:
        """The nodes of the characters and of these bodies, and their poses in the rig's space."""
        alive = np.array([node for node in bodies if self._bodies[node].body.alive], np.intp)
        nodes = [alive]
        poses = [read_poses(net_matrix(self._bodies[node].model) for node in alive.tolist())]
        for character in self.characters:
            if (own := character.shown()) is not None:
                # A bone under a rigid body moves with that body, not with the character.
                inside = np.intersect1d(alive, character.nodes)
                free = ~np.isin(character.moved, self._motion.with_descendants(inside))
                nodes.append(character.moved[free])
                poses.append(own[..., free])
        root = read_poses([net_matrix(self._player.root.path)]).repeat(sum(map(len, nodes)), -1)
        return np.concatenate(nodes), relative(np.concatenate(poses, -1), root)

    def poses(self, bodies: list[int]) -> Array:
        """All nodes' poses, as (4, 3, nodes), after the characters and these bodies move them."""
        time = max(self._sim.display_time, self._player.timeline.started)
        keyed = self._motion.exact_poses(self._player.locals(time))
        return self._motion.in_file(keyed, self.placed(bodies))

    def pose(self) -> None:
        for character in self.characters:
            character.showing = True

    def draw(self) -> None:
        for character in self.characters:
            character.showing = False
        nodes = np.concatenate([np.empty(0, np.intp), *(own.nodes for own in self.characters)])
        self._models.show_poses(self.poses(self._bone_bodies), nodes)

    def remove(self) -> None:
        self._sim.discard(self)
        while self.characters:
            self.characters.pop().close()
