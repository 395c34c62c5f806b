"""The bodies of a ragdoll that is switched off.

They stay in the Bullet world, so that it is made of the same things in every snapshot, but nothing
can hit them. A part that something is tied to becomes kinematic, and keeps to the driver's pose.
The others cost nothing: they stay where they are until they are asked for.
"""

from collections.abc import Collection
from contextlib import nullcontext

import numpy as np
from panda3d.core import CollideMask, LVecBase3f, LVector3f

from followrig.base.spatial import Array, displacement, length, moved, to_world
from followrig.bullet.transfer import net_poses
from followrig.ragdoll.articulation import Articulation
from followrig.targets.system import Targets
from followrig.world.belonging.teleports import taking_along
from followrig.world.jumps import Move

JUMP = np.array([0.02, 0.1])[:, None, None]
"""Metres and radians. If a part lands so far off its course, what is joined to it jumps too."""
OUTRUN = 0.5
"""Metres. Nothing can hold such a part back, so a joint or rope stretched so far lets go."""


class Standby:
    def __init__(self, ragdoll: Articulation) -> None:
        self._ragdoll = ragdoll
        self._masses: dict[int, tuple[float, LVecBase3f]] = {}
        """The mass and the inertia that each tied part had."""
        self._masks: dict[int, CollideMask] = {}
        self._end: Array | None = None

    def switch(self, enabled: bool) -> None:
        ragdoll, state = self._ragdoll, self._ragdoll.state
        if enabled == state.enabled:
            return
        # The hands of one that lay on the ground jump, so what they hold must too.
        hands = [ragdoll.stack.visible.node()] if state.parts.down[0] else []
        state.enabled, state.escape, state.parts.down[:] = enabled, None, 0
        ragdoll.driver.return_control()
        self.apply()
        with taking_along(ragdoll.sim, ragdoll.bodies, halts=False, models=hands):
            ragdoll.go_to_driver()
        for node in ragdoll.nodes:
            node.set_active(enabled, True)

    def apply(self) -> None:
        """Tell Bullet whether the ragdoll is enabled."""
        ragdoll, enabled = self._ragdoll, self._ragdoll.state.enabled
        ragdoll.belonging.note_change()
        self.find_ties()
        for part, node in enumerate(ragdoll.nodes):
            node.set_static(not enabled)
            node.set_collision_response(enabled)
            if not (enabled or part in self._masks):  # The game's own rays must miss it too.
                self._masks[part] = CollideMask(node.get_into_collide_mask())
                node.set_into_collide_mask(CollideMask.all_off())
            elif enabled and part in self._masks:
                mask = self._masks.pop(part)
                if node.get_into_collide_mask().is_zero():
                    node.set_into_collide_mask(mask)
        for joint in ragdoll.joints.values():
            joint.set_enabled(enabled)
        for body in ragdoll.bodies:
            if follower := ragdoll.sim.followers.get(body):
                follower._impl.refresh()

    def find_ties(self) -> bool:
        """Says whether other parts are tied now."""
        ragdoll = self._ragdoll
        nodes = () if ragdoll.state.enabled else ragdoll.nodes
        return self._tie([p for p, node in enumerate(nodes) if ragdoll.belonging.graph.at(node)])

    def load(self, tied: Collection[str]) -> None:
        self._tie([part for part, name in enumerate(self._ragdoll.names) if name in tied])

    def _tie(self, tied: list[int]) -> bool:
        ragdoll, nodes, old = self._ragdoll, self._ragdoll.nodes, self._masses
        if tied == list(old):
            return False
        ragdoll.tied, self._masses = tied, {}
        for part in tied:
            node = nodes[part]
            self._masses[part] = old.pop(part, (node.get_mass(), LVecBase3f(node.get_inertia())))
            node.set_mass(0)  # Bullet's joints would move a kinematic body that had any.
            node.set_kinematic(True)
        for part, (mass, inertia) in old.items():
            node = nodes[part]
            node.set_kinematic(False)
            node.set_mass(mass)
            node.set_inertia(inertia)
            node.set_static(not ragdoll.state.enabled)
            node.set_linear_velocity((0, 0, 0))
            node.set_angular_velocity((0, 0, 0))
        return True

    def catch_up(self) -> None:
        """Put the parts that nothing is tied to on the driver's pose."""
        ragdoll = self._ragdoll
        graph = ragdoll.belonging.graph
        nodes = enumerate(ragdoll.nodes)
        loose = [part for part, node in nodes if not (graph.at(node) or part in self._ragdoll.tied)]
        if ragdoll.skeleton.alive and np.isfinite(poses := ragdoll.acted()).all():
            ragdoll.put(loose, poses)
            for part in loose:
                ragdoll.nodes[part].set_active(False, True)

    def begin_step(self) -> None:
        """Once targets are sampled: give the tied parts their course for this step."""
        ragdoll, tied, sim = self._ragdoll, self._ragdoll.tied, self._ragdoll.sim
        if len(bindings := ragdoll.driver.bindings) != len(tied):
            return
        targets, bodies = sim.shared(Targets), [ragdoll.bodies[part] for part in tied]
        motion = targets.motion.take(targets.columns(bindings), -1)
        start = self._centred(moved(motion[:4], motion[4:] * -sim.step_size))
        now, self._end = net_poses(body.path for body in bodies), self._centred(motion[:4])
        jumped = (length(displacement(now, start[..., tied])) > JUMP).any()
        with taking_along(sim, bodies, halts=False) if jumped else nullcontext():
            ragdoll.put(tied, start)
        velocities = displacement(start[..., tied], self._end[..., tied]) * sim.rate
        for body, velocity in zip(bodies, velocities.transpose(2, 0, 1).tolist(), strict=True):
            sim.kinematics.steer(body.node, Move(*(LVector3f(*row) for row in velocity)))
        for tie in [tie for body in bodies for tie in ragdoll.belonging.graph.at(body.node)]:
            if tie.stretch > OUTRUN and tie in ragdoll.belonging.graph.at(tie.body.node):
                tie.let_go()

    def end_step(self) -> None:
        """Had they stood here during the step, their joints would have pulled a step ahead."""
        if self._end is not None:
            self._ragdoll.put(self._ragdoll.tied, self._end)
            self._end = None

    def _centred(self, joints: Array) -> Array:
        """(4, 3, parts) from the poses of the tied parts' joints."""
        poses = np.zeros((4, 3, len(self._ragdoll.nodes)))
        poses[..., self._ragdoll.tied] = joints
        poses[3] += to_world(self._ragdoll.settings.centre, poses)
        return poses
