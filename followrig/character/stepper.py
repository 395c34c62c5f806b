"""A walker's part in the step."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.base.vectors import (
    NOTHING,
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    distance,
    dot,
    easing,
    level_axes,
    norm,
    scaled,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.bullet.feeler import Impact
from followrig.character.appearance import Action, Facing
from followrig.character.capsule import NEAR, ROUNDING, TOUCH, Capsule
from followrig.character.ground import LITTER, GroundHit, GroundProbe, Support
from followrig.character.ledge import LedgeClimb, find_ledge
from followrig.character.locomotion import CONTACT, HOP, STANDARD_GRAVITY, Locomotion, StepInput
from followrig.character.overhangs import duck
from followrig.character.settings import PUSH_SHARE, WalkerSettings, crouch_height

LEANS = 0.05
"""The part along up beyond which a wall's normal leans back."""


@runtime_checkable
class Ride(Protocol):
    """What a walker hangs on, and passes its intents to."""

    @property
    def pivot(self) -> LPoint3f: ...
    def pump(self, direction: LVector3f, /) -> None: ...
    def climb(self, rate: float, /) -> None: ...
    def jump(self) -> None: ...
    def release(self) -> None: ...


@dataclass
class CharacterState:
    """All that a walker's next step depends on, besides its capsule and its settings."""

    facing: Facing
    support: Support = field(default_factory=Support)
    locomotion: Locomotion = field(default_factory=Locomotion)
    action: Action = field(default_factory=Action)
    wish: Vector = ZERO
    climb: float = 0.0
    ledge: LedgeClimb | None = None
    impact: float = 0.0
    """m/s at which it hit something in the last step."""
    down: bool = False
    """Whether a ragdoll has taken over, and the capsule only goes with it."""
    rising: bool = False
    """Whether that is getting up: the capsule is solid again, but takes no intents."""
    aim: Vector = ZERO
    """The level unit vector that it is to face along. With zero, it faces its travel."""
    ducks: bool = False
    crouching: bool = False
    """Whether it is asked to crouch, and whether it does."""
    stumbling: bool = False
    """Whether the ragdoll that has taken over is still on its feet."""

    def __post_init__(self) -> None:
        # Compiled code would write through a None, which a damaged snapshot could hold.
        parts = self.facing, self.support, self.action, self.locomotion and self.locomotion.strain
        if None in parts:
            raise ValueError("a part of a walker's state is missing")

    @property
    def ground(self) -> Body | None:
        return self.support.ground


saved("walker.state")(CharacterState)


