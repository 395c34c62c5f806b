"""What a rope can be tied to: a fixed point, a moving target, or a point on a dynamic body."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from panda3d.core import LPoint3f, LVecBase3f, LVector3f, NodePath, PandaNode

from followrig.base.checks import vector
from followrig.base.errors import FollowRigError
from followrig.base.events import ignore
from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, along, as_vector, cross
from followrig.bullet.bodies import Body
from followrig.bullet.queries import is_rigid
from followrig.bullet.scene_graph import Watched, checked_path
from followrig.bullet.transfer import rigid_matrix
from followrig.rope.ends import End
from followrig.targets.system import BindingStates, Targets
from followrig.targets.target import Target
from followrig.world.simulation import Simulation

Point = Sequence[float] | LVecBase3f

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
        self.end = End(None, ZERO)
        self.end.position = as_vector(self.state.position)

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
        """Bring `end` up to date, just before Bullet's step."""

    def velocity(self) -> Vector:
        return as_vector(self.state.velocity)

    def now(self) -> LPoint3f:
        return LPoint3f(self.state.position)

    def place(self) -> Vector:
        """`now`, in plain numbers."""
        return self.end.position

    def shown(self) -> LPoint3f:
        """Where it is drawn."""
        return self.now()

    def save(self) -> SavedAttachment:
        return SavedAttachment(self.state)

    def load(self, record: SavedAttachment) -> None:
        self.state = record.sample
        self.drop_caches()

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
        self.drop_caches()

    def drop_caches(self) -> None:
        super().drop_caches()
        self._motion = b""
        """Of the target, when `state` was last worked out."""
        self._place = self.end.position

    def gone(self, root: NodePath) -> bool:
        source = self._binding.source
        return source.given.is_empty() if isinstance(source, Watched) else not source.alive

    def prepare(self, h: float) -> None:
        motion = self._binding.motion
        if (seen := motion.tobytes()) == self._motion:
            return
        x, y, z, origin, velocity, spin = map(as_vector, motion.tolist())
        arm = along(along(x * self._arm[0], y, self._arm[1]), z, self._arm[2])
        position = origin + arm
        if spin.any():
            swing = cross(spin, arm)
            velocity = along(velocity + swing, cross(spin, swing), -h / 2)
        self.state = LastSample(LPoint3f(*position), LVector3f(*velocity), stepped=True)
        self.end.position, self.end.velocity = along(position, velocity, -h), velocity
        self._motion, self._place = seen, as_vector(self.state.position)

    def place(self) -> Vector:
        return self._place if self.state.stepped else as_vector(self._placed())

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
        self.end = End(self.body, as_vector(self.point))

    def gone(self, root: NodePath) -> bool:
        return self._marker is not None and self._marker.gone(root)

    def prepare(self, h: float) -> None:
        self.end.read(h)

    def velocity(self) -> Vector:
        return self.end.present_velocity()

    def place(self) -> Vector:
        return self.end.now()

    def now(self) -> LPoint3f:
        return _TOP.get_relative_point(self.body.path, self.point)

    def shown(self) -> LPoint3f:
        path = self.body.path if self.body.picture is None else self.body.picture
        return self.now() if path.is_empty() else _TOP.get_relative_point(path, self.point)

    def save(self) -> SavedAttachment:
        return SavedAttachment(self.state, self.point)

    def load(self, record: SavedAttachment) -> None:
        self.point = self.point if record.point is None else record.point
        super().load(record)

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


def _carrier(sim: Simulation, path: NodePath) -> Body | None:
    """The nearest rigid body of this world at or above `path`."""
    for above in path.get_ancestors():
        if is_rigid(above.node()) and sim.bodies.holds("body", above):
            return sim.bodies.track("body", path if above == path else above)
    return None
