"""What a rope can be tied to: a fixed point, a moving target, or a point on a dynamic body."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath, PandaNode

from followrig.base.checks import vector
from followrig.base.errors import FollowRigError
from followrig.base.events import ignore
from followrig.base.saved import saved
from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import inverse_mass, point_velocity, response
from followrig.bullet.queries import is_rigid
from followrig.bullet.scene_graph import Watched, checked_path
from followrig.bullet.transfer import rigid_matrix
from followrig.follow.traits import Traits
from followrig.targets.system import BindingStates, Targets
from followrig.targets.target import Target
from followrig.world.simulation import Simulation

Point = Sequence[float] | LVecBase3f

KNOT_SHARE = 0.1
"""A tethered body turns as if at least this share of its mass were where it is tied. With less, as
when a small body is tied well outside itself, it would whip round within a step and gain energy."""

_TOP = NodePath()


@saved("attachment.sample")
@dataclass(slots=True)
class LastSample:
    """Where the last step left a point that no rope can move, and its velocity in that step."""

    position: LPoint3f
    velocity: LVector3f
    stepped: bool = False


@saved("attachment")
class SavedAttachment(NamedTuple):
    sample: LastSample
    point: LPoint3f | None = None
    """In the frame of its target or its body."""
    arm: tuple[float, ...] = ()
    target: BindingStates | None = None


class Attachment:
    """A fixed point. Subclasses move."""

    def __init__(self, position: LPoint3f) -> None:
        self.state = LastSample(position, LVector3f())
        self.drop_caches()

    def drop_caches(self) -> None:
        self.position, self.velocity = LPoint3f(), LVector3f()
        """In world space: its position at the start of this step, and its velocity during the step
        if the rope does not pull."""
        self.curve = LVector3f()
        """The point moves on an arc as its body turns. This is its mean velocity in the step, less
        `velocity`."""
        self.acceleration = LVector3f()
        """From gravity and applied forces."""

    @property
    def ancestors(self) -> Sequence[PandaNode]:
        """The nodes that its target hangs under."""
        return ()

    def restart(self) -> None:
        """It was teleported."""

    def gone(self, root: NodePath) -> bool:
        """Whether it was removed in a way that nothing announces."""
        return False

    def prepare(self, h: float) -> None:
        """Find the values above, just before Bullet's step."""
        self.position = self.state.position

    def predict(self, impulse: LVector3f, h: float) -> LVector3f:
        """Bring `curve` up to date for an expected impulse. Returns the change of velocity."""
        return LVector3f()

    def present_velocity(self) -> LVector3f:
        return LVector3f(self.state.velocity)

    def now(self) -> LPoint3f:
        return LPoint3f(self.state.position)

    def shown(self) -> LPoint3f:
        """Where it is drawn."""
        return self.now()

    def save(self) -> SavedAttachment:
        return SavedAttachment(self.state)

    def load(self, record: SavedAttachment) -> None:
        self.state = record.sample

    def release(self) -> None:
        pass


