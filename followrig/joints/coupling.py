"""What a `Joint` is inside: two frames, and the solver's rows between them.

An axis that is held at 0 is a *lock*: a constraint that Bullet keeps up by itself. Limits and
motors are rows that are *aimed* in each step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from panda3d.bullet import BulletConstraint
from panda3d.core import LMatrix4f, LQuaternionf, LVector3f

from followrig.base.vectors import as_vector, norm
from followrig.bullet.bodies import Body
from followrig.bullet.filters import Release
from followrig.bullet.surface_motion import is_conveyor
from followrig.joints.aiming import measure
from followrig.joints.frames import Frame
from followrig.joints.rows import ERP, Row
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
        self.asked: list[tuple[int, Row, float]] = []
        """During a step: the axis, the row and the speed of each motor that keeps to a speed."""
        self.locks: dict[int, SixAxis] = {}
        self.pivot: list[BulletConstraint] = []
        """The constraints of the three linear locks, if it has them."""
        self.stops: list[tuple[Limit, Row]] = []
        self.drives: list[tuple[Motor, Row]] = []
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
        self.anchor_poses = [frame.pose() for frame in self.anchor_frames]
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
        self.stops = [(stop, self._row(stop.axes[0])) for stop in stops]
        self._list_rows()
        if a and b and not (self.collide or self._filter):
            self._filter = self.sim.filters.exclude(a, b.node)
        self.wake()

    @property
    def misanchored(self) -> bool:
        return (self.anchors, self.anchor_frames) != self._find_anchors()

    @property
    def motors(self) -> list[Motor]:
        return [motor for motor, _ in self.drives]

    def set_motors(self, motors: Sequence[Motor]) -> None:
        old = self.drives
        if [motor.axis for motor in motors] == [motor.axis for motor, _ in old]:
            self.drives = [(motor, row) for motor, (_, row) in zip(motors, old, strict=True)]
        else:
            for _, row in old:
                row.remove()
            self.drives = [(motor, self._row(motor.axis)) for motor in motors]
            self._list_rows()
        if self.drives != old:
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

    def note_lags(self) -> None:
        """After a step, note how far each motor fell behind. One that is at its force limit just
        slips."""
        if not (self.asked or any(self.state.lags)):
            return
        h, old, self.state.lags = self.sim.step_size, self.state.lags, [0.0] * 6
        limit = MAX_CATCH_UP * h / ERP
        while self.asked:
            axis, row, speed = self.asked.pop()
            lag = min(max(old[axis] + (speed - row.speed()) * h, -limit), limit)
            self.state.lags[axis] = min(lag, old[axis], key=abs) if row.saturated else lag

    def overloaded(self) -> bool:
        """Bullet stops each row at the breaking load, to within single precision."""
        if not self.restored and self._all_impulses() * self.sim.rate < 0.99 * min(self.breaking):
            return False
        return any(x >= 0.9999 * limit for x, limit in zip(self.load(), self.breaking, strict=True))

    @property
    def limp(self) -> bool:
        """Whether it turns, with no limit, spring or motor."""
        return self.turns and not self.rows

    def measure(self, axes: Sequence[int]) -> float:
        """See `Limit`."""
        a, b = self.world_frames()
        return measure(self, axes, a.pose(), b.pose())[0]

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
        totals = list(map(as_vector, impulses))
        for row in self.rows:
            totals[row.angular] += row.impulse
        if self.tie:
            totals[0] += self.tie[0].impulse * self.tie[1]
        return norm(totals[0]) * self.sim.rate, norm(totals[1]) * self.sim.rate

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

    def _all_impulses(self) -> float:
        """The sum of their sizes, which is quicker to find than the `load`, and never less."""
        parts = [lock.constraint.get_applied_impulse() for lock in self.locks.values()]
        parts += [norm(row.impulse) for row in (*self.rows, *(self.tie or ())[:1])]
        return sum(map(abs, parts + (self.warm_start or [])))

    def _list_rows(self) -> None:
        self.rows = [row for _, row in (*self.stops, *self.drives)]
        self.warm_start, self.erp = None, CHAIN_ERP if self.limp and not self.hinge else ERP
        for axis, lock in self.locks.items():
            lock.soften(self._lock_axis(axis), self.erp)

    def _remove_limits(self) -> None:
        for lock in self.locks.values():
            lock.remove()
        for _, row in self.stops:
            row.remove()
        self.locks, self.pivot, self.stops = {}, [], []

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
