"""Takes hold of a point of a body and pulls it about, as a mouse does in an editor."""

from typing import Any

import numpy as np
from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.bullet import dynamics
from followrig.bullet.queries import ray
from followrig.bullet.reading import is_dynamic
from followrig.world.system import Feature, System
from followrig.world.world import World, simulation_of

RATE = 18.0
"""rad/s, of the critically damped spring between the point and its goal."""
STRENGTH = 250.0
"""m/s^2, times the body's mass: enough to pull a default follower off its target."""
STEADYING = 5.0
"""Per second: the damping of spin, without which what is held by a corner would flail."""


class MouseDrag(System):
    """It pulls after the drives, as a rope does. A follower would cancel a game's steady pull."""

    feature = Feature.TETHERS

    def __init__(self, world: World) -> None:
        self._world = world
        self.body: NodePath[Any] | None = None
        self.goal = LPoint3f()
        """Where the point that is held should go."""
        self._local = LPoint3f()
        simulation_of(world).add(self)

    @property
    def point(self) -> LPoint3f:
        """Where the point that is held is."""
        return NodePath().get_relative_point(self.body, self._local) if self.body else self.goal

    def take(self, near: LPoint3f, far: LPoint3f) -> NodePath | None:
        """Hold the first thing on a line, if that is a dynamic body. Returns the body."""
        hit = ray(self._world.bullet, near, far)
        self.body = None
        if hit and is_dynamic(hit.body.node()):
            self.body, self.goal = hit.body, hit.point
            self._local = self.body.get_relative_point(NodePath(), self.goal)
        return self.body

    def constrain(self) -> None:
        world = self._world
        if not (self.body and self.body.has_parent() and is_dynamic(node := self.body.node())):
            self.body = None
            return
        node.set_angular_velocity(node.get_angular_velocity() / (1 + STEADYING * world.step_size))
        arm = dynamics.lever_arm(node, self.point)
        velocity = dynamics.point_velocity(node, arm)
        change = ((self.goal - self.point) * RATE**2 - velocity * (2 * RATE)) * world.step_size
        # By least squares, because no impulse moves the point along a locked axis.
        responses = [dynamics.response(node, arm, LVector3f(*axis))[0] for axis in np.eye(3)]
        impulse = LVector3f(*np.linalg.lstsq(np.array(responses).T, np.array(change), 1e-6)[0])
        max_impulse = STRENGTH * node.get_mass() * world.step_size
        node.set_active(True)
        node.apply_impulse(impulse * (max_impulse / max(impulse.length(), max_impulse)), arm)
