"""A character's body: an upright, frictionless, dynamic capsule whose velocity a rig decides."""

from __future__ import annotations

import math
from operator import attrgetter

from panda3d.bullet import BulletCapsuleShape, BulletSphereShape, Y_up, Z_up
from panda3d.core import (
    LPoint3f,
    LQuaternionf,
    LVector3f,
    NodePath,
    PandaNode,
    TransformState,
    look_at,
)

from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    cross,
    distance,
    dot,
    level_axes,
    norm,
    scaled,
    unit,
)
from followrig.bullet.coordinates import game_axes
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.feeler import Feeler, Impact
from followrig.bullet.queries import Accept, ray
from followrig.bullet.reading import gravity_of, is_dynamic, is_solid, position_of, velocity_of
from followrig.character.settings import WalkerSettings
from followrig.collision.outline import SAFE_SHARE
from followrig.joints.frames import Frame, turn_x_to
from followrig.joints.six_axis import LOCKED, SixAxis
from followrig.world.simulation import Simulation

TOUCH, NEAR = 0.005, 0.02
"""Metres within which a wall is in contact, and within which Bullet may already act on it."""

OVERHANGS = -0.02
"""The part along up below which a wall's normal overhangs."""

ROOM_TRIES = 6

BUMP = 1.0
"""m/s. A smaller loss of speed in one step is not looked into."""

ROUNDING = 1e-5
"""m/s. A smaller change of velocity is no push."""

SKIN = 0.015
"""Metres. Its sweeps are this much slimmer, so as to start clear of what it touches."""

_DISTANCE = attrgetter("distance")


