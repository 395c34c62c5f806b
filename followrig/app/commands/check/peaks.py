"""Measures the most that drives ask of some bodies, from how the bodies move."""

import numpy as np

from followrig.base.spatial import Array, Flags, gyroscopic_torque, length, to_local
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import read_velocities
from followrig.world.world import World


class PeakRecorder:
    """For bodies that start at rest and touch nothing. `driven` (2, 3, n) picks the axes."""

    def __init__(self, bodies: list[Body], driven: Flags, world: World) -> None:
        self._nodes = [body.node for body in bodies]
        self._driven, self._rate = driven, world.rate
        self._gravity = np.array(world.gravity)[:, None]
        self._masses = np.array([node.get_mass() for node in self._nodes])
        self._moments = np.array([tuple(node.get_inertia()) for node in self._nodes]).T
        dampings = [(n.get_linear_damping(), n.get_angular_damping()) for n in self._nodes]
        self._kept = np.maximum((1 - np.array(dampings).T[:, None]) ** world.step_size, 0.01)
        self._velocity = np.zeros((2, 3, len(bodies)))
        self.peaks = np.zeros((6, len(bodies)))
        """Speed, acceleration and force, then their angular twins."""

    def read(self, poses: Array) -> None:
        """Call this after each step, with the bodies' poses."""
        velocity = read_velocities(self._nodes) * self._driven
        change = (velocity - self._velocity) * self._rate
        applied = (velocity / self._kept - self._velocity) * self._rate
        self._velocity = velocity
        force = (applied[0] - self._gravity * self._driven[0]) * self._masses
        gyroscopic = gyroscopic_torque(self._moments, to_local(velocity[1], poses))
        torque = to_local(applied[1], poses) * self._moments - gyroscopic
        sizes = length(np.array([velocity[0], change[0], force, velocity[1], change[1], torque]))
        np.maximum(self.peaks, sizes[:, 0], out=self.peaks)
