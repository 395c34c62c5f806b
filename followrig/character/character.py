"""A walker as a system: its making and saving, and all that it is told between steps."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.character.capsule import Capsule
from followrig.character.figure import PlayerFigure
from followrig.character.settings import WalkerSettings
from followrig.character.stepper import CharacterState, Ride, Stepper
from followrig.rope.pendulum.pendulum_rope import PendulumRope
from followrig.rope.pendulum.system import PendulumSystem
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.teleports import teleport
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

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


class Character(Stepper, System):
    feature = Feature.WALKERS
    kind = "walker"
    label = "a walker"

    def __init__(
        self, handle: Any, capsule: Capsule, settings: WalkerSettings, model: NodePath | None
    ) -> None:
        super().__init__(handle, capsule, settings)
        self.grip: LPoint3f | None = None
        """Where its limbs show a hand on the rope, which is then drawn to there."""
        self._stepping = False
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
    def paused(self) -> bool:
        """Whether the world is paused, and is not being stepped by hand."""
        return bool(self.sim.world.paused) and not self._stepping

    def read_frame(self, end: float) -> None:
        self._stepping = True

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
        super().drop_caches()
        self._stepping = False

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
        self._probe.stand_on(None, 0.0)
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

    def _set_down(self, down: bool) -> None:
        if down != self.state.down:
            self.capsule.node.set_collision_response(not down)
        self.state.down, self.state.rising, self.state.stumbling = down, False, False

    def _gone(self) -> None:
        self.sim.shared(Belonging).discard_figure(self.figure)
        del self.figure
        self._drop_ropes()
        self.sim.shared(Characters).of.pop(self.capsule.body, None)
        self.sim.discard(self)
        self.sim.saved.discard(self)
        self.handle = None
