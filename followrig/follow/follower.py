"""One follower's settings, and its ties to a body and a target. Its running state is in a table."""

from operator import add
from typing import Any, Protocol

import numpy as np
from panda3d.core import LMatrix4f, LPoint3f, LQuaternionf, NodePath, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.events import callbacks_of
from followrig.base.spatial import Array, compose, rigid
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.law.constants import constants
from followrig.follow.motor import DriveMotor
from followrig.follow.offsets import offset_between
from followrig.follow.traits import Traits
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Source, Target
from followrig.world.belonging.teleports import taking_along
from followrig.world.simulation import Simulation


class Owner(Protocol):
    def update(self, follower: "Follower", *, restart: bool = False) -> None: ...


class Follower:
    """`handle` is its `FloatingFollow`. `owner` is told of every change."""

    __slots__ = (
        *("_motor", "owner", "binding", "body", "control_point", "drive", "handle", "holder"),
        *("internal", "last_target", "may_sleep", "removed", "sim", "strength", "traits"),
        *("hinge", "keep_offset", "offset", "through_level"),
    )

    def __init__(
        self,
        sim: Simulation,
        handle: Any,
        body: Body,
        target: NodePath | Target | None,
        drive: Drive | ClassicDrive,
        control_point: LPoint3f,
        holder: Body | None,
        owner: Owner,
    ) -> None:
        self.sim, self.handle, self.body, self.owner = sim, handle, body, owner
        self.drive, self.control_point, self.strength = drive, control_point, 1.0
        self.binding: Binding | None = None if target is None else self._bind(target)
        self.last_target: NodePath | Target | None = None
        """The one before the present one, which a snapshot may ask for again."""
        self.removed = self.internal = self.keep_offset = self.through_level = False
        self.offset: Array | None = None
        """(4, 3, 1): the frame that it chases, as seen from the target. None is the target."""
        self.hinge: tuple[float, ...] | None = None
        """Metres from the control point to where the drive pulls instead, in the body's axes."""
        self.may_sleep = body.node.is_deactivation_enabled()
        self.traits = Traits(body)
        self.holder: Body | None = None
        self._motor: DriveMotor | None = None
        body.depend(self._body_gone)
        self.set_holder(holder)
        sim.saved.own(self)

    @property
    def active(self) -> bool:
        return self.binding is not None and self.strength > 0 and self.traits.dynamic

    @property
    def turns(self) -> bool:
        """Whether it takes all of its target's rotation."""
        return isinstance(self.drive, Drive) and all(self.drive.rotation_weights)

    @property
    def motor(self) -> DriveMotor:
        holder = self.holder if self.holder and self.holder.dynamic else None
        if self._motor is None or self._motor.holder is not holder:
            self._motor = DriveMotor(self.body, holder, self.sim.step_size)
        return self._motor

    def drop_caches(self) -> None:
        self._motor = None

    def set_holder(self, holder: Body | None) -> None:
        if self.holder is not None:
            self.holder.undepend(self._holder_gone)
        self.holder, self._motor = holder, None
        if holder is not None:
            holder.depend(self._holder_gone)

    def retarget(self, target: NodePath | Target | None) -> None:
        binding = None if target is None else self._bind(target)
        if self.binding:
            self.last_target = self.binding.target
            self.binding.release()
        self.binding, self.hinge = binding, None
        self.take_offset()
        self.owner.update(self)

    def take_offset(self) -> None:
        """If it keeps its offset, have it hold the body as that now stands to the target."""
        binding, self.offset = self.binding, None
        if not self.keep_offset or binding is None:
            return
        if not (isinstance(binding.source, Source) and binding.source.places_body):
            frame = LMatrix4f.translate_mat(self.control_point) * self.body.path.get_mat(NodePath())
            self.offset = offset_between(frame, binding.stepped_matrix)

    def move_control_point(self, point: LPoint3f) -> None:
        """With an offset, the body is still held where it was."""
        before, self.control_point = self._lever(), point
        if self.offset is not None:
            self.offset = self.offset.copy()
            self.offset[3, :, 0] += np.subtract(self._lever(), before) @ self.offset[:3, :, 0]

    def goal(self, target: LMatrix4f) -> LMatrix4f:
        """Where the control point belongs, and how the body is turned, for a pose of the target."""
        if self.offset is None or not np.isfinite(pose := read_poses([target])).all():
            return target
        return to_matrix(compose(self.offset, rigid(pose))[..., 0])

    def pose_on_target(self) -> TransformState | None:
        """The body's, with no scale. None if the target is not finite."""
        assert self.binding is not None
        pose = read_poses([self.goal(self.binding.matrix)])
        if not np.isfinite(pose).all():
            return None
        matrix, rotation = to_matrix(rigid(pose)[..., 0]), LQuaternionf()
        rotation.set_from_matrix(matrix.get_upper_3())
        position = matrix.xform_point(-LPoint3f(*self._lever()))
        return TransformState.make_pos_quat_scale(position, rotation, (1, 1, 1))

    def teleport(self) -> None:
        with taking_along(self.sim, [self.body], halts=True):
            self.put_on_target()

    def put_on_target(self) -> None:
        """The body alone."""
        if (pose := self.pose_on_target()) is None:
            return
        self.body.path.set_pos_quat(NodePath(), pose.get_pos(), pose.get_quat())
        self.body.node.set_linear_velocity((0, 0, 0))
        self.body.node.set_angular_velocity((0, 0, 0))
        self.owner.update(self, restart=True)

    def remove(self) -> None:
        if not self.removed:
            self.removed = True
            self.retarget(None)
            self.last_target = None
            self.body.undepend(self._body_gone)
            self.set_holder(None)
            del self.sim.followers[self.body]
            register = self.sim.saved
            register.disown(self)
            register.retired.add(self.handle)
            if (identity := register.nodes.get(self.body.node)) and not self.internal:
                register.handles[identity.key, "follower"] = self.handle
            self.handle = None

    def constants(self) -> list[float]:
        traits = self.traits.values
        lever = self._lever() if self.hinge is None else tuple(map(add, self._lever(), self.hinge))
        return constants(self.drive, self.strength, traits, lever, self.sim.step_size)

    def pulled_frame(self) -> Array | None:
        """(4, 3, 1): where the point that the drive pulls at belongs, as seen from the target."""
        if self.hinge is None:
            return self.offset
        frame = np.array([*np.eye(3), self.hinge])[..., None]
        return frame if self.offset is None else compose(frame, self.offset)

    def refresh(self) -> None:
        """Take up any change to the body's mass, inertia, damping, gravity or factors."""
        if not self.removed and self.traits.refresh():
            self.owner.update(self)

    def announce(self, name: str) -> None:
        self.sim.events.post(getattr(self.handle, name), self.handle)
        if name == "on_lost":
            self.sim.events.defer(self._give_up, self.binding)

    def _bind(self, target: object) -> Binding:
        if isinstance(target, NodePath) and target and self.body.path.is_ancestor_of(target):
            raise FollowRigError(f"the target {target} moves with the body that is to chase it")
        binding = self.sim.shared(Targets).bind("target", target, self._target_gone)
        if isinstance(target, Target):
            target._impl.followed()
        return binding

    def _lever(self) -> tuple[float, ...]:
        """The control point in metres. Rounding noise would switch on the law's offset terms."""
        if self.control_point.length() < 1e-6:
            return 0.0, 0.0, 0.0
        scale = self.body.path.get_net_transform().get_scale()
        return tuple(x * s for x, s in zip(self.control_point, scale, strict=True))

    def _give_up(self, binding: Binding | None) -> None:
        if self.binding is not binding:
            return  # A callback has dealt with it.
        if self.drive.when_lost == "teleport":
            self.teleport()
        elif self.drive.when_lost == "release":
            self.release("lost")

    def release(self, why: str) -> None:
        self.retarget(None)
        self.sim.events.post(self.handle.on_released, self.handle, why)

    def _target_gone(self) -> None:
        self.release("target gone")
        if not callbacks_of(self.handle.on_released):
            self.sim.events.warn(f"{self.handle!r} lets go, because its target is gone")

    def _holder_gone(self) -> None:
        self.set_holder(None)
        self.owner.update(self)

    def _body_gone(self) -> None:
        self.release("body gone")
        self.remove()