class Capsule:
    """It ends `step_height` above the feet: legs fill that space, so steps are no obstacle."""

    def __init__(
        self, sim: Simulation, feet: Vector, settings: WalkerSettings, plane: Vector
    ) -> None:
        self.sim, self.axes, self.step_size = sim, game_axes(), sim.step_size
        self.handedness = self.axes.handedness
        self.radius, self.mass = settings.radius, settings.mass
        self.height = self._full_height = settings.height
        """Metres from the feet to the top of the head, as it now stands or crouches."""
        self.half_height = (settings.height - settings.step_height) / 2
        self.stature = settings.step_height + self.half_height
        """Metres from the feet to the centre."""
        self.plane, self._plane_offset = plane, dot(feet, plane)
        """The unit normal of the plane that it is kept in, or zero."""
        self.in_plane = plane.any()

        self.picture = sim.root.attach_new_node("walker")
        """At the centre, and smoothed between steps."""
        self.body = sim.add_body(self.picture, self.mass, self._fit())
        self.picture.clear_transform()
        self.node, self._path = self.body.node, self.body.path
        self.node.set_friction(0)
        self.node.set_angular_factor((0, 0, 0))
        self.node.set_deactivation_enabled(False)
        if sum(free := [part == 0 for part in plane]) == 2:
            self.node.set_linear_factor(LVector3f(*free))
        self.feeler, self._bullet = Feeler(sim.bullet, self.node), sim.bullet
        self._ball = BulletSphereShape(max(self.radius - SKIN, self.radius / 2))
        self.up = self._world_up = ZERO
        self._world_gravity: LVector3f | None = None
        self.stand_up()
        self.place(feet)
        if plane.any() and sum(free) < 2:
            self._lock_to_plane()

    @property
    def centre(self) -> Vector:
        if is_dynamic(self.node):
            return position_of(self.node)
        return as_vector(self._path.get_net_transform().get_pos())  # Bullet's may be a step old.

    @property
    def feet(self) -> Vector:
        return along(self.centre, self.up, -self.stature)

    @property
    def velocity(self) -> Vector:
        return velocity_of(self.node)

    @velocity.setter
    def velocity(self, velocity: Vector) -> None:
        # Bullet's velocity setter ignores the linear factor.
        if self.in_plane:
            velocity = across(velocity, self.plane)
        self.node.set_linear_velocity((velocity.x, velocity.y, velocity.z))

    @property
    def gravity(self) -> Vector:
        return gravity_of(self.node)

    def stopped_by(self, node: PandaNode) -> bool:
        return self.feeler.stopped_by(node)

    def place(self, feet: Vector) -> None:
        self._move_to(feet + self.up * self.stature)

    def set_height(self, height: float) -> None:
        """Lower or raise the head. The body's origin stays, so nothing on it is jerked."""
        if height == self.height:
            return
        self.height, node, bullet = height, self.node, self.sim.bullet
        shape, gravity = self._fit(), LVector3f(node.get_gravity())
        # Bullet keeps an algorithm for each pair that suits only the old type of shape.
        bullet.remove(node)
        for old in node.get_shapes():
            node.remove_shape(old)
        if self.drop:
            node.add_shape(shape, TransformState.make_pos(LVector3f(*self.axes.up) * -self.drop))
        else:
            node.add_shape(shape)
        bullet.attach(node)
        node.set_gravity(gravity)

    def has_headroom(self, spare: float, accept: Accept) -> bool:
        """Whether it could stand at its full height, and so many metres more."""
        head = self.centre + self.up * self._spine[-1]
        rise = self._full_height - self.height + spare + SKIN - TOUCH
        return self.feeler.sweep(self._ball, head, head + self.up * rise, accept) is None

    def stand_up(self) -> None:
        """Keep the long axis against gravity."""
        gravity = self._bullet.get_gravity()
        if self._world_gravity is None or gravity != self._world_gravity:
            self._world_gravity, self._world_up = gravity, as_vector(self.sim.up)
        up = self._world_up
        if distance(up, self.up) > 0:
            self.up = up
            self._path.set_quat(NodePath(), self.rotation(self.ahead_of(level_axes(up)[0])))

    def ahead_of(self, right: Vector) -> Vector:
        """The way that one faces with this to the right."""
        return cross(self.up, right) * self.handedness

    def rotation(self, forward: Vector) -> LQuaternionf:
        """Of a model that stands upright, and faces along a level unit vector."""
        rotation, up = LQuaternionf(), self.up
        look_at(rotation, LVector3f(forward.x, forward.y, forward.z), LVector3f(up.x, up.y, up.z))
        return rotation

    def touching(self, within: float) -> list[Impact]:
        """A fresh test gives one contact for each body. A mesh's others are the last step's."""
        hits = self.feeler.contacts()
        if not hits:
            return hits
        hits += [hit for hit in self.last_contacts() if self._is_still_there(hit)]
        return [hit for hit in hits if hit.distance <= within]

    def last_contacts(self) -> list[Impact]:
        """Those that Bullet solved in the last step and that are still near, with present gaps."""
        hits: list[Impact] = []
        for _, other, sign, points in self.sim.manifolds.of({self.node}):
            centre: Vector = self.centre
            near = self.radius + NEAR + norm(self.velocity) * self.step_size
            for point in points if is_solid(other) else ():
                place = as_vector(
                    point.position_world_on_b if sign > 0 else point.position_world_on_a
                )
                normal, offset = scaled(as_vector(point.normal_world_on_b), sign), centre - place
                height = min(max(dot(offset, self.up), self._spine[0]), self._spine[-1])
                offset = along(offset, self.up, -height)
                if norm(offset) < near:
                    hits.append(Impact(place, normal, dot(offset, normal) - self.radius, other))
        return hits

    def blow(self, meant: Vector, change: Vector) -> tuple[float, Vector]:
        """What made a `change` to the velocity that it `meant` to have: an impact, and a load.

        The impact is the m/s that a hit took. A rope's jerk is none. The load is the level part of
        the change, less that of static walls, since it does not matter how hard those are pushed.
        """
        up, plane, impact = self.up, self.plane, 0.0
        load = across(across(change, up), plane)
        for hit in self.last_contacts():
            normal: Vector = hit.normal
            if norm(change) > BUMP:
                other = as_vector(point_velocity(hit.node, lever_arm(hit.node, hit.point)))
                taken, closing = dot(change, normal), dot(other - meant, normal)
                # The level slows a body to land it exactly, and takes the rest in the next step.
                lands = taken > BUMP and hit.distance < NEAR and not is_dynamic(hit.node)
                impact = max(impact, closing if lands else min(taken, closing))
            if not is_dynamic(hit.node):
                outward = unit(across(across(normal, up), plane))
                load = along(load, outward, -max(dot(load, outward), 0.0))
        return impact, load if norm(load) > ROUNDING else ZERO

    def sweep(self, feet: Vector, move: Vector) -> Impact | None:
        """The first thing in its way, if it moved so with its feet starting there."""
        starts = [along(feet, self.up, self.stature + height) for height in self._spine]
        hits = [self.feeler.sweep(self._ball, start, start + move, None) for start in starts]
        return min(filter(None, hits), key=_DISTANCE, default=None)

    def sweep_head(self, move: Vector, accept: Accept) -> Impact | None:
        """What the top of the head meets in a move. The hit's distance is the present gap."""
        head = along(self.centre, self.up, self._spine[-1])
        # The ball is SKIN smaller than the head, so it must rise SKIN / cos(slant) more to meet
        # the same face. This is enough for a normal that is 75 degrees from straight down.
        start, end = along(head, self.up, -SKIN), along(head + move, self.up, 4 * SKIN)
        hit = self.feeler.sweep(self._ball, start, end, accept)
        if hit is not None:
            hit.distance = dot(head - hit.point, hit.normal) - self.radius
        return hit

    def find_room(self, within: float) -> Vector | None:
        """A place for the feet, here or within so many metres, where it would overlap nothing."""
        start, found = self.feet, None
        for _ in range(ROOM_TRIES):
            hits = self.touching(-SKIN)
            if not hits:
                found = self.feet
                break
            deepest = min(hits, key=_DISTANCE)
            feet = self.feet - deepest.normal * deepest.distance
            if norm(feet - start) > within:
                break
            self.place(feet)
        self.place(start)
        return found

    def guard(self, velocity: Vector) -> None:
        """Keep this step from carrying it through anything."""
        if norm(velocity) * self.step_size > SAFE_SHARE * 2 * self.radius:
            self.sim.sweeps.guard(self.body)

    def keep_in_plane(self) -> None:
        """Undo what a push out of an overlap, or the solver's error, has left."""
        if abs(dot(self.centre, self.plane) - self._plane_offset) > 1e-5:
            self._move_to(self.centre)
            self.velocity = self.velocity

    def _fit(self) -> BulletCapsuleShape:
        """The shape for its present height."""
        self.drop = (self._full_height - self.height) / 2
        """Metres from the centre, which is the body's origin, down to the middle of its shape."""
        straight = max(2 * (self.half_height - self.drop - self.radius), 1e-6)
        gaps = math.ceil(straight / self.radius / 1.5)
        self._spine = [(ball / gaps - 0.5) * straight - self.drop for ball in range(gaps + 1)]
        """The heights, from the centre, of balls that together stand for it in a sweep."""
        return BulletCapsuleShape(self.radius, straight, Z_up if self.axes.up[2] else Y_up)

    def _is_still_there(self, hit: Impact) -> bool:
        """An old contact stands for a plane. Overhead, the head may since have passed its edge."""
        normal = hit.normal
        if dot(normal, self.up) > OVERHANGS:
            return True
        head = self.centre + self.up * self._spine[-1]
        foot = head - normal * (self.radius + hit.distance)
        if norm(foot - hit.point) < TOUCH:
            return True
        ends = LPoint3f(*foot + normal * NEAR), LPoint3f(*foot - normal * TOUCH)
        return ray(self.sim.bullet, *ends, accept=hit.node.__eq__) is not None

    def _lock_to_plane(self) -> None:
        """Bullet's linear factor can only hold a plane that is square to an axis."""
        on_plane = Frame(LPoint3f(*self.centre), turn_x_to(LVector3f(*self.plane))).transform()
        frames = on_plane, TransformState.make_identity()
        SixAxis(self.sim.bullet, None, self.body, frames, {0: LOCKED})

    def _move_to(self, centre: Vector) -> None:
        centre = across(centre, self.plane) + self.plane * self._plane_offset
        self._path.set_pos(NodePath(), LPoint3f(*centre))
