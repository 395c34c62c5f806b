"""The limbs' share of the step.

They are brought up to date in a step, once the clips have moved on and before anything follows
them. On level ground, or at rest, several steps count as one. An Actor that the game itself moves
or poses shows nothing new until the frame's end, so its limbs wait until then.
"""

from math import isfinite

import numpy as np
from panda3d.core import LMatrix4f

from followrig.base.spatial import Array
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.bender import Bender
from followrig.skeleton.posing import PoseStack, Posing
from followrig.world.simulation import Simulation
from followrig.world.sync.actors import SyncedActor
from followrig.world.system import Feature, System


class Benders(System):
    feature = Feature.LIMBS

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._posing = sim, sim.shared(Posing)
        self.of: dict[PoseStack, Bender] = {}
        self._left: dict[Bender, LMatrix4f] = {}
        """How each Actor was placed, as the last frame ended."""
        self._drawing = False

    def add(self, bender: Bender, stack: PoseStack | None) -> None:
        """To the stack that its Actor has, if any."""
        posing = self._posing
        bender.stack = posing.push(stack, self) if stack else posing.add(bender.skeleton, self)
        self.of[bender.stack], bender.on_remove = bender, self.discard
        bender.skeleton.set_bend(bender)
        self._sim.saved.add(bender)

    def discard(self, bender: Bender) -> None:
        if self.of.get(bender.stack) is bender:
            del self.of[bender.stack]
            self._left.pop(bender, None)
            self._sim.saved.discard(bender)
            bender.skeleton.set_bend(None)
            bender.close()
            self._posing.discard(bender.stack, self)

    def read_frame(self, end: float) -> None:
        self.audit()
        for bender in self.of.values():
            skeleton = bender.skeleton
            synced, now = SyncedActor.of(skeleton.actor), net_matrix(skeleton.actor)
            moved = self._left.get(bender, now) != now
            bender.state.by_frame = moved or synced is None or skeleton.posed_anew

    def prepare(self) -> None:
        for bender in self.of.values():
            if not bender.state.by_frame:
                bender.update(drawn=False)

    def pose(self) -> None:
        for bender in self.of.values():
            if bender.state.by_frame:
                bender.update(drawn=True)
        self._drawing = True

    def draw(self) -> None:
        self._drawing = False
        for bender in self.of.values():
            if bender.skeleton.alive:
                self._left[bender] = net_matrix(bender.skeleton.actor)
                bender.show_grip()

    def modify(self, stacks: list[PoseStack], joints: Array, behind: float) -> Array:
        place, start = net_matrix if self._drawing else unsmoothed, 0
        for bender in map(self.of.__getitem__, stacks):
            end = start + bender.layout.frame
            if bender.skeleton.alive and bender.bends:
                frame = read_poses([place(bender.skeleton.actor)])
                poses = np.concatenate([joints[..., start:end], frame], -1)
                bender.bend(JointArray(poses), drawn=self._drawing)
                if isfinite(poses.sum()):
                    joints[..., start:end] = poses[..., :-1]
            start = end
        return joints

    def audit(self) -> None:
        for bender in [bender for bender in self.of.values() if not bender.skeleton.alive]:
            self.discard(bender)

    def drop_caches(self) -> None:
        for bender in self.of.values():
            bender.drop_caches()

    def remove(self) -> None:
        for bender in list(self.of.values()):
            self.discard(bender)
