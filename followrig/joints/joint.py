"""`Joint`: hinges, sliders, ball joints and welds."""

import math
from collections.abc import Sequence

from panda3d.core import LMatrix4f, LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.bullet.bodies import Body
from followrig.joints.coupling import Coupling
from followrig.joints.frames import Frame, turn_x_to
from followrig.joints.saving import SavedJoint
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor
from followrig.joints.system import JointRecord, Joints
from followrig.world.belonging.system import Belonging
from followrig.world.saved import remakes
from followrig.world.simulation import Simulation
from followrig.world.world import World, simulation_of

Vector = Sequence[float] | LVecBase3f

_PIVOT, _WELD = Limit(LINEAR, 0, 0), Limit(ANGULAR, 0, 0)

CENTRED = 0.001
"""Metres. A pivot this near to a body's centre gives a cone no axis, so it limits every turn."""


class Joint:
    """Holds a body to another, or to the world. Make one by `hinge`, `slider`, `ball` or `fixed`.

    hinge = Joint.hinge(world, door, pivot=(0, 0, 1), axis=(0, 0, 1), limits=(0, 110))
    hinge.set_spring(20, damping=8)
    hinge.break_force = 5000
    """

    on_broken = event()
    """After the step in which its load reached `break_force` or `break_torque`, or when a teleport
    takes one body and the other cannot come."""

    def __init__(self, impl: Coupling) -> None:
        if not isinstance(impl, Coupling):
            raise FollowRigError("make a joint with Joint.hinge, .slider, .ball or .fixed")
        self._impl, impl.handle = impl, self

    @classmethod
    def hinge(
        cls,
        world: World,
        body: NodePath,
        other: NodePath | None = None,
        *,
        pivot: Vector,
        axis: Vector,
        limits: Sequence[float] | None = None,
    ) -> "Joint":
        """Turns about `axis` through `pivot`. `limits` are degrees from how the bodies are now."""
        held = [_PIVOT, Limit((4, 5), 0, 0), *_limit(3, limits)]
        return _make("hinge", world, body, other, vector("pivot", pivot), axis, held)

    @classmethod
    def slider(
        cls,
        world: World,
        body: NodePath,
        other: NodePath | None = None,
        *,
        axis: Vector,
        limits: Sequence[float] | None = None,
    ) -> "Joint":
        """Moves along `axis`. `limits` are metres from where the bodies are now."""
        held = [Limit((1, 2), 0, 0), _WELD, *_limit(0, limits)]
        return _make("slider", world, body, other, None, axis, held)

    @classmethod
    def ball(
        cls,
        world: World,
        body: NodePath,
        other: NodePath | None = None,
        *,
        pivot: Vector,
        cone: float | None = None,
        axis: Vector | None = None,
    ) -> "Joint":
        """Turns any way about `pivot`. `cone` is how many degrees `axis` may swing from where it
        is now. By default that runs from the pivot to the body's centre of mass."""
        point, limits = vector("pivot", pivot), [_PIVOT]
        if cone is not None:
            centre = Frame.of(simulation_of(world).bodies.track("body", body)).position
            limits.append(_cone(cone, axis, centre - LPoint3f(*point)))
        elif axis is not None:
            raise FollowRigError("a ball joint's axis is that of its cone, so it needs a cone too")
        return _make("ball joint", world, body, other, point, ..., limits)

    @classmethod
    def fixed(cls, world: World, body: NodePath, other: NodePath | None = None) -> "Joint":
        """Keeps the bodies as they are now to each other."""
        return _make("fixed joint", world, body, other, None, ..., [_PIVOT, _WELD])

    @property
    def position(self) -> float:
        """Metres along a slider, or degrees about a hinge. For others, the whole angle."""
        free = self._impl.free
        axes = free if len(free) == 1 else ANGULAR
        return self._impl.measure(axes) / _unit(axes[0])

    @property
    def force(self) -> float:
        """Newtons that it passed on in the last step, its spring or motor included."""
        return self._impl.load()[0]

    @property
    def torque(self) -> float:
        """Newton metres, likewise."""
        return self._impl.load()[1]

    @property
    def break_force(self) -> float:
        return self._impl.breaking[0]

    @break_force.setter
    def break_force(self, value: float) -> None:
        force = number("break_force", value, positive=True, infinite=True)
        self._impl.set_breaking(force, self.break_torque)

    @property
    def break_torque(self) -> float:
        return self._impl.breaking[1]

    @break_torque.setter
    def break_torque(self, value: float) -> None:
        torque = number("break_torque", value, positive=True, infinite=True)
        self._impl.set_breaking(self.break_force, torque)

    @property
    def broken(self) -> bool:
        return self._impl.state.broken

    def set_spring(
        self,
        stiffness: float,
        *,
        damping: float = 0.0,
        position: float = 0.0,
        max_force: float = math.inf,
    ) -> None:
        """Pull toward `position`, in place of any motor. The rates are per metre or per radian."""
        axes, position = self._free_axes("spring"), number("position", position)
        if position and len(axes) > 1:
            raise FollowRigError(f"the spring of the {self._impl.name} can only have position 0")
        rates = number("stiffness", stiffness, 0), number("damping", damping, 0)
        limit = number("max_force", max_force, 0, infinite=True)
        self._drive([Motor(axis, position * _unit(axis), 0, *rates, limit) for axis in axes])

    def set_motor(self, speed: float | Vector, *, max_force: float = math.inf) -> None:
        """Keep to `speed` metres or radians a second, in place of any spring.

        A ball joint takes a spin vector, in axes that were the world's when it was made.
        """
        axes = self._free_axes("motor")
        speeds = [number("speed", speed)] if len(axes) == 1 else vector("speed", speed, len(axes))
        limit = number("max_force", max_force, 0, infinite=True)
        self._drive([Motor(a, 0, v, 0, math.inf, limit) for a, v in zip(axes, speeds, strict=True)])

    def relax(self) -> None:
        """Take its spring or motor away."""
        self._drive([])

    def remove(self) -> None:
        """Let the bodies go. It is also removed when it breaks, and with either body."""
        if _is_there(self._impl):
            self._impl.sim.shared(Joints).discard(self._impl)

    def _free_axes(self, what: str) -> list[int]:
        if not self._impl.free:
            raise FollowRigError(f"the {self._impl.name} has no free axis for a {what} to act on")
        return self._impl.free

    def _drive(self, motors: Sequence[Motor]) -> None:
        """Does nothing to a joint that has gone, so a game need not ask if it has just broken."""
        if _is_there(self._impl):
            self._impl.set_motors(motors)


