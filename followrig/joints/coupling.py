"""What a `Joint` is inside: two frames, and the solver's rows between them.

An axis that is held at 0 is a *lock*: a constraint that Bullet keeps up by itself. Limits and
motors are rows that are *aimed* in each step.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

from panda3d.bullet import BulletConstraint
from panda3d.core import LMatrix4f, LQuaternionf, LVector3f

from followrig.bullet.bodies import Body
from followrig.bullet.filters import Release
from followrig.bullet.surface_motion import is_conveyor
from followrig.joints.frames import Frame
from followrig.joints.rows import ERP, Row, closing_speed
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor
from followrig.joints.six_axis import LOCKED, SixAxis
from followrig.world.simulation import Simulation

CHAIN_ERP = 0.8
"""The ERP of a limp ball joint, since the gaps of a long chain add up. For other joints so much
would set a crate bouncing on a beam."""

MAX_CATCH_UP = 1.0
"""m/s or rad/s. Under a load that comes through a contact, Bullet's iterations leave a motor a
little short of its speed. So that it does not creep, it makes up the lag, but no faster than this.
"""

_CYCLES = LQuaternionf(), LQuaternionf(0.5, 0.5, 0.5, 0.5), LQuaternionf(0.5, -0.5, -0.5, -0.5)
"""The rotations that take X to X, to Y and to Z, by cycling the three axes."""


@dataclass
class CouplingState:
    angle: float = 0.0
    """Radians about a hinge at the last step, whole turns included."""
    broken: bool = False
    lags: list[float] = field(default_factory=lambda: [0.0] * 6)
    """Metres or radians by which the motor of each axis has fallen behind its speed."""


Readings = tuple[float, float, float]
"""The force, the torque and the pivot's impulse in the last step."""


class Task(NamedTuple):
    """What an aimed row is to do in one step: push with resistance * (speed - its speed after it).

    For a spring of stiffness k and damping c, the resistance is c + k h. A rigid row's is infinite.
    """

    speed: float = 0.0
    resistance: float = math.inf
    damping: float = 0.0
    min_impulse: float = 0.0
    max_impulse: float = 0.0
    per_mass: bool = False


