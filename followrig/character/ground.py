"""Finds the ground under a capsule, and how that ground moves."""

import math
from dataclasses import dataclass, replace

from panda3d.bullet import BulletSphereShape
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base import vectors
from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, norm, unit
from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.queries import Hit, is_dynamic, is_rigid, ray, sweep
from followrig.character.capsule import Capsule
from followrig.targets.target import JUMP_SPEED

FOOT_SHARE = 0.8
"""Of the capsule's radius. A narrower foot does not catch on a wall that the capsule touches."""

TOE = 0.06
"""Metres past an edge at which the surface behind it is read: beyond a box's rounded margin."""

SAME_SLOPE = math.cos(math.radians(5))

MOST_WEIGHT = 10.0
"""Times its own mass, the most that a body is pressed with. More would squeeze it out."""

LITTER = 0.25
"""Of the character's mass. A loose body that is lighter holds the feet up, and no more."""

HAULED = 10.0
"""The same, for a loose body that its rope could lift. Stepping onto that, it would lift itself."""

HEAP = 3.0
"""Metres down through litter that the real ground is looked for."""


@dataclass(frozen=True, slots=True)
class GroundHit:
    gap: float
    """Metres from the feet down to the ground. Negative if the ground is above them."""
    point: Vector
    normal: Vector
    node: PandaNode
    bank: Vector | None = None
    """The normal of a slope at the toes that is too steep to walk and too high to step on."""


@dataclass(slots=True)
class Support:
    platform: Body | None = None
    pose: LMatrix4f | None = None
    """What carried the feet in the last step, and where it was."""
    yaw: float = 0.0
    """Radians about up by which it turned."""
    ground: Body | None = None
    """What they stood on: the same, or litter on it."""
    hooked: Body | None = None
    """What the character holds on a rope."""


class GroundProbe:
    def __init__(self, capsule: Capsule, state: Support) -> None:
        self._capsule, self._sim, self.state = capsule, capsule.sim, state
        self._radius = FOOT_SHARE * capsule.radius
        self._foot = BulletSphereShape(self._radius)

    def find(self, above: float, below: float, max_slope: float) -> GroundHit | None:
        """Walkable ground, from `above` the feet to `below` them. The slope is in degrees."""
        capsule = self._capsule
        up, centre, feet = capsule.up, capsule.centre, capsule.feet
        level = math.cos(math.radians(max_slope)) - 1e-3
        start, end = LPoint3f(*centre), LPoint3f(*feet - up * (below - self._radius))

        def walkable(hit: Hit | None) -> GroundHit | None:
            if hit is None:
                return None
            point, normal = as_vector(hit.point), as_vector(hit.normal)
            if dot(normal, up) < level:
                return None
            gap = dot(feet - point, normal) / dot(up, normal)
            return GroundHit(gap, point, normal, hit.node) if -above <= gap <= below else None

        hit = sweep(
            self._sim.bullet, self._foot, start, end, ignore=[capsule.node], accept=self._bears
        )
        if hit is None:
            return None
        if found := walkable(self._surface(hit, feet)):
            return found
        # At the foot of a steep slope or a high step, the floor is still under the middle.
        found = walkable(self._ray(centre, feet - up * below))
        if found and dot(as_vector(hit.point) - found.point, found.normal) > TOE:
            knee, toward = feet + up * above, unit(across(-as_vector(hit.normal), up))
            if bank := self._ray(knee, knee + toward * (capsule.radius + above)):
                return replace(found, bank=as_vector(bank.normal))
        return found

    def velocity(self, ground: GroundHit | None) -> Vector:
        """The velocity that keeps the feet on their spot. To be asked once in each step.

        It comes from how the ground really moved in the last step. So it holds for kinematic
        bodies too, and on a turntable it follows the chord, where the tangent would spiral out.
        """
        state, feet, up = self.state, LPoint3f(*self._capsule.feet), self._capsule.up
        last, before = state.platform, state.pose
        state.platform = self._record(self._find_platform(ground)) if ground else None
        state.ground, state.yaw = None, 0.0
        if state.platform is None:
            return ZERO
        node, pose = state.platform.node, LMatrix4f(state.platform.path.get_mat(NodePath()))
        state.pose = pose
        if before is None or last is not state.platform:
            return as_vector(point_velocity(node, lever_arm(node, feet)))
        if before.compare_to(pose, 1e-9) == 0:
            return ZERO
        before.invert_in_place()
        move, side = before * pose, vectors.level_axes(up)[0]
        state.yaw = vectors.angle_about(side, as_vector(move.xform_vec(LVector3f(*side))), up)
        velocity = as_vector(pose.xform_point(before.xform_point(feet)) - feet) * self._sim.rate
        return velocity if norm(velocity) < JUMP_SPEED else ZERO

    def press(self, ground: GroundHit) -> None:
        """Put one step's weight on ground that can move."""
        node, capsule, self.state.ground = ground.node, self._capsule, self._record(ground.node)
        if is_dynamic(node):
            mass = min(capsule.mass, MOST_WEIGHT * node.get_mass())
            weight = LVector3f(*capsule.gravity * (mass * self._sim.step_size))
            node.set_active(True)
            node.apply_impulse(weight, LPoint3f(lever_arm(node, ground.point)))

    def _record(self, node: PandaNode | None) -> Body | None:
        if node is None or not is_rigid(node):
            return None
        return self._sim.bodies.find(node) or self._sim.bodies.track(
            "ground", NodePath.any_path(node)
        )

    def _find_platform(self, ground: GroundHit) -> PandaNode | None:
        """Feet do not push back, so litter would throw them about. What it lies on carries them."""
        if not self._is_loose(ground.node, LITTER):
            return ground.node
        start = LPoint3f(*ground.point)
        end = start - LVector3f(*self._capsule.up) * HEAP
        hit = ray(self._sim.bullet, start, end, accept=self._carries)
        return hit.node if hit else None

    def _is_loose(self, node: PandaNode, share: float) -> bool:
        """Whether nothing drives a body, and it has less than this share of the capsule's mass."""
        if not (is_dynamic(node) and node.get_mass() < share * self._capsule.mass):
            return False
        record = self._sim.bodies.find(node)
        follower = record and self._sim.followers.get(record)
        return not (follower and follower.active)

    def _carries(self, node: PandaNode) -> bool:
        return self._capsule.stopped_by(node) and not self._is_loose(node, LITTER)

    def _bears(self, node: PandaNode) -> bool:
        hooked = self.state.hooked
        hauled = hooked and hooked is not self.state.ground and node == hooked.node
        return not (hauled and self._is_loose(node, HAULED)) and self._capsule.stopped_by(node)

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
        return ray(self._sim.bullet, LPoint3f(*start), LPoint3f(*end), accept=self._bears)