def join(
    sim: Simulation,
    a: Body | None,
    b: Body | None,
    frame_a: LMatrix4f,
    frame_b: LMatrix4f,
    limits: Sequence[Limit],
    motors: Sequence[Motor] = (),
    *,
    collide: bool = False,
    name: str = "joint",
) -> Joint:
    """Any joint. The frames are rigid, and in the world as of now. A body of None is the world."""
    if a is b:
        raise FollowRigError(f"the {name} would join {a.path if a else 'the world'} to itself")
    frames = _frame(frame_a), _frame(frame_b)
    joint = Joint(Coupling(sim, (a, b), frames, limits, collide=collide, name=name))
    sim.shared(Joints).add(joint._impl)
    joint._impl.set_motors(motors)
    return joint


def rejoin(
    joint: Joint,
    frame_a: LMatrix4f,
    frame_b: LMatrix4f,
    limits: Sequence[Limit] | None = None,
    motors: Sequence[Motor] | None = None,
) -> None:
    """Change what `join` was given. Nothing happens to a joint that has gone."""
    impl, frames = joint._impl, (_frame(frame_a), _frame(frame_b))
    if _is_there(impl):
        impl.local = impl.on_bodies(frames)
        impl.limits = impl.limits if limits is None else tuple(limits)
        impl.sim.shared(Joints).engage(impl)
        if motors is not None:
            impl.set_motors(motors)


@remakes("joint")
def _remake(sim: Simulation, state: SavedJoint, handle: Joint | None) -> JointRecord:
    """Its frames and motors are loaded next."""
    assert state.ends is not None
    first, second, collide, name = state.ends
    bodies, frame = (first[0] if first else None, second[0] if second else None), Frame.of(None)
    impl = Coupling(sim, bodies, (frame, frame), state.limits, collide=collide, name=name)
    Joint.__init__(handle or Joint.__new__(Joint), impl)
    return sim.shared(Joints).add(impl)


def _is_there(impl: Coupling) -> bool:
    return not impl.sim.closed and impl in impl.sim.shared(Joints).joints


def _make(
    kind: str,
    world: World,
    body: NodePath,
    other: NodePath | None,
    pivot: Sequence[float] | None,
    axis: object,
    limits: Sequence[Limit],
) -> Joint:
    sim = simulation_of(world)
    b = sim.bodies.track("body", body)
    a = None if other is None else sim.bodies.track("other", other)
    sim.shared(Belonging).wake_up(one.node for one in (a, b) if one)
    if not (b.dynamic or (a and a.dynamic)):
        raise FollowRigError(f"a {kind} needs a dynamic body, but {body} cannot be moved by one")
    turn = LQuaternionf() if axis is ... else turn_x_to(_direction(axis))
    # With no pivot it acts at the lighter body's centre, where Bullet's solver converges soonest.
    lighter = max(b, a or b, key=lambda one: one.dynamic * one.node.get_inv_mass())
    place = Frame.of(lighter).position if pivot is None else LPoint3f(*pivot)
    placement = Frame(place, turn).transform()
    frame = LMatrix4f(placement.get_mat())
    return join(sim, a, b, frame, frame, limits, name=f"{kind} of {b.node.get_name()}")


def _frame(matrix: LMatrix4f) -> Frame:
    turn = LQuaternionf()
    turn.set_from_matrix(matrix.get_upper_3())
    turn.normalize()
    return Frame(LPoint3f(matrix.get_row3(3)), turn)


def _direction(axis: object) -> LVector3f:
    parts = vector("axis", axis)
    if not (length := math.hypot(*parts)):
        raise FollowRigError(f"axis must have a direction, but it is {axis!r}")
    return LVector3f(*(part / length for part in parts))


def _limit(axis: int, limits: Sequence[float] | None) -> list[Limit]:
    if limits is None:
        return []
    low, high = vector("limits", limits, 2)
    if low > high:
        raise FollowRigError(f"limits must be the low one and then the high one, not {limits!r}")
    return [Limit((axis,), low * _unit(axis), high * _unit(axis))]


def _cone(degrees: float, axis: Vector | None, to_centre: LVector3f) -> Limit:
    angle = math.radians(number("cone", degrees, 0, 180, positive=True))
    if axis is None and to_centre.length() < CENTRED:
        return Limit(ANGULAR, high=angle)
    x, y, z = to_centre.normalized() if axis is None else _direction(axis)
    return Limit((4, 5), high=angle, cone_axis=(x, y, z))


def _unit(axis: int) -> float:
    """Metres or radians in one of the user's metres or degrees."""
    return math.radians(1) if axis in ANGULAR else 1.0