class Stepper:
    """It looks round in `prepare`, sets its velocity in `drive`, and turns in `finish`."""

    def __init__(self, handle: Any, capsule: Capsule, settings: WalkerSettings) -> None:
        self.sim, self.handle, self.capsule, self.settings = capsule.sim, handle, capsule, settings
        up = capsule.up
        forward = capsule.ahead_of(-capsule.plane if capsule.in_plane else level_axes(up)[0])
        self.state = CharacterState(Facing(forward, forward, up))
        self.ride: Ride | None = None
        self.pivot = capsule.picture.attach_new_node("facing")
        """At the capsule's centre, as it is drawn."""
        self._probe = GroundProbe(capsule, self.state.support)
        self.drop_caches()

    def drop_caches(self) -> None:
        """These are worked out anew in each step."""
        self._ground: GroundHit | None = None
        self._near: list[Impact] = []
        self._carried = self._meant = self._gravity = ZERO
        self._strength = 0.0

    @property
    def grounded(self) -> bool:
        return self.state.locomotion.grounded

    @property
    def down(self) -> bool:
        return self.state.down

    @property
    def in_control(self) -> bool:
        state = self.state
        return not (state.down or state.rising or state.ledge)

    def prepare(self) -> None:
        """Look round before any drive has set a velocity, which contacts may yet undo."""
        capsule, probe, state = self.capsule, self._probe, self.state
        if self.ride is not None:
            self.ride.pump(LVector3f(*state.wish))
            self.ride.climb(state.climb)
        capsule.stand_up()
        if state.crouching and not state.ducks:
            self.crouch(False)
        motion = state.locomotion
        step_height: float = self.settings.step_height
        gravity: Vector = capsule.gravity
        ground, near, h = None, [], capsule.step_size
        if not state.down and state.ledge is None:
            above, near = step_height + 0.01, capsule.touching(NEAR)
            below = above + (norm(capsule.velocity) + norm(gravity) * h) * h
            slope: float = self.settings.max_slope
            ground = probe.find(above + motion.sunk, below, slope, _touching(near))
        probe.stand_on(ground, step_height if motion.grounded else CONTACT)
        self._ground, self._near, self._gravity = ground, near, gravity
        self._carried = probe.velocity()

    def drive(self) -> None:
        capsule, state, settings, gravity = self.capsule, self.state, self.settings, self._gravity
        h = capsule.step_size
        force, weight = settings.push_force, norm(gravity) or STANDARD_GRAVITY
        self._strength = (PUSH_SHARE * weight if force is None else force / capsule.mass) * h
        if not state.locomotion.grounded and self.in_control:
            self._reach_for_ledge()
        if state.down:
            velocity = along(capsule.velocity, gravity, -h)
        elif state.ledge is not None:
            state.locomotion.ground_velocity = state.ledge.carried(h)
            velocity = along(state.ledge.velocity(capsule, settings), gravity, -h)
            velocity = velocity + state.locomotion.ground_velocity
        else:
            velocity = self._move()
        capsule.velocity, self._meant = velocity, along(velocity, gravity, h)
        if not state.down:
            capsule.guard(velocity)

    def finish(self) -> None:
        capsule, state, motion, meant = self.capsule, self.state, self.state.locomotion, self._meant
        velocity: Vector = capsule.velocity
        h, impact, load = capsule.step_size, 0.0, ZERO
        if distance(velocity, meant) > ROUNDING:
            impact, load = capsule.blow(meant, velocity - meant)
        impact, last_impact = max(motion.landed or 0.0, impact), state.impact
        state.impact = impact
        motion.strain.feel(load if load is ZERO or self.in_control else ZERO, self._strength, h)
        if motion.lift or norm(motion.nudge):
            capsule.velocity = velocity = motion.momentum(velocity, meant, capsule.up)
        if capsule.in_plane:
            capsule.keep_in_plane()
        if state.ledge is not None:
            self._check_ledge(state.ledge)
            velocity = capsule.velocity
        travel = (capsule.velocity if capsule.in_plane else velocity) - motion.ground_velocity
        self._turn(travel, easing(h, self.settings.turn_time))
        length = self._rope_length()
        state.action.update(self._action(travel, length), travel, length, state.climb, h)
        if motion.landed is not None:
            self._post("on_landed", motion.landed)
        if motion.jumped:
            self._post("on_jumped")
        if impact and impact >= self.settings.crash_speed > last_impact:
            self._post("on_crashed", impact)

    def pose(self) -> None:
        capsule, facing = self.capsule, self.state.facing
        rotation = capsule.rotation(facing.forward)
        if distance(facing.upright, capsule.up) > NOTHING:
            rotation *= facing.tilt(capsule.up)
        # Setting it relative to the top would have Panda3D invert and compose whole transforms.
        above = capsule.body.path.get_net_transform().get_norm_quat()
        self.pivot.set_quat(rotation * above.conjugate())

    def crouch(self, ducks: bool) -> None:
        """It stands again only where there is room."""
        state, room = self.state, self.capsule.has_headroom
        state.ducks = ducks
        if ducks != state.crouching and (ducks or room(state.locomotion.sunk, self._is_ceiling)):
            state.crouching = ducks
            self.fit_capsule()

    def fit_capsule(self) -> None:
        settings = self.settings
        self.capsule.set_height(
            crouch_height(settings) if self.state.crouching else settings.height
        )

    def _is_ceiling(self, node: PandaNode) -> bool:
        return self.capsule.stopped_by(node) and not self._probe.is_loose(node, LITTER)

    def _turn(self, travel: Vector, share: float) -> None:
        capsule, state = self.capsule, self.state
        facing, motion = state.facing, state.locomotion
        wish, aims, yaw = state.wish, norm(state.aim) > 0, state.support.yaw
        if yaw and motion.grounded and not (capsule.in_plane or aims):
            facing.swivel(yaw, capsule.up)
        if not self.in_control:
            travel = wish = ZERO
        elif aims or motion.stagger:
            travel, wish = ZERO, state.aim if aims else wish
        facing.turn(travel, wish, capsule.up, capsule.handedness, share)
        facing.lean(self._lean(), capsule.up, share)

    def _interrupt(self) -> None:
        """End whatever it was doing."""
        self._drop_ropes()
        self.state.locomotion, self.state.ledge = Locomotion(), None

    def _move(self) -> Vector:
        """The velocity for a step of running, flying or swinging, before gravity is added."""
        capsule, probe, state, ground = self.capsule, self._probe, self.state, self._ground
        motion, near, h = state.locomotion, self._near, capsule.step_size
        platform = state.support.platform
        if platform is not None and platform.node.is_kinematic():
            self._carried = probe.velocity()  # It has only now got this step's.
        runs, steers, swings = self._control()
        banks = _banks(capsule, near, ground)
        now = StepInput(
            self.settings,
            h,
            capsule.up,
            self._gravity,
            ground,
            self._carried,
            banks,
            ZERO if state.rising else state.wish,
            self._strength,
            runs,
            steers,
            swings,
        )
        velocity, shift = motion.step(capsule.velocity, now), probe.shift()
        if ground is not None and motion.grounded:
            probe.press(ground)
            motion.nudge = shift if shift is ZERO else shift / h
        if self.ride is None:
            velocity = motion.cap(self._swing(velocity, now), now)
        if motion.grounded or not now.swings:
            move = scaled(along(velocity - motion.ground_velocity, now.gravity, h), h)
            if norm(move) > 1e-4 if motion.grounded else dot(move, now.up) > 0:
                ahead = capsule.sweep_head(move, probe.is_firm)
                near = near if ahead is None else [*near, ahead]
            if near:
                velocity = duck(capsule, probe, motion, near, velocity, now)
        return velocity if motion.nudge is ZERO else velocity + motion.nudge

    def _reach_for_ledge(self) -> None:
        """Catch an edge that it heads for, and that the jump alone would not get it over."""
        settings = self.settings
        if settings.ledge_reach and not self._control()[2]:
            motion, up = self.state.locomotion, self.capsule.up
            rise = max(dot(self.capsule.velocity - motion.ground_velocity, up), 0.0)
            to_come = rise * rise / (2 * norm(self.capsule.gravity) or 1e-9)
            self._climb_ledge(self.state.wish, to_come, settings.ledge_reach)

    def _climb_ledge(self, direction: Vector, lowest: float, highest: float) -> bool:
        heights, direction = (lowest + self.settings.step_height, highest), unit(direction, 0.05)
        ledge = find_ledge(self.capsule, self._probe, self.settings, direction, heights)
        if ledge:
            self._interrupt()
            self.state.ledge, self.state.facing.heading = ledge, ledge.inward
        return ledge is not None

    def _check_ledge(self, ledge: LedgeClimb) -> None:
        capsule, motion = self.capsule, self.state.locomotion
        motion.grounded, goes_on = ledge.advance(capsule, self.settings)
        if not goes_on:
            self.state.ledge, capsule.velocity = None, motion.ground_velocity
            motion.rise = dot(motion.ground_velocity, capsule.up)
            self.state.support.ground = ledge.top.body

    def _action(self, travel: Vector, rope_length: float) -> str:
        state = self.state
        if not self.in_control:
            return "ledge" if state.ledge else "stumble" if state.stumbling else "down"
        if rope_length and not self.grounded:
            hops = state.locomotion.since_ground < HOP and state.action.name in ("idle", "run")
            return state.action.name if hops else "hang"
        return state.action.moving(state.locomotion, travel, self.capsule.up)

    def rope_pivot(self) -> Vector | None:
        """Where the rope that it is on next bends or is tied."""
        return as_vector(self.ride.pivot) if self.ride else None

    def _rope_length(self) -> float:
        """Metres, or 0 if it is on no rope."""
        return norm(as_vector(self.ride.pivot) - self.capsule.centre) if self.ride else 0.0

    def _post(self, name: str, *details: object) -> None:
        self.sim.events.post(getattr(self.handle, name), self.handle, *details)

    def _drop_ropes(self) -> None:
        if self.ride:
            self.ride.release()

    def _control(self) -> tuple[bool, bool, bool]:
        """Whether it runs, steers and swings in this step: see `StepInput`."""
        return not self.ride, not self.ride, bool(self.ride)

    def _swing(self, velocity: Vector, now: StepInput) -> Vector:
        """A subclass's say in the velocity."""
        return velocity

    def _lean(self) -> Vector:
        """The way that the model's head should point: up any rope that it hangs on."""
        if self.ride is None:
            return self.capsule.up
        return unit(as_vector(self.ride.pivot) - self.capsule.centre)


def _touching(near: list[Impact]) -> list[Impact]:
    return [hit for hit in near if hit.distance <= TOUCH]


def _banks(capsule: Capsule, near: list[Impact], ground: GroundHit | None) -> list[Vector]:
    """See `StepInput`."""
    walls = [hit.normal for hit in _touching(near)]
    if ground is not None and ground.bank is not None:
        walls.append(ground.bank)
    walls = [unit(across(wall, capsule.plane)) for wall in walls]
    return [wall for wall in walls if dot(wall, capsule.up) > LEANS]
