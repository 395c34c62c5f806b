"""What a `Joint` is inside: two frames, and the solver's rows between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from panda3d.core import LMatrix4f, LQuaternionf, LVector3f

from followrig.bullet.bodies import Body
from followrig.bullet.filters import Release
from followrig.joints.rows import ERP, Frame, Row, closing
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor
from followrig.joints.six_axis import LOCKED, SixAxis
from followrig.world.simulation import Simulation

LOCK_ERP = 0.8
"""The share of a gap at a pivot that one step closes. A long chain's gaps add up."""

_CYCLES = LQuaternionf(), LQuaternionf(0.5, 0.5, 0.5, 0.5), LQuaternionf(0.5, -0.5, -0.5, -0.5)
"""Turns that take X to X, Y and Z, and the other axes round with it."""


@dataclass
class JointState:
    angle: float = 0.0
    """Radians about a hinge at the last step, whole turns included."""
    broken: bool = False


Readings = tuple[float, float, float]
"""The force, the torque and the pivot's impulse in the last step."""


class Coupling:
    """`frames` are in the world. A body of None is the world, and at most one is."""

    def __init__(
        self,
        sim: Simulation,
        bodies: tuple[Body | None, Body | None],
        frames: tuple[Frame, Frame],
        limits: Sequence[Limit],
        *,
        collide: bool,
        name: str,
    ) -> None:
        self.sim, self.bodies, self.name = sim, bodies, name
        self.handle: Any = None
        self.state = JointState()
        self.breaking = (math.inf, math.inf)
        """Force and torque."""
        self.restored: Readings | None = None
        """Bullet's impulses cannot be set, so these stand in until it next solves the joint."""
        self.tie: tuple[Row, int] | None = None
        """The row that takes the pull off this joint's chain, and its sign on the second body."""
        self._locks: dict[int, SixAxis] = {}
        self._stops: list[tuple[Limit, Row]] = []
        self._motors: list[tuple[Motor, Row]] = []
        self._filter: Release | None = None
        self.local = self.on_bodies(frames)
        """The two frames, each on its body."""
        self.limits, self._collide = tuple(limits), collide

    def on_bodies(self, frames: Sequence[Frame]) -> list[Frame]:
        return [f.within(Frame.of(body)) for f, body in zip(frames, self.bodies, strict=True)]

    def engage(self) -> None:
        """Put its frames and limits into the solver, in place of any earlier ones. Motors stay."""
        (a, b), limits = self.bodies, self.limits
        locked = {axis for limit in limits if limit.locks for axis in limit.axes}
        self.free = [axis for axis in range(6) if axis not in locked]
        turning = [axis for axis in self.free if axis in ANGULAR]
        self._hinge = turning[0] if len(turning) == 1 else None
        self._remove_limits()
        # Bullet's own locks are right only for a whole pivot, and for a hinge or a weld. Each has a
        # constraint to itself, as only so can its impulse be read.
        plain = [axis for axis in LINEAR if locked >= set(LINEAR)]
        plain += [axis for axis in ANGULAR if axis in locked and len(turning) < 2]
        self._locks = {axis: self._lock(axis) for axis in plain}
        stops = [Limit((axis,), 0, 0) for axis in sorted(locked - set(plain))]
        stops += [limit for limit in limits if not limit.locks]
        self._stops = [(one, self._row(one.axes[0], one_way=one.low < one.high)) for one in stops]
        if a and b and not (self._collide or self._filter):
            self._filter = self.sim.filters.exclude(a, b.node)
        self.wake()

    @property
    def motors(self) -> list[Motor]:
        return [motor for motor, _ in self._motors]

    def set_motors(self, motors: Sequence[Motor]) -> None:
        if [motor.axis for motor in motors] == [motor.axis for motor in self.motors]:
            rows = [row for _, row in self._motors]
        else:
            for _, row in self._motors:
                row.remove()
            rows = [self._row(motor.axis, one_way=False) for motor in motors]
        new = list(zip(motors, rows, strict=True))
        if new != self._motors:
            self._motors = new
            self.wake()

    def set_breaking(self, force: float, torque: float) -> None:
        self.breaking = force, torque
        self._cap_locks()
        self.wake()

    def aim(self) -> None:
        """Set the rows for this step."""
        if self.breakable:
            self._cap_locks()
        if not (self._stops or self._motors or self._hinge):
            return
        poses = Frame.of(self.bodies[0]), Frame.of(self.bodies[1])
        a, b = self.local[0].on(poses[0]), self.local[1].on(poses[1])
        if self._hinge:
            self.state.angle = self._measure((self._hinge,), a, b)[0]
        for stop, row in self._stops:
            value, way = self._measure(stop.axes, a, b)
            # A distance or a swing cannot go under 0, so there it needs no stop.
            low = stop.low if len(stop.axes) == 1 or stop.low > 0 else -math.inf
            upper = low < stop.high and stop.high - value < value - low
            gap = stop.high - value if upper else value - (stop.high if low > stop.high else low)
            row.place(poses, b.place, -way if upper else way)
            self._stop(stop, row, gap if way.length_squared() else math.inf)
        for motor, row in self._motors:
            row.place(poses, b.place, a.axis(motor.axis % 3))
            self._drive(motor, row, self._measure((motor.axis,), a, b)[0])

    @property
    def breakable(self) -> bool:
        return min(self.breaking) < math.inf

    def overloaded(self) -> bool:
        """Bullet stops each row at the breaking load, to within single precision."""
        return any(x >= 0.9999 * most for x, most in zip(self.load(), self.breaking, strict=True))

    @property
    def driven(self) -> bool:
        return any(motor.speed and motor.damping and motor.max_force for motor, _ in self._motors)

    def measure(self, axes: Sequence[int]) -> float:
        """See `Limit`."""
        return self._measure(axes, *self.world_frames())[0]

    def frames(self) -> tuple[LMatrix4f, LMatrix4f]:
        a, b = (frame.transform() for frame in self.world_frames())
        return LMatrix4f(a.get_mat()), LMatrix4f(b.get_mat())

    def stretch(self) -> float:
        """Metres by which its linear limits are passed, whether they are rigid or soft."""
        values = ((one, self.measure(one.axes)) for one in self.limits if one.axes[0] in LINEAR)
        return math.hypot(*(max(x - limit.high, limit.low - x, 0) for limit, x in values))

    def slack(self) -> float:
        """Metres that its two frames can be apart. Infinite if they are free to part."""
        limits = self._rigid_linear()
        if {axis for limit in limits for axis in limit.axes} != set(LINEAR):
            return math.inf
        return math.hypot(*(max(one.high, -one.low if len(one.axes) == 1 else 0) for one in limits))

    def load(self) -> tuple[float, float]:
        """The force and the torque that it passed on in the last step."""
        if self.restored:
            return self.restored[:2]
        impulses = [LVector3f(), LVector3f()]
        swapped = self.bodies[1] is None
        frame = self.world_frames()[swapped]
        for axis, lock in self._locks.items():
            turning = axis in ANGULAR
            way = (
                lock.constraint.get_axis(self._lock_axis(axis) - 3) if turning else frame.axis(axis)
            )
            impulses[turning] += way * (-lock.impulse if swapped else lock.impulse)
        for stop, row in self._stops:
            impulses[stop.axes[0] in ANGULAR] += row.impulse
        for motor, row in self._motors:
            impulses[motor.axis in ANGULAR] += row.impulse
        if self.tie:
            impulses[0] += self.tie[0].impulse * self.tie[1]
        return impulses[0].length() * self.sim.rate, impulses[1].length() * self.sim.rate

    def pivot_impulse(self) -> float:
        """The size of what its own pivot, and not its chain's tie, took in the last step."""
        if self.restored:
            return self.restored[2]
        return math.hypot(*(lock.impulse for axis, lock in self._locks.items() if axis in LINEAR))

    def wake(self) -> None:
        for body in self.bodies:
            if body and body.dynamic:
                body.node.set_active(True)

    def release(self) -> None:
        self._remove_limits()
        self.set_motors(())
        if self._filter:
            self._filter()
        self.tie = self.restored = self._filter = None
        self.wake()

    def _remove_limits(self) -> None:
        for lock in self._locks.values():
            lock.remove()
        for _, row in self._stops:
            row.remove()
        self._locks, self._stops = {}, []

    def _cap_locks(self) -> None:
        for axis, lock in self._locks.items():
            lock.cap(self.breaking[axis in ANGULAR] * self.sim.step_size)

    def world_frames(self) -> tuple[Frame, Frame]:
        a, b = (f.on(Frame.of(body)) for f, body in zip(self.local, self.bodies, strict=True))
        return a, b

    def _rigid_linear(self) -> list[Limit]:
        return [one for one in self.limits if one.axes[0] in LINEAR and one.stiffness == math.inf]

    def _measure(self, axes: Sequence[int], a: Frame, b: Frame) -> tuple[float, LVector3f]:
        """A measure, and the unit vector in the world along or about which it grows."""
        if axes[0] in LINEAR:
            ways, offset = [a.axis(axis) for axis in axes], b.place - a.place
            if len(axes) == 1:
                return offset.dot(ways[0]), ways[0]
            offset = sum((way * offset.dot(way) for way in ways), LVector3f())
            return offset.length(), offset.normalized()
        if len(axes) == 2:
            third = sum(ANGULAR) - sum(axes) - 3
            first, second = a.axis(third), b.axis(third)
            way = first.cross(second)
            return math.atan2(way.length(), first.dot(second)), way.normalized()
        turn = b.turn * a.turn.conjugate()
        sign = math.copysign(1, turn[0])
        real, vector = turn[0] * sign, LVector3f(turn[1], turn[2], turn[3]) * sign
        if len(axes) == 3:
            return 2 * math.atan2(vector.length(), real), LVector3f(
                a.turn.xform(vector.normalized())
            )
        index = axes[0] - 3
        twist = 2 * math.atan2(vector[index], real)
        if axes[0] == self._hinge:
            twist = self.state.angle + math.remainder(twist - self.state.angle, math.tau)
        return twist, (a.axis(index) + b.axis(index)).normalized()

    def _stop(self, stop: Limit, row: Row, gap: float) -> None:
        most, h = self.breaking[stop.axes[0] in ANGULAR], self.sim.step_size
        two_way = stop.low >= stop.high
        if gap == math.inf or (stop.stiffness < math.inf and gap > 0 and not two_way):
            row.rest()
        elif stop.stiffness < math.inf:
            row.spring(-stop.stiffness * gap, stop.stiffness, stop.damping, most, h)
        else:
            row.hold(-ERP * gap / h if two_way else -closing(gap, h), most, h)

    def _drive(self, motor: Motor, row: Row, value: float) -> None:
        most, h = min(motor.max_force, self.breaking[motor.axis in ANGULAR]), self.sim.step_size
        if not (give := row.inverse_mass()):
            row.rest()
        elif motor.damping == math.inf:
            row.hold(motor.speed, most, h)
        else:
            scale = 1 / give if motor.per_mass else 1.0
            stiffness, damping = motor.stiffness * scale, motor.damping * scale
            force = stiffness * (motor.position - value) + damping * motor.speed
            row.spring(force, stiffness, damping, most, h)

    def _row(self, axis: int, *, one_way: bool) -> Row:
        return Row(self.sim.bullet, *self.bodies, angular=axis in ANGULAR, one_way=one_way)

    def _lock_axis(self, axis: int) -> int:
        """Bullet's angles let only the first turn freely, so a hinge is made the first."""
        return 3 + (axis - (self._hinge or 3)) % 3 if axis in ANGULAR else axis

    def _lock(self, axis: int) -> SixAxis:
        cycle = _CYCLES[(self._hinge or 3) - 3 if axis in ANGULAR else 0]
        on_a, on_b = (Frame(frame.place, cycle * frame.turn).transform() for frame in self.local)
        (a, b), ranges = self.bodies, {self._lock_axis(axis): LOCKED}
        if b is None:
            a, b, on_a, on_b = None, a, on_b, on_a
        assert b
        lock = SixAxis(self.sim.bullet, a, b, (on_a, on_b), ranges, collide=True)
        lock.soften(self._lock_axis(axis), LOCK_ERP)
        return lock
