"""Finds the ground under a capsule, and how that ground moves."""

import math
from dataclasses import dataclass, replace

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    angle_about,
    as_vector,
    dot,
    level_axes,
    norm,
    unit,
)
from followrig.bullet.queries import Hit, is_dynamic, ray, sweep
from followrig.character.capsule import Capsule
from followrig.targets.target import JUMP_SPEED

FOOT_SHARE = 0.8
"""Of the capsule's radius. A narrower foot does not catch on a wall that the capsule touches."""

TOE = 0.06
"""Metres past an edge at which the surface behind it is read: beyond a box's rounded margin."""

SAME_SLOPE = math.cos(math.radians(5))

MOST_LOAD = 10.0
"""Times its own mass, the most that a body is pressed with. More would squeeze it out."""

LITTER = 0.25
"""Of the character's mass. A loose body that is lighter holds the feet up, and no more."""

HAULED = 10.0
"""The same, for a loose body that its rope could lift. Stepping onto that, it would lift itself."""

HEAP = 3.0
"""Metres down through litter that the real ground is looked for."""


@dataclass(frozen=True, slots=True)
class Footing:
    gap: float
    """Metres from the feet down to the ground. Negative if the ground is above them."""
    point: Vector
    normal: Vector
    node: PandaNode
    bank: Vector | None = None
    """The normal of a slope at the toes that is too steep to walk and too high to step on."""


class Legs:
    def __init__(self, capsule: Capsule) -> None:
        self._capsule, self._bullet = capsule, capsule.world.bullet
        self._radius = FOOT_SHARE * capsule.radius
        self._foot = BulletSphereShape(self._radius)
        self._last: tuple[PandaNode, LMatrix4f] | None = None
        self.held: PandaNode | None = None
        """What the character holds on a rope."""
        self._trodden: PandaNode | None = None
        self.yaw = 0.0
        """Radians about up by which the ground turned in the last step."""

    @property
    def carrier(self) -> PandaNode | None:
        """The body whose motion `carry` last gave."""
        return self._last[0] if self._last else None

    def find(self, above: float, below: float, max_slope: float) -> Footing | None:
        """Walkable ground, from `above` the feet to `below` them. The slope is in degrees."""
        capsule = self._capsule
        up, centre, feet = capsule.up, capsule.centre, capsule.feet
        level = math.cos(math.radians(max_slope)) - 1e-3
        start, end = LPoint3f(*centre), LPoint3f(*feet - up * (below - self._radius))

        def footing(hit: Hit | None) -> Footing | None:
            if hit is None:
                return None
            point, normal = as_vector(hit.point), as_vector(hit.normal)
            if dot(normal, up) < level:
                return None
            gap = dot(feet - point, normal) / dot(up, normal)
            return Footing(gap, point, normal, hit.node) if -above <= gap <= below else None

        hit = sweep(self._bullet, self._foot, start, end, ignore=[capsule.node], accept=self._bears)
        if hit is None:
            return None
        if found := footing(self._surface(hit, feet)):
            return found
        # At the foot of a steep slope or a high step, the floor is still under the middle.
        found = footing(self._ray(centre, feet - up * below))
        if found and dot(as_vector(hit.point) - found.point, found.normal) > TOE:
            knee, toward = feet + up * above, unit(across(-as_vector(hit.normal), up))
            if bank := self._ray(knee, knee + toward * (capsule.radius + above)):
                return replace(found, bank=as_vector(bank.normal))
        return found

    def carry(self, footing: Footing | None) -> Vector:
        """The velocity that keeps the feet on their spot. To be asked once in each step.

        It comes from how the ground really moved in the last step. So it holds for kinematic
        bodies too, and on a turntable it follows the chord, where the tangent would spiral out.
        """
        node, self.yaw = self._find_carrier(footing) if footing else None, 0.0
        self._trodden = None
        if node is None:
            self._last = None
            return ZERO
        feet, up = LPoint3f(*self._capsule.feet), self._capsule.up
        pose = LMatrix4f(NodePath.any_path(node).get_mat(NodePath()))
        last, self._last = self._last, (node, pose)
        if last is None or last[0] != node:
            return point_velocity(node, as_vector(feet))
        if last[1].compare_to(pose, 1e-9) == 0:
            return ZERO
        last[1].invert_in_place()
        move, side = last[1] * pose, level_axes(up)[0]
        self.yaw = angle_about(side, as_vector(move.xform_vec(LVector3f(*side))), up)
        moved = as_vector(pose.xform_point(last[1].xform_point(feet)) - feet)
        velocity = moved * self._capsule.world.rate
        return velocity if norm(velocity) < JUMP_SPEED else ZERO

    def press(self, footing: Footing) -> None:
        """Put one step's weight on ground that can move."""
        node = self._trodden = footing.node
        capsule = self._capsule
        if is_dynamic(node):
            mass = min(capsule.mass, MOST_LOAD * node.get_mass())
            lever = lever_arm(node, footing.point)
            node.set_active(True)
            node.apply_impulse(
                LVector3f(*capsule.gravity * (mass * capsule.world.step_size)), LPoint3f(lever)
            )

    def _find_carrier(self, footing: Footing) -> PandaNode | None:
        """Feet do not push back, so litter would throw them about. What it lies on carries them."""
        if not self._is_loose(footing.node, LITTER):
            return footing.node
        start = LPoint3f(*footing.point)
        end = start - LVector3f(*self._capsule.up) * HEAP
        hit = ray(self._bullet, start, end, accept=self._carries)
        return hit.node if hit else None

    def _is_loose(self, node: PandaNode, share: float) -> bool:
        """Whether nothing drives a body, and it has less than this share of the capsule's mass."""
        if not (is_dynamic(node) and node.get_mass() < share * self._capsule.mass):
            return False
        record = self._capsule.world._impl.bodies.find(node)
        follower = record and self._capsule.world._impl.followers.get(record)
        return not (follower and follower.active)

    def _carries(self, node: PandaNode) -> bool:
        return self._capsule.stopped_by(node) and not self._is_loose(node, LITTER)

    def _bears(self, node: PandaNode) -> bool:
        hauled = node == self.held and node != self._trodden and self._is_loose(node, HAULED)
        return not hauled and self._capsule.stopped_by(node)

    def _surface(self, hit: Hit, feet: Vector) -> Hit:
        """On an edge, a sweep's normal points at the foot. What counts is the face behind it."""
        up, normal, point = self._capsule.up, as_vector(hit.normal), as_vector(hit.point)
        if dot(normal, up) > 1 - 1e-4:
            return hit
        toe = point + unit(across(point - feet, up)) * TOE
        face = self._ray(toe + up * (3 * TOE), toe - up * (3 * TOE))
        # A ray is the less exact of the two, so it only stands in where they disagree.
        return hit if face is None or face.normal.dot(hit.normal) > SAME_SLOPE else face

    def _ray(self, start: Vector, end: Vector) -> Hit | None:
        return ray(self._bullet, LPoint3f(*start), LPoint3f(*end), accept=self._bears)


def lever_arm(node: PandaNode, point: Vector) -> LVector3f:
    """From a body's centre of mass to a world point."""
    return LPoint3f(*point) - NodePath.any_path(node).get_pos(NodePath())


def point_velocity(node: PandaNode, point: Vector) -> Vector:
    """Of the part of a body that is at a world point."""
    if not isinstance(node, BulletRigidBodyNode):
        return ZERO
    lever = lever_arm(node, point)
    return as_vector(node.get_linear_velocity() + node.get_angular_velocity().cross(lever))