class TargetAttachment(Attachment):
    """A point in the frame of something that no rope can move."""

    def __init__(
        self, sim: Simulation, name: str, target: object, point: LPoint3f, gone: Callable[[], None]
    ) -> None:
        self._sim, self._point, self._gone = sim, point, gone
        self._binding = sim.shared(Targets).bind(name, target, gone)
        matrix = self._binding.matrix
        super().__init__(LPoint3f(matrix.xform_point(point)))
        if not self.state.position.length() < 1e30:
            self._binding.release()
            raise FollowRigError(f"the transform of the {name} {target} is not finite")
        arm = self.now() - matrix.get_row3(3)
        self._arm = tuple(rigid_matrix(matrix).get_row3(axis).dot(arm) for axis in range(3))
        self._carrier = _carrier(sim, target) if isinstance(target, NodePath) else None
        if self._carrier:
            self._carrier.depend(gone)

    @property
    def ancestors(self) -> Sequence[PandaNode]:
        return self._binding.ancestors

    def restart(self) -> None:
        self._sim.shared(Targets).restart(self._binding)
        self.state = LastSample(self._placed(), LVector3f())

    def gone(self, root: NodePath) -> bool:
        source = self._binding.source
        return source.given.is_empty() if isinstance(source, Watched) else not source.alive

    def prepare(self, h: float) -> None:
        x, y, z, origin, velocity, spin = (LVector3f(*v) for v in self._binding.motion.tolist())
        arm = x * self._arm[0] + y * self._arm[1] + z * self._arm[2]
        swing = spin.cross(arm)
        self.velocity = velocity + swing - spin.cross(swing) * (h / 2)
        self.state = LastSample(LPoint3f(origin + arm), self.velocity, stepped=True)
        self.position = self.state.position - self.velocity * h

    def now(self) -> LPoint3f:
        return super().now() if self.state.stepped else self._placed()

    def shown(self) -> LPoint3f:
        if self.state.stepped and not isinstance(self._binding.source, Watched):
            return self.now() - self.state.velocity * (self._sim.behind / self._sim.rate)
        return self._placed()

    def _placed(self) -> LPoint3f:
        """Where the game has it, or else where it last was."""
        if self.gone(self._sim.root):
            return super().now()
        point = LPoint3f(self._binding.matrix.xform_point(self._point))
        return point if point.length() < 1e30 else super().now()

    def save(self) -> SavedAttachment:
        target = self._sim.shared(Targets).save_bindings([self._binding])
        return SavedAttachment(self.state, self._point, self._arm, target)

    def load(self, record: SavedAttachment) -> None:
        super().load(record)
        if (target := record.target) is not None:
            self._arm, targets = record.arm, self._sim.shared(Targets)
            self._point = self._point if record.point is None else record.point
            # What carries the target may have yet to load.
            self._sim.saved.afterwards.append(
                lambda: targets.load_bindings([self._binding], target)
            )

    def release(self) -> None:
        self._binding.release()
        if self._carrier:
            self._carrier.undepend(self._gone)
        self._gone = ignore


