"""One end of a rope during a step, read from Bullet once. All is in world space."""

from __future__ import annotations

from math import pi, sqrt
from typing import Any

from panda3d.core import LQuaternionf, LVecBase3f, TransformState

from followrig.base.vectors import ZERO, Vector, along, as_vector, cross, dot, norm, scaled, xyz

_UNSCALED, _IDENTITY = LVecBase3f(1), TransformState.make_identity()


class End:
    """It is a point that no rope can move, until `read` makes it a point on a body."""

    def __init__(self) -> None:
        self.position = self.velocity = ZERO
        """Its position at the start of the step, and its velocity in it if nothing pulls."""
        self.curve = ZERO
        """The point moves on an arc as its body turns. This is its mean velocity in the step, less
        `velocity`."""
        self.acceleration = ZERO
        """From gravity and applied forces."""
        self.centre = self.lever = ZERO
        """The centre of mass, and from there to the point. That is zero if the body cannot turn."""
        self.mass = 0.0
        self.turns = False
        self._spin = self._gain = ZERO
        """Its body's spin, and along each axis the velocity that a unit impulse gives that body."""
        self._about_x = self._about_y = self._about_z = ZERO
        """The spin that a unit angular impulse about each axis gives it."""
        self._pose: Any = _IDENTITY

    def read(self, node: Any, pose: Any, point: Any, h: float) -> None:
        """`pose` is the body's net transform, and `point` is in its frame."""
        self._pose, self.centre = pose, as_vector(pose.get_pos())
        self.mass = 0.0 if node.is_static() or node.is_kinematic() else node.get_mass()
        self.position = self.centre
        self.acceleration = self._gain = self.lever = self.curve = ZERO
        self.turns = False
        if self.mass > 0:
            factor, force = as_vector(node.get_linear_factor()), as_vector(node.get_total_force())
            self._gain = scaled(factor, 1 / self.mass)
            pull = along(as_vector(node.get_gravity()), force, 1 / self.mass)
            self.acceleration = _each(pull, factor)
        velocity = _damped(as_vector(node.get_linear_velocity()), node.get_linear_damping(), h)
        self.velocity = along(velocity, self.acceleration, h)
        if point.length_squared():
            self._read_turning(node, as_vector(pose.get_mat().xform_vec(point)), h)

    def inverse_mass(self, direction: Vector) -> float:
        """1 / the effective mass along a unit direction: 1/m + (r x n) . I^-1 (r x n)."""
        inverse = dot(_each(direction, self._gain), direction)
        if self.turns:
            moment = cross(self.lever, direction)
            inverse += dot(self._spin_response(moment), moment)
        return inverse

    def predicted(self, direction: Vector, impulse: float, h: float) -> Vector:
        """Its mean velocity in the step under an impulse. `curve` is brought up to date for it."""
        if not (impulse and self.mass):
            return (
                along(self.velocity, self.curve, 1.0) if self.curve is not ZERO else self.velocity
            )
        velocity = along(self.velocity, _each(direction, self._gain), impulse)
        if self.turns:
            spin = scaled(self._spin_response(cross(self.lever, direction)), impulse)
            self.curve = _curve(along(self._spin, spin, 1.0), self.lever, h)
            velocity = along(velocity, cross(spin, self.lever), 1.0)
        return velocity if self.curve is ZERO else along(velocity, self.curve, 1.0)

    def knot(self) -> Any:
        """A frame at the point where the rope pulls, as its body sees it."""
        if not self.turns:
            return _IDENTITY
        back, lever = self._pose.get_norm_quat().conjugate(), self.lever
        return TransformState.make_pos(back.xform((lever.x, lever.y, lever.z)))

    def frame(self, point: Vector, direction: Vector) -> Any:
        """A frame with its X axis along a unit direction, as this end's body sees it."""
        back, offset = self._pose.get_norm_quat().conjugate(), point - self.centre
        place = back.xform((offset.x, offset.y, offset.z))
        return TransformState.make_pos_quat_scale(place, _turn_x_to(direction) * back, _UNSCALED)

    def _read_turning(self, node: Any, arm: Vector, h: float) -> None:
        self._spin = _damped(as_vector(node.get_angular_velocity()), node.get_angular_damping(), h)
        self.position = along(self.centre, arm, 1.0)
        self.velocity = along(self.velocity, cross(self._spin, arm), 1.0)
        self.curve = _curve(self._spin, arm, h)
        factor = as_vector(node.get_angular_factor())
        if self.mass > 0 and dot(factor, factor):
            self.lever, self.turns, rows = arm, True, node.get_inv_inertia_tensor_world()
            self._about_x = _each(as_vector(rows.get_row(0)), factor)
            self._about_y = _each(as_vector(rows.get_row(1)), factor)
            self._about_z = _each(as_vector(rows.get_row(2)), factor)

    def _spin_response(self, moment: Vector) -> Vector:
        spin = along(scaled(self._about_x, moment.x), self._about_y, moment.y)
        return along(spin, self._about_z, moment.z)


def world_frame(point: Vector, direction: Vector) -> Any:
    """A frame with its X axis along a unit direction."""
    place = point.x, point.y, point.z
    return TransformState.make_pos_quat_scale(place, _turn_x_to(direction), _UNSCALED)


def _turn_x_to(direction: Vector) -> Any:
    """By the shortest arc, from X or else from -X, whichever is nearer."""
    x, y, z = direction.x, direction.y, direction.z
    size = sqrt((1 + abs(x)) * (1 + abs(x)) + y * y + z * z)
    if x < 0:
        return LQuaternionf(y / size, z / size, 0.0, (1 - x) / size)
    return LQuaternionf((1 + x) / size, 0.0, -z / size, y / size)


def _each(a: Vector, b: Vector) -> Vector:
    return xyz(a.x * b.x, a.y * b.y, a.z * b.z)


def _damped(velocity: Vector, damping: float, h: float) -> Vector:
    return scaled(velocity, (1 - damping) ** h) if damping else velocity


def _curve(spin: Vector, arm: Vector, h: float) -> Vector:
    """Half a turning arm's acceleration, times h. Bullet turns a body at most 45 degrees a step."""
    share = min(pi / 4 / (norm(spin) * h or 1.0), 1.0)
    return scaled(cross(spin, cross(spin, arm)), share * share * h / 2)
