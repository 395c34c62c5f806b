"""FloatingFollow: the user's handle on one follower."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVecBase3f, NodePath

from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.spatial import length, rigid, turn_between
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import read_poses
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.follower import Follower
from followrig.follow.system import Followers
from followrig.targets.target import Target
from followrig.world.contact_events import hit_event
from followrig.world.saved import remakes
from followrig.world.simulation import Simulation
from followrig.world.world import World, simulation_of

_DEFAULT_DRIVE = Drive()
_LIMITS = {
    "speed": ("max_speed", "max_angular_speed"),
    "acceleration": ("max_acceleration", "max_angular_acceleration"),
    "force": ("max_force", "max_torque"),
}


class FloatingFollow:
    """Makes a dynamic body chase a target, by clamped changes of its velocity.

    body = world.add_body(crate, mass=5)
    follower = FloatingFollow(world, body, target, Drive(max_force=500))
    follower.on_blocked.connect(print)
    """

    on_hit = hit_event(lambda self: (self._impl.sim, self._impl.body))
    """The body has begun to touch another. Callbacks also get the `Contact`, its own body first."""
    on_blocked = event()
    """Something has held the body back for a tenth of a second."""
    on_caught_up = event()
    """It had fallen behind, and is on its target again."""
    on_lost = event()
    """It has been too far off for too long. `drive.when_lost` says what happens next."""
    on_released = event()
    """It let go by itself. Callbacks also get why: "target gone", "body gone", "lost" or
    "teleported"."""

    def __init__(
        self,
        world: World,
        body: NodePath,
        target: NodePath | Target,
        drive: Drive | ClassicDrive | None = None,
        *,
        control_point: Sequence[float] | LVecBase3f | None = None,
        holder: NodePath | None = None,
        keep_offset: bool = False,
        through_level: bool = False,
    ) -> None:
        options = flag("keep_offset", keep_offset), flag("through_level", through_level)
        sim, drive = simulation_of(world), _checked_drive(drive)
        held = sim.bodies.track("body", body, dynamic=True)
        point = held.origin
        if control_point is not None:
            point = LPoint3f(*vector("control_point", control_point))
        base = None if holder is None else sim.bodies.track("holder", holder)
        if base is held:
            raise FollowRigError(f"the body {body} cannot be its own holder")
        if base and isinstance(drive, ClassicDrive):
            raise FollowRigError("a holder needs a Drive: a ClassicDrive has no reaction")
        rival = sim.followers.get(held)
        # A restore calls spawners while the followers that it will remove are still there.
        if rival is not None and rival.target is not None and not sim.saved.respawning:
            raise FollowRigError(f"the body {body} already has a follower: retarget or remove it")
        if target is None:
            raise FollowRigError(
                "target must be a NodePath, rig.target(...) or a JointTarget, not None"
            )
        self._impl = Follower(sim, self, held, target, drive, point, base, sim.shared(Followers))
        if rival is not None:
            rival.remove()
        sim.followers[held] = self
        self._impl.keep_offset, self._impl.through_level = options
        self._impl.take_offset()
        self._system.passages.add(self._impl)
        self._system.update(self._impl)

    def __repr__(self) -> str:
        return f"<FloatingFollow of {self._impl.body.node.get_name()!r}>"

    @property
    def body(self) -> "NodePath[BulletRigidBodyNode]":
        return self._impl.body.given

    @property
    def target(self) -> NodePath | Target | None:
        """What the body chases. With None it is a free body."""
        return self._impl.binding.target if self._impl.binding else None

    @target.setter
    def target(self, target: NodePath | Target | None) -> None:
        self._present().retarget(target)

    @property
    def drive(self) -> Drive | ClassicDrive:
        return self._impl.drive

    @drive.setter
    def drive(self, drive: Drive | ClassicDrive | None) -> None:
        if self._present().holder and isinstance(drive, ClassicDrive):
            raise FollowRigError("a holder needs a Drive: a ClassicDrive has no reaction")
        self._impl.drive = _checked_drive(drive)
        self._system.update(self._impl)

    @property
    def strength(self) -> float:
        """From 0, a free body, to 1. It scales all that the drive applies."""
        return self._impl.strength

    @strength.setter
    def strength(self, strength: float) -> None:
        self._present()
        strength, old = number("strength", strength, 0, 1), self._impl.strength
        if strength != old:
            self._impl.strength = strength
            if not old:
                self._impl.take_offset()
            self._system.update(self._impl)

    @property
    def keep_offset(self) -> bool:
        """Whether it holds the body as that stood to the target, when it last took hold."""
        return self._impl.keep_offset

    @keep_offset.setter
    def keep_offset(self, keep: bool) -> None:
        self._present().keep_offset = flag("keep_offset", keep)
        self._impl.take_offset()
        self._system.update(self._impl)

    @property
    def through_level(self) -> bool:
        """Whether the body passes through all static bodies while it is driven."""
        return self._impl.through_level

    @through_level.setter
    def through_level(self, through: bool) -> None:
        self._present().through_level = flag("through_level", through)
        self._system.update(self._impl)

    @property
    def control_point(self) -> LPoint3f:
        """The point, in the body's frame, that meets the target."""
        return LPoint3f(self._impl.control_point)

    @control_point.setter
    def control_point(self, point: Sequence[float] | LVecBase3f) -> None:
        self._present().move_control_point(LPoint3f(*vector("control_point", point)))
        self._system.update(self._impl)

    @property
    def error(self) -> float:
        """Metres from the control point to the target, or 0 with no target."""
        if self._impl.binding is None:
            return 0.0
        point = self._impl.body.path.get_mat(NodePath()).xform_point(self.control_point)
        return (self._impl.goal(self._impl.binding.stepped_matrix).get_row3(3) - point).length()

    @property
    def angle_error(self) -> float:
        """Degrees between the body's rotation and the target's, or 0 with no target."""
        if self._impl.binding is None:
            return 0.0
        goal = self._impl.goal(self._impl.binding.stepped_matrix)
        poses = read_poses([self._impl.body.path.get_mat(NodePath()), goal])
        if not np.isfinite(poses).all():
            return np.nan
        poses = rigid(poses)
        return float(np.degrees(length(turn_between(poses[..., :1], poses[..., 1:])).item()))

    @property
    def active(self) -> bool:
        """Whether it has a target, some strength, and a body that can move."""
        return self._impl.active

    @property
    def blocked(self) -> bool:
        """Whether something holds the body back at present."""
        return self._system.blocked(self._impl)

    @property
    def saturated(self) -> tuple[str, ...]:
        """The names of the drive's limits that held it back in the last step."""
        if isinstance(self._impl.drive, ClassicDrive):
            return ()
        return tuple(
            name
            for kind, shares in self._system.scales(self._impl).items()
            for name, share in zip(_LIMITS[kind], shares, strict=True)
            if share < 1 - 1e-9
        )

    def teleport(self) -> None:
        """Put the body on its target at once, with what is joined to it. It takes up the target's
        motion next step."""
        self._present()
        if self._impl.binding is None:
            raise FollowRigError(f"{self!r} has no target to teleport to")
        self._impl.teleport()

    def remove(self) -> None:
        """Stop for good. The body stays in the world, free."""
        self._impl.remove()

    @property
    def _system(self) -> Followers:
        return cast(Followers, self._impl.owner)

    def _present(self) -> Follower:
        if self._impl.removed:
            raise FollowRigError(f"{self!r} has been removed")
        return self._impl


@remakes("follower")
def _remake(
    sim: Simulation, ends: tuple[Body, NodePath | Target | None], handle: FloatingFollow | None
) -> Follower:
    """Its settings are loaded next."""
    (body, target), system = ends, sim.shared(Followers)
    handle = sim.followers[body] = handle or FloatingFollow.__new__(FloatingFollow)
    follower = Follower(sim, handle, body, target, _DEFAULT_DRIVE, LPoint3f(), None, system)
    handle._impl = follower
    system.update(follower)
    if "on_hit" in vars(handle):
        handle.on_hit  # noqa: B018 - Looking it up has it listen to the body.
    return follower


def _checked_drive(drive: object) -> Drive | ClassicDrive:
    if not isinstance(drive, Drive | ClassicDrive | None):
        raise FollowRigError(f"drive must be a Drive or a ClassicDrive, not {drive!r}")
    return drive or _DEFAULT_DRIVE
