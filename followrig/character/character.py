"""A walker's part in the step."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base import vectors
from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    distance,
    dot,
    easing,
    norm,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.bullet.queries import Hit
from followrig.character.capsule import NEAR, ROUNDING, TOUCH, Capsule
from followrig.character.facing import Facing
from followrig.character.figure import PlayerFigure
from followrig.character.ground import LITTER, GroundHit, GroundProbe
from followrig.character.ledge import LedgeClimb, find_ledge
from followrig.character.locomotion import CONTACT, HOP, STANDARD_GRAVITY, Locomotion, StepInput
from followrig.character.overhangs import duck
from followrig.character.settings import WalkerSettings, crouch_height, push_acceleration
from followrig.character.state import CharacterState, Ride
from followrig.rope.pendulum.pendulum_rope import PendulumRope
from followrig.rope.pendulum.system import PendulumSystem
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.teleports import teleport
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

LEANS = 0.05
"""The part along up beyond which a wall's normal leans back."""

STAGGER_TIME = 0.3
"""Seconds."""

ROOM = 0.3
"""Metres by which it may be moved, to find the room to stand up."""


@saved("walker")
class SavedWalker(NamedTuple):
    settings: WalkerSettings
    state: CharacterState
    up: Vector
    rope: PendulumSystem | None


class Characters(System):
    """A world's characters, by the capsule of each: for ragdolls and cameras to find them."""

    feature = Feature.WALKERS

    def __init__(self, sim: Simulation) -> None:
        self.of: dict[Body, Character] = {}


