"""FloatingFollow: the user's handle on one follower."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, NodePath

from followrig.base.errors import FollowRigError, number, vector
from followrig.base.events import event
from followrig.base.spatial import length, rigid, turn_between
from followrig.bullet.traits import Traits
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.follow.drive import ClassicDrive, Drive
from followrig.kernel import drive_table
from followrig.targets.target import Binding, Target
from followrig.world.world import World, checked_world

_DEFAULT_DRIVE = Drive()
_LIMITS = {
    "speed": ("max_speed", "max_angular_speed"),
    "acceleration": ("max_acceleration", "max_angular_acceleration"),
    "force": ("max_force", "max_torque"),
}


class FloatingFollow:
    """Makes a dynamic body chase a target, by clamped changes of its velocity."""

    on_blocked = event()
    """Something has held the body back for a tenth of a second."""
    on_caught_up = event()
    """It had fallen behind, and is on its target again."""
    on_lost = event()
    """It has been too far off for too long. `drive.when_lost` says what happens next."""
    on_released = event()
    """It let go by itself. Callbacks also get why: "target gone", "body gone" or "lost"."""

    def __init__(
        self,
        world: World,
        body: NodePath,
        target: NodePath | Target,
        drive: Drive | ClassicDrive | None = None,
        *,
        control_point: Sequence[float] | LVecBase3f | None = None,
    ) -> None:
        self._world = checked_world(world)
        self._drive = _checked_drive(drive)
        self._body = world._bodies.track("body", body, dynamic=True)
        point = self._body.origin if control_point is None else control_point
        self._control_point = LPoint3f(*vector("control_point", point))
        rival = world._followers.of(self._body)
        if rival is not None and rival.target is not None:
            raise FollowRigError(f"the body {body} already has a follower: retarget or remove it")
        self._binding: Binding | None = self._bind(target)
        if rival is not None:
            rival.remove()

        self._strength = 1.0
        self._removed = False
        self._guarded = True
        """Whether it sweeps ahead when it is fast."""
        self._may_sleep = self._body.node.is_deactivation_enabled()
        self._traits = Traits(self._body)
        self._body.depend(self._body_gone)
        world._followers.add(self)

    def __repr__(self) -> str:
        return f"<FloatingFollow of {self._body.node.get_name()!r}>"

    @property
    def body(self) -> "NodePath[BulletRigidBodyNode]":
        return self._body.given

    @property
    def target(self) -> NodePath | Target | None:
        """What the body chases. With None it is a free body."""
        return self._binding.target if self._binding else None

    @target.setter
    def target(self, target: NodePath | Target | None) -> None:
        self._check_present()
        binding = None if target is None else self._bind(target)
        if self._binding:
            self._binding.release()
        self._binding = binding
        self._world._followers.update(self)

    @property
    def drive(self) -> Drive | ClassicDrive:
        return self._drive

    @drive.setter
    def drive(self, drive: Drive | ClassicDrive | None) -> None:
        self._check_present()
        self._drive = _checked_drive(drive)
        self._configure()

    @property
    def strength(self) -> float:
        """From 0, a free body, to 1. It scales all that the drive applies."""
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        self._check_present()
        strength, old = number("strength", strength, 0, 1), self._strength
        if strength != old:
            self._strength = strength
            self._configure()

    @property
    def control_point(self) -> LPoint3f:
        """The point, in the body's frame, that meets the target."""
        return LPoint3f(self._control_point)

    @control_point.setter
    def control_point(self, point: Sequence[float] | LVecBase3f) -> None:
        self._check_present()
        self._control_point = LPoint3f(*vector("control_point", point))
        self._configure()

    @property
    def error(self) -> float:
        """Metres from the control point to the target, or 0 with no target."""
        if self._binding is None:
            return 0.0
        point = self._body.path.get_mat(NodePath()).xform_point(self.control_point)
        return (self._binding.stepped_matrix.get_row3(3) - point).length()

    @property
    def angle_error(self) -> float:
        """Degrees between the body's rotation and the target's, or 0 with no target."""
        if self._binding is None:
            return 0.0
        poses = read_poses([self._body.path.get_mat(NodePath()), self._binding.stepped_matrix])
        if not np.isfinite(poses).all():
            return np.nan
        poses = rigid(poses)
        return float(np.degrees(length(turn_between(poses[..., :1], poses[..., 1:])).item()))

    @property
    def active(self) -> bool:
        """Whether it has a target, some strength, and a body that can move."""
        return self._binding is not None and self._strength > 0 and self._traits.dynamic

    @property
    def blocked(self) -> bool:
        """Whether something holds the body back at present."""
        return self._world._followers.blocked(self)

    @property
    def saturated(self) -> tuple[str, ...]:
        """The names of the drive's limits that held it back in the last step."""
        if isinstance(self._drive, ClassicDrive):
            return ()
        return tuple(
            name
            for kind, shares in self._world._followers.scales(self).items()
            for name, share in zip(_LIMITS[kind], shares, strict=True)
            if share < 1 - 1e-9
        )

    def teleport(self) -> None:
        """Put the body on its target at once. It takes up the target's motion next step."""
        self._check_present()
        if self._binding is None:
            raise FollowRigError(f"{self!r} has no target to teleport to")
        pose = read_poses([self._binding.matrix])
        if not np.isfinite(pose).all():
            return
        matrix, rotation = to_matrix(rigid(pose)[..., 0]), LQuaternionf()
        rotation.set_from_matrix(matrix.get_upper_3())
        position = matrix.xform_point(-LPoint3f(*self._offset()))
        self._body.path.set_pos_quat(NodePath(), position, rotation)
        self._body.node.set_linear_velocity((0, 0, 0))
        self._body.node.set_angular_velocity((0, 0, 0))
        self._world._followers.restart(self)

    def remove(self) -> None:
        """Stop for good. The body stays in the world, free."""
        if not self._removed:
            self.target = None
            self._removed = True
            self._body.undepend(self._body_gone)
            self._world._followers.discard(self)

    def _check_present(self) -> None:
        if self._removed:
            raise FollowRigError(f"{self!r} has been removed")

    def _bind(self, target: object) -> Binding:
        if (
            isinstance(target, NodePath)
            and not target.is_empty()
            and self._body.path.is_ancestor_of(target)
        ):
            raise FollowRigError(f"the target {target} moves with the body that is to chase it")
        binding = self._world._feeds.bind("target", target, self)
        if isinstance(target, Target):
            target._followed()
        return binding

    def _offset(self) -> tuple[float, ...]:
        """The control point in metres. Rounding noise would switch on the law's offset terms."""
        if self._control_point.length() < 1e-6:
            return 0.0, 0.0, 0.0
        scale = self._body.path.get_net_transform().get_scale()
        return tuple(x * s for x, s in zip(self._control_point, scale, strict=True))

    def _constants(self) -> list[float]:
        traits = self._traits.values
        if not self._guarded:
            traits = replace(traits, safe_travel=np.inf)
        h = self._world.step_size
        return drive_table.constants(self._drive, self._strength, traits, self._offset(), h)

    def _configure(self) -> None:
        self._world._followers.update(self)

    def _refresh(self) -> None:
        """Take up any change to the body's mass, inertia, damping, gravity or factors."""
        if not self._removed and self._traits.refresh():
            self._configure()

    def _tell(self, name: str) -> None:
        self._world._events.post(getattr(self, name), self)
        if name == "on_lost":
            self._world._events.defer(self._give_up, self._binding)

    def _give_up(self, binding: Binding | None) -> None:
        if self._binding is not binding:
            return  # A callback has dealt with it.
        if self._drive.when_lost == "teleport":
            self.teleport()
        elif self._drive.when_lost == "release":
            self.target = None
            self._world._events.post(self.on_released, self, "lost")

    def _target_gone(self) -> None:
        self.target = None
        self._world._events.post(self.on_released, self, "target gone")
        if not self.on_released._callbacks:
            self._world._events.warn(f"{self!r} lets go, because its target is gone")

    def _body_gone(self) -> None:
        self.remove()
        self._world._events.post(self.on_released, self, "body gone")


def _checked_drive(drive: object) -> Drive | ClassicDrive:
    if not isinstance(drive, Drive | ClassicDrive | None):
        raise FollowRigError(f"drive must be a Drive or a ClassicDrive, not {drive!r}")
    return drive or _DEFAULT_DRIVE
