"""`Ragdoll`: the public handle on one physical character."""

import math
from collections.abc import Sequence

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import BitMask32, LVecBase3f, NodePath

from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.bullet.filters import checked_mask
from followrig.ragdoll import getting_up
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance import recovery
from followrig.ragdoll.figure import PHYSICAL
from followrig.ragdoll.setup.parts import checked_amount
from followrig.ragdoll.setup.setup import DEFAULT_MASS, RagdollSetup, setup_of, suited
from followrig.ragdoll.state import MUSCLE, PIN
from followrig.ragdoll.system import Ragdolls
from followrig.skeleton.posing import Posed, Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.teleports import teleport
from followrig.world.world import World, simulation_of

MAX_HIT_SPEED = 1000.0
"""m/s that a hit may give the whole body."""

Vector = Sequence[float] | LVecBase3f


class Ragdoll:
    """Makes an Actor physical. The Actor is hidden and drives; `visible` shows the result.

    ragdoll = Ragdoll(world, actor, mass=80)
    ragdoll.hit("Chest", (0, 200, 0))
    ragdoll.strength = 0
    """

    on_hit = event()
    """A part was hit: also gets the joint's name, and the impulse in N s."""
    on_stumbled = event()
    """A shove has taken it off its pins, and it steps to catch itself."""
    on_steadied = event()
    """It has caught itself, and the driver has been moved to where it stands."""
    on_knocked_down = event()
    """Too weak to hold its pose, it has fallen away from the driver."""
    on_recovered = event()
    """It is back on the driver's pose, after being knocked down."""

    def __init__(
        self,
        world: World,
        actor: Actor | Posed,
        setup: RagdollSetup | None = None,
        *,
        mass: float | None = None,
        mask: BitMask32 | int | None = None,
    ) -> None:
        sim = simulation_of(world)
        if not isinstance(actor, NodePath):
            actor = sim.shared(Posing).driver_of(actor)[0].actor
        skeleton = sim.shared(Posing).skeleton_for(Skeleton.of(actor))
        if sim.shared(Belonging).figure_at(actor.node()) and not sim.saved.respawning:
            raise FollowRigError(
                f"the Actor {actor.name!r} already has a ragdoll: remove that first"
            )
        mass = None if mass is None else checked_amount("mass", mass)
        bits = None if mask is None else checked_mask("mask", mask)
        if setup is None:
            setup = RagdollSetup.fit(actor, mass=mass or DEFAULT_MASS)
        elif not isinstance(setup, RagdollSetup):
            raise FollowRigError(f"setup must be a RagdollSetup, not {setup!r}")
        blueprint = suited(setup, skeleton, mass)
        self._setup, self._system = setup_of(blueprint), sim.shared(Ragdolls)
        self._impl = Articulation(sim, self, skeleton, blueprint, self._system, bits)
        self._parts = self._impl.state.parts
        self.recovery_time = 1.5
        self._system.add(self._impl, self)

    @property
    def actor(self) -> Actor:
        """The driver: play clips on it and move it, as on any Actor."""
        return self._impl.skeleton.actor

    @property
    def visible(self) -> Actor:
        """The Actor that physics poses."""
        return self._impl.stack.visible

    @property
    def bodies(self) -> dict[str, NodePath]:
        """The rigid bodies by joint name, the root part first."""
        if figure := self._system.figures.get(self._impl):
            figure.wake_up()
        pairs = zip(self._impl.names, self._impl.bodies, strict=True)
        return {name: body.given for name, body in pairs if body.alive}

    @property
    def setup(self) -> RagdollSetup:
        return self._setup

    @property
    def enabled(self) -> bool:
        """While False it has no physics, and `visible` shows the driver's own pose."""
        return self._impl.state.enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._system.figures[self._driven()].standby.switch(flag("enabled", value))

    @property
    def down(self) -> bool:
        """True from `on_knocked_down` until `on_recovered`."""
        return bool(self._parts.down[0])

    @property
    def stumbling(self) -> bool:
        """True from `on_stumbled` until it steadies itself, falls, or loses its strength."""
        return self._impl.state.stumbling

    @property
    def assist(self) -> float:
        """The most outside help in a stumble, as a share of its weight. 0 is pure physics."""
        return self._impl.state.assist

    @assist.setter
    def assist(self, value: float) -> None:
        self._impl.state.assist = number("assist", value, 0, 1)

    @property
    def get_up_clips(self) -> tuple[str, ...]:
        """The clips that it gets up by, when it does so by itself. One is enough."""
        return self._impl.state.get_up_clips

    @get_up_clips.setter
    def get_up_clips(self, clips: str | Sequence[str] | None) -> None:
        if not (clips is None or isinstance(clips, Sequence)):
            raise FollowRigError(f"get_up_clips must be a clip's name or a list, not {clips!r}")
        names = [clips] if isinstance(clips, str) else clips or ()
        self._impl.state.get_up_clips = self._clips(names)

    @property
    def face_up(self) -> bool:
        """Whether its belly faces upward at all, as when it lies on its back."""
        return getting_up.face_up(self._live()) if self.enabled else False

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
        return float(self._parts.blend[0])

    @blend.setter
    def blend(self, value: float) -> None:
        blend, before = number("blend", value, 0, 1), self.blend
        self._parts.blend[:] = blend
        if (blend > PHYSICAL) != (before > PHYSICAL):
            self._impl.belonging.note_change()

    @property
    def toughness(self) -> float:
        """A hit of this many N s per kilogram takes all strength from the part that it strikes."""
        return self._impl.state.toughness

    @toughness.setter
    def toughness(self, value: float) -> None:
        self._impl.state.toughness = number("toughness", value, positive=True, infinite=True)

    @property
    def recovery_time(self) -> float:
        """Seconds for a part to regain all of its strength after a hit."""
        return 1 / float(self._parts.healing[0])

    @recovery_time.setter
    def recovery_time(self, value: float) -> None:
        self._parts.healing[:] = 1 / checked_amount("recovery_time", value)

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
                self._parts.strength[row, parts] = value
        self._impl.strength_changed()

    def strength_at(self, joint: str) -> tuple[float, float]:
        """The pin and muscle that act on a joint's part now, with hits taken off."""
        pin, muscle = self._parts.power[:, self._part(joint)].tolist()
        return pin, muscle

    def hit(self, where: str | Vector, impulse: Vector) -> None:
        """Push with `impulse` (N s) at a joint or a point in the world, and weaken what is near."""
        impl, push = self._physical(self._live()), np.array(vector("impulse", impulse))
        if math.hypot(*push) > (max_impulse := MAX_HIT_SPEED * impl.mass):
            raise FollowRigError(f"impulse must be at most {max_impulse:g} N s, not {impulse!r}")
        if isinstance(where, str):
            impl.hit(impl.poses()[3, :, self._part(where)], push)
        else:
            impl.hit(np.clip(vector("where", where), -1e9, 1e9), push)

    def move_driver(self) -> None:
        """Slide and turn the driver, at its own height, to where the body lies."""
        getting_up.move_driver(self._physical(self._driven()))

    def knock_down(self, seconds: float = 1.5) -> None:
        """Go limp at once. After so many seconds, strength comes back as it does after a hit."""
        self._physical(self._live()).stun(number("seconds", seconds, 0))

    def get_up(self, face_up_clip: str | None = None, face_down_clip: str | None = None) -> None:
        """Regain all strength, and get up where it lies: by these clips, or else by `get_up_clips`,
        or else with none. `on_recovered` follows."""
        impl = self._physical(self._driven())
        given = self._clips([clip for clip in (face_up_clip, face_down_clip) if clip is not None])
        self._parts.strength[:], self._parts.weakness[:] = 1, 0
        impl.strength_changed()
        impl.state.resume = None
        if given:
            recovery.get_up(impl, given if self.face_up else given[::-1])
        else:
            recovery.come_round(impl)

    def teleport(self) -> None:
        """Put the body on the driver's pose at once, at rest, with all that it holds or wears."""
        impl = self._driven()
        teleport(impl.sim, self._system.figures[impl], impl.go_to_driver)

    def remove(self) -> None:
        """Take the bodies and `visible` away, and show the driver again."""
        self._system.discard(self._impl)

    def _live(self) -> Articulation:
        if self._impl not in self._system.members:
            raise FollowRigError("this ragdoll has been removed")
        return self._impl

    def _driven(self) -> Articulation:
        if not self._live().skeleton.alive:
            raise FollowRigError("this ragdoll's Actor has been cleaned up or removed")
        return self._impl

    def _physical(self, impl: Articulation) -> Articulation:
        if not impl.state.enabled:
            raise FollowRigError("this ragdoll is not enabled: set its `enabled` to True first")
        return impl

    def _clips(self, names: Sequence[object]) -> tuple[str, ...]:
        known = self._driven().skeleton.actor.getAnimNames()
        for name in names:
            if not (isinstance(name, str) and name in known):
                raise FollowRigError(f"the Actor has no clip {name!r}; it has {sorted(known)}")
        return tuple(map(str, names))

    def _mean(self, row: int) -> float:
        values = self._parts.strength[row]
        return float(values[0] + (values - values[0]).mean())  # exact when all are the same

    def _part(self, joint: str) -> int:
        return self._impl.owners[self._impl.skeleton.index(joint)]

    def _limb(self, name: str) -> list[int]:
        """The parts at or below a joint, or else the one part that carries it."""
        skeleton = self._impl.skeleton
        top, joints = skeleton.index(name), self._impl.joint_numbers
        parts = [part for part, joint in enumerate(joints) if top in skeleton.ancestors(joint)]
        return parts or [self._part(name)]