class Character(System):
    feature = Feature.WALKERS
    kind = "walker"
    label = "a walker"
    # Worked out anew in each step:
    _ground: GroundHit | None
    _near: list[Hit]
    _carried: Vector
    _meant: Vector

    def __init__(
        self, handle: Any, capsule: Capsule, settings: WalkerSettings, model: NodePath | None
    ) -> None:
        self.sim, self.handle, self.capsule, self.settings = capsule.sim, handle, capsule, settings
        up = capsule.up
        forward = capsule.ahead_of(
            -capsule.plane if capsule.plane.any() else vectors.level_axes(up)[0]
        )
        self.state = CharacterState(Facing(forward, forward, up))
        self.ride: Ride | None = None
        self.grip: LPoint3f | None = None
        """Where its limbs show a hand on the rope, which is then drawn to there."""
        self._probe = GroundProbe(capsule, self.state.support)
        self.drop_caches()
        self.pivot = capsule.picture.attach_new_node("facing")
        """At the capsule's centre, as it is drawn."""
        if model is not None:
            model.reparent_to(stand := self.pivot.attach_new_node("feet"))
            stand.set_pos(LVector3f(*capsule.axes.up) * -capsule.stature)
        self.pose()
        capsule.body.depend(self._gone)
        self.sim.shared(Characters).of[capsule.body] = self
        self.figure = PlayerFigure(self)
        self.sim.shared(Belonging).add_figure(self.figure)
        self.sim.add(self)
        self.sim.saved.add(self)

    @property
    def grounded(self) -> bool:
        return self.state.locomotion.grounded

    @property
    def down(self) -> bool:
        return self.state.down

    @property
    def in_control(self) -> bool:
        return not (self.state.down or self.state.rising or self.state.ledge)

    @property
    def paused(self) -> bool:
        """Whether the world is paused, and is not being stepped by hand."""
        return bool(self.sim.world.paused) and not self._stepping

    def read_frame(self, end: float) -> None:
        self._stepping = True

    def prepare(self) -> None:
        """Look round before any drive has set a velocity, which contacts may yet undo."""
        capsule, state, settings, h = self.capsule, self.state, self.settings, self.sim.step_size
        if self.ride:
            self.ride.pump(LVector3f(*state.wish))
            self.ride.climb(state.climb)
        capsule.stand_up()
        if state.crouching and not state.ducks:
            self.crouch(False)
        motion, probe = state.locomotion, self._probe
        self._ground, self._near, self._gravity = None, [], capsule.gravity
        if not (state.down or state.ledge):
            above, self._near = settings.step_height + 0.01, capsule.touching(NEAR)
            below = above + (norm(capsule.velocity) + norm(self._gravity) * h) * h
            touching = self._touching if self._near else []
            self._ground = probe.find(above + motion.sunk, below, settings.max_slope, touching)
        probe.stand_on(self._ground, settings.step_height if motion.grounded else CONTACT)
        self._carried = probe.velocity()

    def drive(self) -> None:
        capsule, state, h = self.capsule, self.state, self.sim.step_size
        gravity: Vector = self._gravity
        self._strength = push_acceleration(self.settings, norm(gravity) or STANDARD_GRAVITY) * h
        if not state.locomotion.grounded and self.in_control:
            self._reach_for_ledge()
        if state.down:
            velocity = along(capsule.velocity, gravity, -h)
        elif state.ledge:
            state.locomotion.ground_velocity = state.ledge.carried(h)
            velocity = along(state.ledge.velocity(capsule, self.settings), gravity, -h)
            velocity = velocity + state.locomotion.ground_velocity
        else:
            velocity = self._move()
        capsule.velocity, self._meant = velocity, along(velocity, gravity, h)
        if not state.down:
            capsule.guard(velocity)

    def finish(self) -> None:
        capsule, state, motion = self.capsule, self.state, self.state.locomotion
        h: float = self.sim.step_size
        velocity: Vector = capsule.velocity
        impact, load = 0.0, ZERO
        if distance(velocity, self._meant) > ROUNDING:
            impact, load = capsule.blow(self._meant, velocity - self._meant)
        crashed = state.impact >= self.settings.crash_speed
        state.impact = max(motion.landed or 0.0, impact)
        motion.strain.feel(load if load is ZERO or self.in_control else ZERO, self._strength, h)
        if motion.lift or motion.nudge.any():
            capsule.velocity = velocity = motion.momentum(velocity, self._meant, capsule.up)
        if capsule.in_plane:
            capsule.keep_in_plane()
        if state.ledge:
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
        if state.impact >= self.settings.crash_speed and not crashed:
            self._post("on_crashed", state.impact)

    def pose(self) -> None:
        capsule, facing = self.capsule, self.state.facing
        rotation = capsule.rotation(facing.forward)
        if distance(facing.upright, capsule.up) > vectors.NOTHING:
            rotation *= facing.tilt(capsule.up)
        # Setting it relative to the top would have Panda3D invert and compose whole transforms.
        above = capsule.body.path.get_net_transform().get_norm_quat()
        self.pivot.set_quat(rotation * above.conjugate())

    def draw(self) -> None:
        self._stepping = False

    def save(self) -> Any:
        rope = self.ride._impl if isinstance(self.ride, PendulumRope) else None
        return SavedWalker(self.settings, self.state, self.capsule.up, rope)

    def load(self, record: Any) -> None:
        self.settings, state, self.capsule.up, rope = record
        self._set_down(state.down)
        self.state, self._probe.state, self.ride = state, state.support, rope and rope.handle
        self.fit_capsule()
        if state.ledge and not state.ledge.top.body:
            state.ledge = None

    def drop_caches(self) -> None:
        self._ground, self._near, self._carried, self._meant = None, [], ZERO, ZERO
        self._gravity, self._strength, self._stepping = ZERO, 0.0, False

    def remove(self) -> None:
        self.sim.bodies.remove(self.capsule.body)

    def jump(self) -> None:
        if self.ride:
            self.ride.jump()
        elif self.in_control:
            self.state.locomotion.since_press, self.state.locomotion.jump_cut = 0.0, False

    def steer(self, wish: Vector) -> None:
        state = self.state
        if state.wish.any() and not wish.any():
            # Or it would go on leaning on what it had pushed. A pull is felt again in a step.
            state.locomotion.strain.load = ZERO
        state.wish = wish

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

    def launch(self, velocity: Vector) -> None:
        self.capsule.velocity = velocity
        self.state.locomotion.launch(self.capsule.velocity, self.settings)

    def mount(self, ride: Ride | None) -> None:
        if ride is None:
            self.launch(self.capsule.velocity)
        elif ride is not self.ride:
            self._interrupt()
        self.ride = ride

    def teleport(self, feet: Vector) -> None:
        self._interrupt()
        teleport(self.sim, self.figure, partial(self.stand_at, feet))

    def stand_at(self, feet: Vector) -> None:
        """The capsule alone, at rest."""
        self._interrupt()
        self._set_down(False)
        self.go_with(feet, ZERO)
        self._probe.stand_on(None)
        self.state.facing.upright = self.capsule.up
        self.pose()

    def shove(self, change: Vector) -> None:
        """Add to the velocity, and loosen the feet's grip for a moment."""
        self.capsule.velocity = self.capsule.velocity + change
        self.state.locomotion.stagger = STAGGER_TIME

    def give_way(self) -> Vector:
        """Let go of ropes, and stop colliding, falling and taking intents. Returns the velocity."""
        self._interrupt()
        self._set_down(True)
        return self.capsule.velocity

    def go_with(self, feet: Vector, velocity: Vector) -> None:
        self.capsule.place(feet)
        self.capsule.velocity = velocity

    def face(self, direction: Vector) -> None:
        facing, up = self.state.facing, self.capsule.up
        if (level := unit(across(direction, up))).any():
            facing.forward, facing.heading, facing.upright = level, level, up
            self.pose()

    def take_control(self, velocity: Vector) -> bool:
        """Stand up here or nearby. False, and nothing changes, if there is no room."""
        if (feet := self.capsule.find_room(ROOM)) is None:
            return False
        self._set_down(False)
        self.capsule.place(feet)
        self.launch(velocity)
        return True

    @property
    def _touching(self) -> list[Hit]:
        return [hit for hit in self._near if hit.distance <= TOUCH]

    def _is_ceiling(self, node: PandaNode) -> bool:
        return self.capsule.stopped_by(node) and not self._probe.is_loose(node, LITTER)

    def _turn(self, travel: Vector, share: float) -> None:
        capsule, state, motion = self.capsule, self.state, self.state.locomotion
        wish, aims = state.wish, state.aim.any()
        if state.support.yaw and motion.grounded and not (capsule.in_plane or aims):
            state.facing.swivel(state.support.yaw, capsule.up)
        if not self.in_control:
            travel = wish = ZERO
        elif aims or motion.stagger:
            travel, wish = ZERO, state.aim if aims else wish
        state.facing.turn(travel, wish, capsule.up, capsule.axes.handedness, share)
        state.facing.lean(self._lean(), capsule.up, share)

    def _set_down(self, down: bool) -> None:
        if down != self.state.down:
            self.capsule.node.set_collision_response(not down)
        self.state.down, self.state.rising, self.state.stumbling = down, False, False

    def _interrupt(self) -> None:
        """End whatever it was doing."""
        self._drop_ropes()
        self.state.locomotion, self.state.ledge = Locomotion(), None

    def _move(self) -> Vector:
        """The velocity for a step of running, flying or swinging, before gravity is added."""
        capsule, state, ground, h = self.capsule, self.state, self._ground, self.sim.step_size
        if state.support.platform and state.support.platform.node.is_kinematic():
            self._carried = self._probe.velocity()  # It has only now got this step's.
        banks = self._banks(ground) if self._near or (ground and ground.bank) else []
        wish, motion = ZERO if state.rising else state.wish, state.locomotion
        surroundings = capsule.up, self._gravity, ground, self._carried, banks
        now = StepInput(self.settings, h, *surroundings, wish, self._strength, *self._control())
        velocity, shift = motion.step(capsule.velocity, now), self._probe.shift()
        if ground and motion.grounded:
            self._probe.press(ground)
            motion.nudge = shift if shift is ZERO else shift / h
        if not self.ride:
            velocity = motion.cap(self._swing(velocity, now), now)
        if motion.grounded or not now.swings:
            velocity = duck(capsule, self._probe, motion, self._near, velocity, now)
        return velocity if motion.nudge is ZERO else velocity + motion.nudge

    def _banks(self, ground: GroundHit | None) -> list[Vector]:
        walls = [as_vector(hit.normal) for hit in self._touching]
        walls += [ground.bank] if ground and ground.bank else []
        walls = [unit(across(wall, self.capsule.plane)) for wall in walls]
        return [wall for wall in walls if dot(wall, self.capsule.up) > LEANS]

    def _reach_for_ledge(self) -> None:
        """Catch an edge that it heads for, and that the jump alone would not get it over."""
        settings, motion, up = self.settings, self.state.locomotion, self.capsule.up
        if settings.ledge_reach and not self._control()[2]:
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

    def _action(self, travel: Vector, rope_length: float | None) -> str:
        state = self.state
        if not self.in_control:
            return "ledge" if state.ledge else "stumble" if state.stumbling else "down"
        if rope_length is not None and not self.grounded:
            hops = state.locomotion.since_ground < HOP and state.action.name in ("idle", "run")
            return state.action.name if hops else "hang"
        return state.action.moving(state.locomotion, travel, self.capsule.up)

    def rope_pivot(self) -> Vector | None:
        """Where the rope that it is on next bends or is tied."""
        return as_vector(self.ride.pivot) if self.ride else None

    def _rope_length(self) -> float | None:
        return norm(as_vector(self.ride.pivot) - self.capsule.centre) if self.ride else None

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

    def _gone(self) -> None:
        self.sim.shared(Belonging).discard_figure(self.figure)
        del self.figure
        self._drop_ropes()
        self.sim.shared(Characters).of.pop(self.capsule.body, None)
        self.sim.discard(self)
        self.sim.saved.discard(self)
        self.handle = None