class BodyAttachment(Attachment):
    """A point on a dynamic body. It is gone if `marker`, the NodePath given for it, goes."""

    def __init__(
        self, body: Body, point: LPoint3f, gone: Callable[[], None], marker: NodePath | None = None
    ) -> None:
        self.body, self.node, self.point, self._gone = body, body.node, point, gone
        self._marker = None if marker is None else Watched(marker)
        super().__init__(LPoint3f())
        body.depend(gone)

    def drop_caches(self) -> None:
        super().drop_caches()
        self.centre, self.rotation = LPoint3f(), LQuaternionf()
        self.lever = LVector3f()
        """From the centre of mass to the point, or zero if the body cannot turn."""
        self._spin, self._mass = LVector3f(), 0.0
        self._traits, self._safe_travel = Traits(self.body), 0.0

    def gone(self, root: NodePath) -> bool:
        return self._marker is not None and self._marker.gone(root)

    def raise_inertia(self) -> None:
        """To what `KNOT_SHARE` asks for, until the body's `restore_inertia`."""
        if self.point.length_squared():
            scale = self.body.path.get_net_transform().get_scale()
            x, y, z = ((part * factor) ** 2 for part, factor in zip(self.point, scale, strict=True))
            mass = KNOT_SHARE * self.node.get_mass()
            self.body.raise_inertia(LVecBase3f(y + z, x + z, x + y) * mass)

    def prepare(self, h: float) -> None:
        node, pose = self.node, self.body.path.get_net_transform()
        # An impulse does not wake a body, and a slow swing would fall asleep in two seconds.
        node.set_active(True)
        self.centre, self.rotation = LPoint3f(pose.get_pos()), LQuaternionf(pose.get_norm_quat())
        arm = LVector3f(pose.get_mat().xform_vec(self.point))
        self.position = self.centre + arm
        self._mass = node.get_mass() if self.body.dynamic else 0.0
        self.acceleration = LVector3f()
        if self._mass:
            self.acceleration = node.get_gravity() + node.get_total_force() / self._mass
            self.acceleration.componentwise_mult(node.get_linear_factor())
        kept = (1 - node.get_linear_damping()) ** h
        self.velocity = node.get_linear_velocity() * kept + self.acceleration * h
        self.lever, self.curve = LVector3f(), LVector3f()
        if arm.length_squared():
            self._spin = node.get_angular_velocity() * (1 - node.get_angular_damping()) ** h
            self.velocity += self._spin.cross(arm)
            self.curve = _curve(self._spin, arm, h)
            if node.get_angular_factor().length_squared():
                self.lever = arm

    def predict(self, impulse: LVector3f, h: float) -> LVector3f:
        change, spin = response(self.node, self.lever, impulse)
        if self.lever.length_squared():
            self.curve = _curve(self._spin + spin, self.lever, h)
        return change

    def inverse_mass(self, direction: LVector3f) -> float:
        return inverse_mass(self.node, self.lever, direction)

    def present_velocity(self) -> LVector3f:
        arm = self.body.path.get_mat(_TOP).xform_vec(self.point)
        return point_velocity(self.node, LVector3f(arm))

    def slow(self, joules: float) -> None:
        """Take some energy from the body's speed."""
        velocity = self.node.get_linear_velocity()
        energy = self._mass * velocity.length_squared() / 2
        if energy > 0:
            change = velocity * (math.sqrt(max(1 - joules / energy, 0.0)) - 1)
            self.node.set_linear_velocity(velocity + change)
            self.velocity += change

    def may_tunnel(self, impulse: float, h: float) -> bool:
        """Whether this step, with a pull of so many N s, could carry it through something."""
        if self._traits.refresh() or not self._safe_travel:
            self._safe_travel = self._traits.values.safe_travel
        speed = self.node.get_linear_velocity().length() + impulse / (self._mass or math.inf)
        return bool(self._mass) and speed * h > self._safe_travel

    def push(self, impulse: LVector3f) -> None:
        self.node.apply_impulse(impulse, LPoint3f(self.lever))

    def now(self) -> LPoint3f:
        return _TOP.get_relative_point(self.body.path, self.point)

    def shown(self) -> LPoint3f:
        path = self.body.path if self.body.picture is None else self.body.picture
        return self.now() if path.is_empty() else _TOP.get_relative_point(path, self.point)

    def save(self) -> SavedAttachment:
        return SavedAttachment(self.state, self.point)

    def load(self, record: SavedAttachment) -> None:
        super().load(record)
        self.point = self.point if record.point is None else record.point

    def release(self) -> None:
        self.body.undepend(self._gone)
        self._gone = ignore


def attach(
    sim: Simulation, name: str, anchor: object, point: LPoint3f, gone: Callable[[], None]
) -> Attachment:
    """The attachment that suits `anchor`. `gone` is called if it stops existing."""
    if isinstance(anchor, NodePath):
        carrier = _carrier(sim, checked_path(name, anchor))
        if carrier is None and is_rigid(anchor.node()):
            sim.bodies.track(name, anchor)  # Raises: it is not in this world.
        if carrier and carrier.dynamic:
            if anchor == carrier.path:
                return BodyAttachment(carrier, point, gone, anchor)
            smoothed = carrier.picture is not None and carrier.picture.is_ancestor_of(anchor)
            frame = carrier.picture if smoothed and carrier.picture else carrier.path
            return BodyAttachment(carrier, frame.get_relative_point(anchor, point), gone, anchor)
    if isinstance(anchor, NodePath | Target):
        return TargetAttachment(sim, name, anchor, point, gone)
    place = vector(f"{name}, if not a NodePath, a target or a body,", anchor)
    return Attachment(point + LVector3f(*place))


def _curve(spin: LVector3f, arm: LVector3f, h: float) -> LVector3f:
    """Half a turning arm's acceleration, times h. Bullet turns a body at most 45 degrees a step."""
    spin = spin * min(math.pi / 4 / (spin.length() * h or 1.0), 1.0)
    return spin.cross(spin.cross(arm)) * (h / 2)


def _carrier(sim: Simulation, path: NodePath) -> Body | None:
    """The nearest rigid body of this world at or above `path`."""
    for above in path.get_ancestors():
        if is_rigid(above.node()) and sim.bodies.holds("body", above):
            return sim.bodies.track("body", path if above == path else above)
    return None
