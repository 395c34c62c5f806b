"""One end of a rope during a step, read from Bullet once. All is in world space."""

from __future__ import annotations

from math import pi, sqrt
from typing import Any

from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, TransformState

from followrig.base.poses import Pose, pose_of
from followrig.base.vectors import (
    ZERO,
    Vector,
    along,
    as_vector,
    cross,
    distance,
    dot,
    norm,
    scaled,
    xyz,
)
from followrig.bullet.reading import (
    body_pose,
    gravity_of,
    inertia_of,
    is_dynamic,
    mass_of,
    position_of,
    speed_of,
    spin_of,
    velocity_of,
)
from followrig.collision.outline import SAFE_SHARE, measure_outline

KNOT_SHARE = 0.1
"""A tethered body turns as if at least this share of its mass were where it is tied. With less, as
when a small body is tied well outside itself, it would whip round within a step and gain energy."""

_UNSCALED, _IDENTITY = LVecBase3f(1), TransformState.make_identity()


class End:
    """A `point` in a dynamic body's frame. With no body, it is a point that no rope can move."""

    def __init__(self, body: Any, point: Vector) -> None:
        self.body = body
        self.node: Any = None if body is None else body.node
        self._point, self._off_centre = point, norm(point) > 0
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
        self._yield = self._turning = ZERO
        """Its body's inverse moments of inertia, and its angular factor."""
        self._pose: Pose | None = None
        self._inertia = ZERO
        self._safe_travel = self._radius = 0.0
        """Metres, of the shape that has that inertia: see `may_tunnel` and `radius`."""

    def now(self) -> Vector:
        """Where the point on a body is at present."""
        if not self._off_centre and is_dynamic(self.node):
            return position_of(self.node)
        return self._present_pose().point(self._scaled_point())

    def present_velocity(self) -> Vector:
        velocity = velocity_of(self.node)
        if not self._off_centre:
            return velocity
        arm = self._present_pose().direction(self._scaled_point())
        return along(velocity, cross(spin_of(self.node), arm), 1.0)

    def raise_inertia(self) -> None:
        """To what `KNOT_SHARE` asks for, until the body's `restore_inertia`."""
        if self._off_centre:
            point, own = self._scaled_point(), inertia_of(self.node)
            mass = KNOT_SHARE * mass_of(self.node)
            x, y, z = mass * point.x**2, mass * point.y**2, mass * point.z**2
            if y + z > own.x or x + z > own.y or x + y > own.z:
                self.body.raise_inertia(LVecBase3f(y + z, x + z, x + y))

    def read(self, h: float) -> None:
        """Just before Bullet's step."""
        node = self.node
        # An impulse does not wake a body, and a slow swing would fall asleep in two seconds.
        node.set_active(True)
        self.mass = mass_of(node) if is_dynamic(node) and not node.is_static() else 0.0
        self.position = self.centre = (
            position_of(node) if self.mass else self._present_pose().origin
        )
        self.acceleration = self._gain = self.lever = self.curve = ZERO
        self.turns = False
        if self.mass > 0:
            factor, force = as_vector(node.get_linear_factor()), node.get_total_force()
            self._gain, pull = scaled(factor, 1 / self.mass), gravity_of(node)
            if force.length_squared():
                pull = along(pull, as_vector(force), 1 / self.mass)
            self.acceleration = _each(pull, factor)
        velocity = _damped(velocity_of(node), node.get_linear_damping(), h)
        self.velocity = along(velocity, self.acceleration, h)
        self._pose = None
        if self._off_centre:
            self._read_turning(self._read_pose().direction(self._scaled_point()), h)

    def may_tunnel(self, impulse: float, h: float) -> bool:
        """Whether this step, with a pull of so many N s, could carry it through something."""
        if not self.mass:
            return False
        self._measure_shape()
        return (speed_of(self.node) + impulse / self.mass) * h > self._safe_travel

    def radius(self) -> float:
        """Metres from the centre of mass, within which its body lies."""
        self._measure_shape()
        return self._radius

    def push(self, impulse: Vector) -> None:
        lever = LPoint3f(self.lever.x, self.lever.y, self.lever.z)
        self.node.apply_impulse(LVector3f(impulse.x, impulse.y, impulse.z), lever)

    def slow(self, joules: float) -> None:
        """Take some energy from the body's speed."""
        velocity = velocity_of(self.node)
        energy = self.mass * dot(velocity, velocity) / 2
        if energy > 0:
            slower = scaled(velocity, sqrt(max(1 - joules / energy, 0.0)))
            self.node.set_linear_velocity((slower.x, slower.y, slower.z))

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
        lever = self._read_pose().local_direction(self.lever)
        return TransformState.make_pos((lever.x, lever.y, lever.z))

    def frame(self, point: Vector, direction: Vector) -> Any:
        """A frame with its X axis along a unit direction, as this end's body sees it."""
        pose = self._read_pose()
        return world_frame(pose.local_point(point), pose.local_direction(direction))

    def _present_pose(self) -> Pose:
        """Bullet learns only in its next step that a kinematic body was moved."""
        if is_dynamic(self.node):
            return body_pose(self.node)
        return pose_of(self.body.path.get_net_transform())

    def _read_pose(self) -> Pose:
        if self._pose is None:
            self._pose = self._present_pose()
        return self._pose

    def _scaled_point(self) -> Vector:
        return _each(self._point, as_vector(self.body.path.get_net_transform().get_scale()))

    def _measure_shape(self) -> None:
        """Its own inertia tells whether the shape has changed."""
        own = self.body.true_inertia
        inertia, old = inertia_of(self.node) if own is None else as_vector(own), self._inertia
        if old is ZERO or distance(inertia, old) > 1e-5 * norm(old):
            outline = measure_outline(self.node)
            self._inertia, self._safe_travel = inertia, SAFE_SHARE * outline.thickness
            self._radius = outline.radius + outline.thickness

    def _read_turning(self, arm: Vector, h: float) -> None:
        node = self.node
        self._spin = _damped(spin_of(node), node.get_angular_damping(), h)
        self.position = along(self.centre, arm, 1.0)
        self.velocity = along(self.velocity, cross(self._spin, arm), 1.0)
        self.curve = _curve(self._spin, arm, h)
        factor = as_vector(node.get_angular_factor())
        if self.mass > 0 and dot(factor, factor):
            self.lever, self.turns, self._turning = arm, True, factor
            self._yield = as_vector(node.get_inv_inertia_diag_local())

    def _spin_response(self, moment: Vector) -> Vector:
        pose = self._read_pose()
        spin = pose.direction(_each(pose.local_direction(moment), self._yield))
        return _each(spin, self._turning)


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