IDLE = Task()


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
        self.state = CouplingState()
        self.breaking = (math.inf, math.inf)
        """Force and torque."""
        self.breakable = self.driven = False
        """Whether it has a breaking load, and a motor that keeps it moving."""
        self.restored: Readings | None = None
        """Bullet's impulses cannot be set, so after a restore these readings stand in until it next
        solves the joint."""
        self.tie: tuple[Row, int] | None = None
        """The row that takes the pull off this joint's chain, and its sign on the second body."""
        self.warm_start: list[float] | None = None
        """The impulse that each lock gave ahead of Bullet's solver, or None from when its rows
        change until they are aimed."""
        self._asked: list[tuple[int, Row, float]] = []
        """During a step: the axis, the row and the speed of each motor that keeps to a speed."""
        self.locks: dict[int, SixAxis] = {}
        self.pivot: list[BulletConstraint] = []
        """The constraints of the three linear locks, if it has them."""
        self._stops: list[tuple[Limit, Row]] = []
        self._motors: list[tuple[Motor, Row]] = []
        self.rows: list[Row] = []
        """The rows that are aimed in each step: those of limits, then those of motors."""
        self._filter: Release | None = None
        self.local = self.on_bodies(frames)
        """The two frames, each on its body."""
        self.anchors, self.anchor_frames = self._find_anchors()
        """The bodies and frames that the solver is given."""
        self.limits, self.collide = tuple(limits), collide

    def on_bodies(self, frames: Sequence[Frame]) -> list[Frame]:
        return [f.within(Frame.of(body)) for f, body in zip(frames, self.bodies, strict=True)]

    def engage(self) -> None:
        """Put its frames and limits into the solver, in place of any earlier ones. Motors stay."""
        (a, b), limits = self.bodies, self.limits
        locked = {axis for limit in limits if limit.locks for axis in limit.axes}
        self.free = [axis for axis in range(6) if axis not in locked]
        turning = [axis for axis in self.free if axis in ANGULAR]
        self.turns = bool(turning)
        self.hinge = turning[0] if len(turning) == 1 else None
        """The axis that it turns about, if there is just one."""
        self._remove_limits()
        earlier, (self.anchors, self.anchor_frames) = self.anchors, self._find_anchors()
        if self.anchors != earlier:
            motors = self.motors
            self.set_motors(())
            self.set_motors(motors)
        # Bullet's own locks are right only for a whole pivot, and for a hinge or a weld. Each has a
        # constraint to itself, as only so can its impulse be read.
        plain = [axis for axis in LINEAR if locked >= set(LINEAR)]
        plain += [axis for axis in ANGULAR if axis in locked and len(turning) < 2]
        self.locks = {axis: self._lock(axis) for axis in plain}
        self.pivot = [lock.constraint for axis, lock in self.locks.items() if axis in LINEAR]
        stops = [Limit((axis,), 0, 0) for axis in sorted(locked - set(plain))]
        stops += [limit for limit in limits if not limit.locks]
        self._stops = [(stop, self._row(stop.axes[0])) for stop in stops]
        self._list_rows()
        if a and b and not (self.collide or self._filter):
            self._filter = self.sim.filters.exclude(a, b.node)
        self.wake()

    @property
    def misanchored(self) -> bool:
        return (self.anchors, self.anchor_frames) != self._find_anchors()

    @property
    def motors(self) -> list[Motor]:
        return [motor for motor, _ in self._motors]

    def set_motors(self, motors: Sequence[Motor]) -> None:
        old = self._motors
        if [motor.axis for motor in motors] == [motor.axis for motor, _ in old]:
            self._motors = [(motor, row) for motor, (_, row) in zip(motors, old, strict=True)]
        else:
            for _, row in old:
                row.remove()
            self._motors = [(motor, self._row(motor.axis)) for motor in motors]
            self._list_rows()
        if self._motors != old:
            self.driven = any(one.speed and one.damping and one.max_force for one in motors)
            self.wake()

    def set_breaking(self, force: float, torque: float) -> None:
        self.breaking, self.breakable = (force, torque), min(force, torque) < math.inf
        self._cap_locks([0.0] * len(self.locks))
        self.wake()

    def start_locks(self, impulses: list[float]) -> None:
        """Note the impulse that each lock has given ahead of this step."""
        self.warm_start = impulses
        if self.breakable:
            self._cap_locks(impulses)

    def aim(self) -> Iterator[tuple[float, ...]]:
        """Place its `rows` for this step. Yields the direction, the point and the task of each."""
        poses = Frame.of(self.anchors[0]), Frame.of(self.anchors[1])
        a, b = self.anchor_frames[0].on(poses[0]), self.anchor_frames[1].on(poses[1])
        barriers = []
        for stop, row in self._stops:
            value, direction = self._measure(stop.axes, a, b, stop.cone_axis)
            # A distance or a swing cannot go under 0, so there it needs no stop.
            low = stop.low if len(stop.axes) == 1 or stop.low > 0 else -math.inf
            if low < stop.high and stop.high - value < value - low:
                gap, direction = stop.high - value, -direction
            else:
                gap = value - min(low, stop.high)
            task = self._stop_task(stop, gap) if direction.length_squared() else IDLE
            if task.max_impulse and task.resistance == math.inf:
                barriers.append((stop.axes[0] in ANGULAR, direction, task.speed))
            row.place(poses, b.position, direction)
            yield *direction, *b.position, *task
        for motor, row in self._motors:
            direction = a.axis(motor.axis % 3)
            row.place(poses, b.position, direction)
            speed, *rest = self._motor_task(motor, a, b, barriers)
            if motor.damping == math.inf:
                self._asked.append((motor.axis, row, speed))
                speed += ERP * self.state.lags[motor.axis] * self.sim.rate
            yield *direction, *b.position, speed, *rest

    def note_lags(self) -> None:
        """After a step, note how far each motor fell behind. One that is at its force limit just
        slips."""
        if not (self._asked or any(self.state.lags)):
            return
        h, old, self.state.lags = self.sim.step_size, self.state.lags, [0.0] * 6
        limit = MAX_CATCH_UP * h / ERP
        while self._asked:
            axis, row, speed = self._asked.pop()
            lag = min(max(old[axis] + (speed - row.speed()) * h, -limit), limit)
            self.state.lags[axis] = min(lag, old[axis], key=abs) if row.saturated else lag

    def overloaded(self) -> bool:
        """Bullet stops each row at the breaking load, to within single precision."""
        return any(x >= 0.9999 * limit for x, limit in zip(self.load(), self.breaking, strict=True))

    @property
    def limp(self) -> bool:
        """Whether it turns, with no limit, spring or motor."""
        return self.turns and not self.rows

    def measure(self, axes: Sequence[int]) -> float:
        """See `Limit`."""
        return self._measure(axes, *self.world_frames())[0]

    def frames(self) -> tuple[LMatrix4f, LMatrix4f]:
        a, b = (frame.transform() for frame in self.world_frames())
        return LMatrix4f(a.get_mat()), LMatrix4f(b.get_mat())

    def world_frames(self) -> tuple[Frame, Frame]:
        a, b = (f.on(Frame.of(body)) for f, body in zip(self.local, self.bodies, strict=True))
        return a, b

    def stretch(self) -> float:
        """Metres by which its linear limits are passed, whether they are rigid or soft."""
        values = ((one, self.measure(one.axes)) for one in self.limits if one.axes[0] in LINEAR)
        return math.hypot(*(max(x - limit.high, limit.low - x, 0) for limit, x in values))

    def slack(self) -> float:
        """Metres that its two frames can be apart. Infinite if they are free to part."""
        limits = [one for one in self.limits if one.axes[0] in LINEAR and one.stiffness == math.inf]
        if {axis for limit in limits for axis in limit.axes} != set(LINEAR):
            return math.inf
        return math.hypot(*(max(one.high, -one.low if len(one.axes) == 1 else 0) for one in limits))

    def load(self) -> tuple[float, float]:
        """The force and the torque that it passed on in the last step."""
        if self.restored:
            return self.restored[:2]
        swapped, impulses = self.anchors[1] is None, [LVector3f(), LVector3f()]
        frame = self.anchor_frames[swapped].on(Frame.of(self.anchors[swapped]))
        starts = self.warm_start or repeat(0.0)
        for (axis, lock), start in zip(self.locks.items(), starts, strict=False):
            impulse = lock.impulse + start
            if axis in ANGULAR:
                direction = lock.constraint.get_axis(self._lock_axis(axis) - 3)
            else:
                direction = frame.axis(axis)
            impulses[axis in ANGULAR] += direction * (-impulse if swapped else impulse)
        for row in self.rows:
            impulses[row.angular] += row.impulse
        if self.tie:
            impulses[0] += self.tie[0].impulse * self.tie[1]
        return impulses[0].length() * self.sim.rate, impulses[1].length() * self.sim.rate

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
        self._list_rows()
        self.wake()

    def _list_rows(self) -> None:
        self.rows = [row for _, row in (*self._stops, *self._motors)]
        self.warm_start, self.erp = None, CHAIN_ERP if self.limp and not self.hinge else ERP
        for axis, lock in self.locks.items():
            lock.soften(self._lock_axis(axis), self.erp)

    def _remove_limits(self) -> None:
        for lock in self.locks.values():
            lock.remove()
        for _, row in self._stops:
            row.remove()
        self.locks, self.pivot, self._stops = {}, [], []

    def _find_anchors(self) -> tuple[tuple[Body | None, Body | None], list[Frame]]:
        """Bullet's rows would take a conveyor's surface velocity for motion, so the world stands in
        for one that holds a dynamic body."""
        anchors, frames = list(self.bodies), list(self.local)
        for side, (body, other) in enumerate((self.bodies, self.bodies[::-1])):
            if body and other and other.dynamic and is_conveyor(body.node):
                anchors[side], frames[side] = None, frames[side].on(Frame.of(body))
        return (anchors[0], anchors[1]), frames

    def _cap_locks(self, spent: Sequence[float]) -> None:
        """Leave each lock what remains of its breaking load, after the impulse that it `spent`."""
        for (axis, lock), impulse in zip(self.locks.items(), spent, strict=True):
            lock.cap(self.breaking[axis in ANGULAR] * self.sim.step_size - abs(impulse))

    def _measure(
        self, axes: Sequence[int], a: Frame, b: Frame, cone_axis: Sequence[float] | None = None
    ) -> tuple[float, LVector3f]:
        """A measure, and the unit vector in the world along or about which it grows."""
        if axes[0] in LINEAR:
            directions, offset = [a.axis(axis) for axis in axes], b.position - a.position
            if len(axes) == 1:
                return offset.dot(directions[0]), directions[0]
            offset = sum((one * offset.dot(one) for one in directions), LVector3f())
            return offset.length(), offset.normalized()
        if len(axes) == 2:
            middle = LVector3f(*cone_axis or (axis not in axes for axis in ANGULAR))
            first, second = a.rotation.xform(middle), b.rotation.xform(middle)
            normal = LVector3f(first.cross(second))
            return math.atan2(normal.length(), first.dot(second)), normal.normalized()
        if len(axes) == 3:
            turn = _turn_between(a, b)
            vector = LVector3f(turn[1], turn[2], turn[3])
            direction = LVector3f(a.rotation.xform(vector.normalized()))
            return 2 * math.atan2(vector.length(), turn[0]), direction
        index = axes[0] - 3
        return self._twist(axes[0], a, b), (a.axis(index) + b.axis(index)).normalized()

    def _twist(self, axis: int, a: Frame, b: Frame) -> float:
        turn = _turn_between(a, b)
        twist = 2 * math.atan2(turn[axis - 2], turn[0])
        if axis == self.hinge:
            return self.state.angle + math.remainder(twist - self.state.angle, math.tau)
        return twist

    def _stop_task(self, stop: Limit, gap: float) -> Task:
        """`gap` is how far the limit is from being reached, and is negative once it is passed."""
        h = self.sim.step_size
        cap, two_way = self.breaking[stop.axes[0] in ANGULAR] * h, stop.low >= stop.high
        bounds = (-cap if two_way else 0.0), cap
        if gap == math.inf:
            return IDLE
        if stop.stiffness == math.inf:
            return Task(-ERP * gap / h if two_way else -closing_speed(gap, h), math.inf, 0, *bounds)
        resistance = stop.damping + stop.stiffness * h
        if not resistance or (gap > 0 and not two_way):
            return IDLE
        return Task(-stop.stiffness * gap / resistance, resistance, stop.damping, *bounds)

    def _motor_task(
        self, motor: Motor, a: Frame, b: Frame, barriers: list[tuple[bool, LVector3f, float]]
    ) -> Task:
        """`barriers` are the rigid stops: whether each is angular, its direction and its speed."""
        h, angular = self.sim.step_size, motor.axis in ANGULAR
        cap = min(motor.max_force, self.breaking[angular]) * h
        resistance = motor.damping + motor.stiffness * h
        if not resistance or motor.axis not in self.free:
            return IDLE
        if resistance < math.inf:
            offset = motor.position - self._measure((motor.axis,), a, b)[0]
            if motor.speed and angular:
                # Whole turns would wind up the spring of a drive that is meant to keep turning.
                offset = math.remainder(offset, math.tau)
            speed = (motor.stiffness * offset + motor.damping * motor.speed) / resistance
            return Task(speed, resistance, motor.damping, -cap, cap, motor.per_mass)
        speed = motor.speed
        if motor.max_force == math.inf and barriers:
            # No stop could hold a motor of unlimited force, so it asks only for what they allow.
            peers = [one for one in self.motors if (one.axis in ANGULAR) == angular]
            velocity = sum((a.axis(one.axis % 3) * one.speed for one in peers), LVector3f())
            for kind, direction, least in barriers:
                if kind == angular:
                    velocity += direction * max(least - velocity.dot(direction), 0.0)
            speed = velocity.dot(a.axis(motor.axis % 3))
        return Task(speed, math.inf, 0, -cap, cap)

    def _row(self, axis: int) -> Row:
        return Row(self.sim.bullet, *self.anchors, angular=axis in ANGULAR, reversible=True)

    def _lock_axis(self, axis: int) -> int:
        """Bullet's angles let only the first turn freely, so a hinge is made the first."""
        return 3 + (axis - (self.hinge or 3)) % 3 if axis in ANGULAR else axis

    def _lock(self, axis: int) -> SixAxis:
        cycle = _CYCLES[(self.hinge or 3) - 3 if axis in ANGULAR else 0]
        on_a, on_b = (Frame(f.position, cycle * f.rotation).transform() for f in self.anchor_frames)
        (a, b), ranges = self.anchors, {self._lock_axis(axis): LOCKED}
        if b is None:
            a, b, on_a, on_b = None, a, on_b, on_a
        assert b
        return SixAxis(self.sim.bullet, a, b, (on_a, on_b), ranges, collide=True)


def _turn_between(a: Frame, b: Frame) -> LQuaternionf:
    """The rotation from one frame to the other, by the short arc, in the first frame's axes."""
    turn = b.rotation * a.rotation.conjugate()
    return -turn if turn[0] < 0 else turn
