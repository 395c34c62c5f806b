"""`Ragdoll`: the public handle on one physical character."""

import math
from collections.abc import Sequence

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import LVecBase3f, NodePath

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.spatial import cross, dot, to_world, turned
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.joints.ball_joint import Assembly
from followrig.ragdoll.bodies import MAX_WEAKNESS, Doll
from followrig.ragdoll.setup.parts import checked_amount
from followrig.ragdoll.setup.setup import DEFAULT_MASS, RagdollSetup
from followrig.ragdoll.setup.survey import scale_of
from followrig.ragdoll.state import MUSCLE, PIN
from followrig.ragdoll.system import Troupe, show_alone
from followrig.skeleton.skeleton import Skeleton
from followrig.world.world import World, checked_world

MAX_KICK = 1000.0
"""m/s that a hit may give the whole body."""

Vector = Sequence[float] | LVecBase3f


class Ragdoll:
    """Makes an Actor physical. The Actor is hidden and drives; `visible` shows the result."""

    on_hit = event()
    """A part was hit: also gets the joint's name, and the impulse in N s."""
    on_knocked_down = event()
    """Too weak to hold its pose, it has fallen away from the driver."""
    on_recovered = event()
    """It is back on the driver's pose, after being knocked down."""

    def __init__(
        self,
        world: World,
        actor: Actor,
        setup: RagdollSetup | None = None,
        *,
        mass: float | None = None,
    ) -> None:
        checked_world(world)
        skeleton = Skeleton.of(actor)
        mass = None if mass is None else checked_amount("mass", mass)
        if setup is None:
            setup = RagdollSetup.fit(actor, mass=mass or DEFAULT_MASS)
        elif not isinstance(setup, RagdollSetup):
            raise FollowRigError(f"setup must be a RagdollSetup, not {setup!r}")
        self._setup = setup._resized(scale_of(skeleton), mass)
        self._troupe: Troupe | None = Troupe.of(world)
        self._doll = Doll(world, skeleton, self._setup, self._troupe.changed)
        self._doll.parts.healing[:] = 1 / 1.5
        show_alone(self)
        self._troupe.add(self)

    @property
    def actor(self) -> Actor:
        """The driver: play clips on it and move it, as on any Actor."""
        return self._doll.skeleton.actor

    @property
    def visible(self) -> Actor:
        """The Actor that physics poses."""
        return self._doll.puppet.actor

    @property
    def bodies(self) -> dict[str, NodePath]:
        """The rigid bodies by joint name, the root part first."""
        pairs = zip(self._doll.names, self._doll.bodies, strict=True)
        return {name: body.given for name, body in pairs if body.alive}

    @property
    def setup(self) -> RagdollSetup:
        return self._setup

    @property
    def down(self) -> bool:
        """True from `on_knocked_down` until `on_recovered`."""
        return bool(self._doll.parts.down[0])

    @property
    def strength(self) -> float:
        """Sets `pin` and `muscle` together, from 0 (limp) to 1. Reads as their mean."""
        return (self.pin + self.muscle) / 2

    @strength.setter
    def strength(self, value: float) -> None:
        self.set_strength(None, number("strength", value, 0, 1))

    @property
    def pin(self) -> float:
        """How hard the parts follow the driver's pose in the world, from 0 to 1."""
        return self._mean(PIN)

    @pin.setter
    def pin(self, value: float) -> None:
        self.set_strength(None, pin=number("pin", value, 0, 1))

    @property
    def muscle(self) -> float:
        """How hard each part holds the driver's pose relative to its parent, from 0 to 1."""
        return self._mean(MUSCLE)

    @muscle.setter
    def muscle(self, value: float) -> None:
        self.set_strength(None, muscle=number("muscle", value, 0, 1))

    @property
    def blend(self) -> float:
        """What `visible` shows, from 0 (the driver's pose) to 1 (the physical one)."""
        return float(self._doll.parts.blend[0])

    @blend.setter
    def blend(self, value: float) -> None:
        self._doll.parts.blend[:] = number("blend", value, 0, 1)

    @property
    def toughness(self) -> float:
        """A hit of this many N s per kilogram takes all strength from the part that it strikes."""
        return self._doll.toughness

    @toughness.setter
    def toughness(self, value: float) -> None:
        self._doll.toughness = number("toughness", value, positive=True, infinite=True)

    @property
    def recovery_time(self) -> float:
        """Seconds for a part to regain all of its strength after a hit."""
        return 1 / float(self._doll.parts.healing[0])

    @recovery_time.setter
    def recovery_time(self, value: float) -> None:
        self._doll.parts.healing[:] = 1 / checked_amount("recovery_time", value)

    def set_strength(
        self,
        limb: str | None,
        strength: float | None = None,
        *,
        pin: float | None = None,
        muscle: float | None = None,
    ) -> None:
        """For the joint named `limb` and all below it, or with None for the whole body."""
        both = None if strength is None else number("strength", strength, 0, 1)
        pin = both if pin is None else number("pin", pin, 0, 1)
        muscle = both if muscle is None else number("muscle", muscle, 0, 1)
        parts = slice(None) if limb is None else self._limb(limb)
        for row, value in ((PIN, pin), (MUSCLE, muscle)):
            if value is not None:
                self._doll.parts.strength[row, parts] = value
        self._doll.stir()

    def strength_at(self, joint: str) -> tuple[float, float]:
        """The pin and muscle that act on a joint's part now, with hits taken off."""
        pin, muscle = self._doll.parts.power[:, self._part(joint)].tolist()
        return pin, muscle

    def hit(self, where: str | Vector, impulse: Vector) -> None:
        """Push with `impulse` (N s) at a joint or a point in the world, and weaken what is near."""
        doll = self._live()
        push = np.array(vector("impulse", impulse))
        size = math.hypot(*push)
        if size > MAX_KICK * doll.mass:
            raise FollowRigError(
                f"impulse must be at most {MAX_KICK * doll.mass:g} N s, not {impulse!r}"
            )
        if isinstance(where, str):
            point = doll.poses()[3, :, self._part(where)]
        else:
            point = np.clip(vector("where", where), -1e9, 1e9)
        nearness = doll.nearness(point)
        doll.push(nearness, push)
        weakness, weakening = doll.parts.weakness, doll.weakening(nearness, size)
        np.minimum(weakness + weakening, MAX_WEAKNESS, out=weakness)
        doll.startle(weakening)
        self._report_hit(int(nearness.argmax()), size)

    def move_driver(self) -> None:
        """Slide and turn the driver, at its own height, to where the body lies."""
        doll = self._driven()
        doll.skeleton.latest = doll.skeleton.read()
        acted, up = doll.driver_poses(), np.array(tuple(doll.world.up))[:, None]
        places = np.stack([acted[3] + to_world(doll.parts.centre, acted), doll.poses()[3]])
        weights = doll.parts.mass * [body.alive for body in doll.bodies] + 1e-12
        centres = (places @ weights / weights.sum())[..., None]
        # The turn about `up` that best lays the driver's parts on the body's (least squares).
        start, end = (flat - up * dot(flat, up) for flat in places - centres)
        angle = math.atan2(dot(cross(start, end), up)[0] @ weights, dot(start, end)[0] @ weights)
        pose = read_poses([self.actor.get_mat(NodePath())])
        pose[3] -= centres[0]
        pose = turned(pose, up * angle)
        pose[3] += centres[1] - up * dot(centres[1] - centres[0], up)
        self.actor.set_mat(NodePath(), to_matrix(pose[..., 0]))
        doll.skeleton.latest = doll.skeleton.read()
        doll.bind()

    def teleport(self) -> None:
        """Put the body on the driver's pose at once, at rest."""
        doll = self._driven()
        doll.skeleton.latest = doll.skeleton.read()
        doll.place()
        Assembly(doll.bodies, []).set_velocities(np.zeros((2, 3, len(doll.bodies))))
        doll.parts.level[:] = doll.parts.strength
        doll.parts.weakness[:] = doll.parts.shock[:] = 0
        show_alone(self)
        doll.bind()

    def remove(self) -> None:
        """Take the bodies and `visible` away, and show the driver again."""
        troupe, self._troupe = self._troupe, None
        if troupe is not None:
            troupe.discard(self)
            self._doll.close()

    def _live(self) -> Doll:
        if self._troupe is None:
            raise FollowRigError("this ragdoll has been removed")
        return self._doll

    def _driven(self) -> Doll:
        if not self._live().skeleton.alive:
            raise FollowRigError("this ragdoll's Actor has been cleaned up or removed")
        return self._doll

    def _mean(self, row: int) -> float:
        values = self._doll.parts.strength[row]
        return float(values[0] + (values - values[0]).mean())  # exact when all are the same

    def _part(self, joint: str) -> int:
        return self._doll.owners[self._doll.skeleton.index(joint)]

    def _limb(self, name: str) -> list[int]:
        """The parts at or below a joint, or else the one part that carries it."""
        skeleton = self._doll.skeleton
        top, parts = skeleton.index(name), []
        for part, joint in enumerate(self._doll.joint_numbers):
            while joint not in (top, -1):
                joint = skeleton.parents[joint]
            if joint == top:
                parts.append(part)
        return parts or [self._part(name)]

    def _report_hit(self, part: int, impulse: float) -> None:
        self._doll.parts.lying[:] = 0
        self._doll.world._impl.events.post(self.on_hit, self, self._doll.names[part], impulse)

    def _report_down(self, down: bool) -> None:
        self._doll.parts.down[:] = down
        self._doll.world._impl.events.post(
            self.on_knocked_down if down else self.on_recovered, self
        )
