"""A character's body: an upright, frictionless, dynamic capsule whose velocity a rig decides."""

from collections.abc import Callable

import numpy as np
from panda3d.bullet import BulletCapsuleShape, Z_up
from panda3d.core import LMatrix3f, LPoint3f, LQuaternionf, LVector3f, NodePath

from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, level_axes, norm
from followrig.bullet.queries import Hit, blocks, contacts
from followrig.bullet.sweeps import SAFE_SHARE, measure_outline, stop_short
from followrig.character.settings import WalkerSettings
from followrig.world.world import Unported, World

TOUCH = 0.005
"""Metres. A wall this near is in contact."""


class Capsule:
    """It ends `step_height` above the feet: `Legs` fill that space, so steps are no obstacle."""

    def __init__(
        self,
        world: World,
        feet: Vector,
        settings: WalkerSettings,
        plane: Vector,
        *,
        solve: Callable[[], object],
        gone: Callable[[], object],
    ) -> None:
        """`solve` sets the velocity just before each step. `gone` is called as the body goes."""
        self.world, self._solve, self._gone = world, solve, gone
        self.radius, self.mass = settings.radius, settings.mass
        self.half_height = (settings.height - settings.step_height) / 2
        self.stature = settings.step_height + self.half_height
        """Metres from the feet to the centre."""
        self.plane, self._plane_offset = plane, dot(feet, plane)
        """The unit normal of the plane that it is kept in, or zero."""

        shape = BulletCapsuleShape(
            self.radius, max(2 * (self.half_height - self.radius), 1e-6), Z_up
        )
        self.picture = world.root.attach_new_node("walker")
        """At the centre, and smoothed between steps."""
        self.body = world.add_body(self.picture, mass=self.mass, shape=shape)
        self.picture.clear_transform()
        self.node = self.body.node()
        self.node.set_friction(0)
        self.node.set_angular_factor((0, 0, 0))
        self.node.set_deactivation_enabled(False)
        if np.count_nonzero(plane) == 1:
            self.node.set_linear_factor(LVector3f(*(plane == 0)))
        self.stopped_by = blocks(world.bullet, self.node)
        self._path, self._parts = NodePath(self.body), measure_outline(self.node).fast
        self.up = ZERO
        self.stand_up()
        self.place(feet)
        self._record = world._impl.bodies.track("body", self.body)
        self._record.depend(self._leave)
        world._impl.shared(Unported).solvers.append(solve)

    @property
    def alive(self) -> bool:
        return self._record.alive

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
        up = as_vector(self.world.up)
        if norm(up - self.up) > 0:
            self.up, rotation = up, LQuaternionf()
            rotation.set_from_matrix(LMatrix3f(*np.ravel([*level_axes(up), up])))
            self._path.set_quat(NodePath(), rotation)

    def touching(self) -> list[Hit]:
        return contacts(self.world.bullet, self.node, within=TOUCH)

    def guard(self) -> None:
        """Give up any speed that would carry it through something in this step."""
        h = self.world.step_size
        if norm(self.velocity) * h > SAFE_SHARE * 2 * self.radius:
            stop_short(self.world.bullet, self._path, self._parts, h)

    def keep_in_plane(self) -> None:
        """Bullet's linear factor can only hold a plane that is square to an axis."""
        if self.plane.any() and abs(dot(self.centre, self.plane) - self._plane_offset) > 1e-5:
            self._move_to(self.centre)
            self.velocity = self.velocity

    def remove(self) -> None:
        self.world._impl.bodies.remove(self._record)

    def _move_to(self, centre: Vector) -> None:
        centre = across(centre, self.plane) + self.plane * self._plane_offset
        self._path.set_pos(NodePath(), LPoint3f(*centre))

    def _leave(self) -> None:
        self.world._impl.shared(Unported).solvers.remove(self._solve)
        self._gone()
