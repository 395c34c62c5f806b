"""A character's body: an upright, frictionless, dynamic capsule whose velocity a rig decides."""

import numpy as np
from panda3d.bullet import BulletCapsuleShape, Z_up
from panda3d.core import LMatrix3f, LPoint3f, LQuaternionf, LVector3f, NodePath

from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, level_axes, norm
from followrig.bullet.queries import Hit, blocks, contacts
from followrig.bullet.sweeps import SAFE_SHARE, measure_outline, stop_short
from followrig.character.settings import WalkerSettings
from followrig.world.simulation import Simulation

TOUCH = 0.005
"""Metres. A wall this near is in contact."""


class Capsule:
    """It ends `step_height` above the feet: legs fill that space, so steps are no obstacle."""

    def __init__(
        self, sim: Simulation, feet: Vector, settings: WalkerSettings, plane: Vector
    ) -> None:
        self.sim = sim
        self.radius, self.mass = settings.radius, settings.mass
        self.half_height = (settings.height - settings.step_height) / 2
        self.stature = settings.step_height + self.half_height
        """Metres from the feet to the centre."""
        self.plane, self._plane_offset = plane, dot(feet, plane)
        """The unit normal of the plane that it is kept in, or zero."""

        straight = max(2 * (self.half_height - self.radius), 1e-6)
        self.picture = sim.root.attach_new_node("walker")
        """At the centre, and smoothed between steps."""
        self.body = sim.add_body(
            self.picture, self.mass, BulletCapsuleShape(self.radius, straight, Z_up)
        )
        self.picture.clear_transform()
        self.node, self._path = self.body.node, self.body.path
        self.node.set_friction(0)
        self.node.set_angular_factor((0, 0, 0))
        self.node.set_deactivation_enabled(False)
        if np.count_nonzero(plane) == 1:
            self.node.set_linear_factor(LVector3f(*(plane == 0)))
        self.stopped_by = blocks(sim.bullet, self.node)
        self._parts = measure_outline(self.node).fast
        self.up = ZERO
        self.stand_up()
        self.place(feet)

    @property
    def centre(self) -> Vector:
        return as_vector(self._path.get_pos(NodePath()))

    @property
    def feet(self) -> Vector:
        return self.centre - self.up * self.stature

    @property
    def velocity(self) -> Vector:
        return as_vector(self.node.get_linear_velocity())

    @velocity.setter
    def velocity(self, velocity: Vector) -> None:
        # Bullet's velocity setter ignores the linear factor.
        self.node.set_linear_velocity(LVector3f(*across(velocity, self.plane)))

    @property
    def gravity(self) -> Vector:
        return as_vector(self.node.get_gravity())

    def place(self, feet: Vector) -> None:
        self._move_to(feet + self.up * self.stature)

    def stand_up(self) -> None:
        """Keep the long axis against gravity."""
        up = as_vector(self.sim.up)
        if norm(up - self.up) > 0:
            self.up, rotation = up, LQuaternionf()
            rotation.set_from_matrix(LMatrix3f(*np.ravel([*level_axes(up), up])))
            self._path.set_quat(NodePath(), rotation)

    def touching(self) -> list[Hit]:
        return contacts(self.sim.bullet, self.node, within=TOUCH)

    def guard(self) -> None:
        """Give up any speed that would carry it through something in this step."""
        h = self.sim.step_size
        if norm(self.velocity) * h > SAFE_SHARE * 2 * self.radius:
            stop_short(self.sim.bullet, self._path, self._parts, h)

    def keep_in_plane(self) -> None:
        """Bullet's linear factor can only hold a plane that is square to an axis."""
        if self.plane.any() and abs(dot(self.centre, self.plane) - self._plane_offset) > 1e-5:
            self._move_to(self.centre)
            self.velocity = self.velocity

    def _move_to(self, centre: Vector) -> None:
        centre = across(centre, self.plane) + self.plane * self._plane_offset
        self._path.set_pos(NodePath(), LPoint3f(*centre))
