"""A grapple player's part in the step: a walker's, with the hook, the swing and the dash."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from panda3d.core import NodePath

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, across, dot, first_direction, norm, unit
from followrig.character.character import Character, SavedWalker
from followrig.character.grapple import swing_law as laws
from followrig.character.grapple.aiming import Aimer
from followrig.character.grapple.hook import Hook
from followrig.character.grapple.picture import WHIP, Picture
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.grapple.swing import Swing, SwingState
from followrig.character.locomotion import StepInput
from followrig.rope.drawn_rope import RopeLook
from followrig.rope.tether_system import SavedTether


@saved("grapple.state")
@dataclass(slots=True)
class GrappleState:
    hook: Hook | None = None
    queued: Vector | None = None
    """The point of a shot that was asked for while the hook was coming back."""
    dashed_at: float = -math.inf
    dashes: int = 0


@saved("grapple")
class SavedGrappler(NamedTuple):
    walker: SavedWalker
    state: GrappleState
    swing: SwingState | None
    tether: SavedTether | None
    look: RopeLook


class Grappler(Character):
    settings: GrappleSettings
    label = "a grapple player"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.grapple, self.aimer = GrappleState(), Aimer(self.capsule)
        self.swing: Swing | None = None
        hand = self.pivot.find("**/Hand") or self.pivot.attach_new_node("Hand")
        self.picture = Picture(self.sim, hand)

    @property
    def hook_stage(self) -> str:
        return self.grapple.hook.stage if self.grapple.hook else "ready"

    @property
    def can_dash(self) -> bool:
        rested = self.sim.time - self.grapple.dashed_at >= self.settings.dash_cooldown - 1e-9
        rested = rested and self.in_control
        return rested and (self._supported or self.grapple.dashes + 1 <= self.settings.air_dashes)

    def prepare(self) -> None:
        if self.grapple.queued is not None and self.hook_stage == "ready":
            self.fire(self.grapple.queued)
        super().prepare()

    def finish(self) -> None:
        super().finish()
        hook, settings, h = self.grapple.hook, self.settings, self.sim.step_size
        if hook and hook.stage == "flying":
            self._fly(hook, settings.hook_speed * h)
        elif (
            hook
            and not self.swing
            and hook.retract(self.capsule.centre, settings.retract_speed * h)
        ):
            self.grapple.hook = None
        if self._supported:
            self.grapple.dashes = 0

    def draw(self) -> None:
        super().draw()
        self.picture.show(self.grapple.hook, self.swing, self.grip)

    def save(self) -> SavedGrappler:
        swing, look = self.swing, self.picture.rope._impl.state
        state, tether = (swing.state, swing.rope.save()) if swing else (None, None)
        return SavedGrappler(super().save(), self.grapple, state, tether, look)

    def skip_time(self, seconds: float) -> None:
        self.grapple.dashed_at += seconds

    def load(self, record: SavedGrappler) -> None:
        self.grapple, hold = record.state, record.swing
        super().load(record.walker)
        self.picture.rope._impl.load_look(record.look)
        if (hook := self.grapple.hook) and hook.mark and not hook.mark.body:
            hook.mark = None
        swing, self.swing = self.swing, None
        if swing and not (hold and hold.anchor == swing.state.anchor):
            swing.tether.remove()
            swing = None
        if hold:
            self.swing = swing or Swing(self.capsule, hold.anchor, self.settings, self._let_go)
            self.swing.load(self.settings, hold, record.tether)

    def toward(self, point: Vector) -> Vector:
        return first_direction(self.aimer.toward(point), self.state.facing.forward)

    def fire(self, point: Vector) -> bool:
        self.grapple.queued, direction = (
            point if self.hook_stage == "retracting" else None,
            self.toward(point),
        )
        if self.hook_stage in ("flying", "retracting") or not self.in_control:
            return False
        self._let_go("released")
        start = self.capsule.centre
        hit = self.aimer.cast(start, start + direction * self.settings.hook_range)
        mark = self._probe.spot(hit) if hit and self.aimer.grips(hit) else None
        self.grapple.hook = Hook(start, start, direction, mark)
        self.picture.rope.whip(WHIP)
        self._post("on_fired")
        return True

    def release(self) -> None:
        self.grapple.queued = None
        if self.grapple.hook and self.hook_stage == "flying":
            self.grapple.hook.stage = "retracting"
        elif self.swing:
            self._let_go("released")
            if not self.grounded:
                direction = unit(self.capsule.velocity, laws.LEAST_SWING)
                self.launch(self.capsule.velocity + direction * self.settings.release_boost)

    def jump(self) -> None:
        if self.swing and not self.state.locomotion.can_jump(self.settings):
            if not self._pull_up(self.swing):
                self.release()
        else:
            super().jump()

    def dash(self, direction: Vector) -> bool:
        if not self.can_dash:
            return False
        up, carried = self.capsule.up, self.state.locomotion.ground_velocity
        if self.grounded and dot(direction, up) < 0:
            direction = first_direction(
                unit(across(direction, up), 0.05), self.state.facing.forward
            )
        self.grapple.dashed_at, self.grapple.dashes = self.sim.time, self.grapple.dashes + 1
        super()._drop_ropes()
        push = direction * self.settings.dash_speed
        self.launch(carried + laws.dash(self.capsule.velocity - carried, push, up))
        self._post("on_dashed")
        return True

    @property
    def _supported(self) -> bool:
        return self.grounded or self.swing is not None or self.ride is not None

    @property
    def _dashing(self) -> bool:
        return self.sim.time - self.grapple.dashed_at < self.settings.dash_time - 1e-9

    def _control(self) -> tuple[bool, bool, bool]:
        runs, steers, swings = super()._control()
        runs, steers = runs and not self._dashing, steers and not self._dashing
        return (runs, False, True) if self.swing else (runs, steers, swings)

    def _reach_for_ledge(self) -> None:
        if self.swing is None:
            super()._reach_for_ledge()
        elif self.state.climb > 0 and self.state.wish.any():
            self._pull_up(self.swing)

    def _pull_up(self, swing: Swing) -> bool:
        """Climb over a ledge that a short rope has brought within reach."""
        settings, rope = self.settings, self.capsule.centre - swing.rope.pivot()
        reach = max(settings.ledge_reach, settings.height + settings.radius)
        toward = unit(across(-rope, self.capsule.up), 0.05)
        direction = first_direction(self.state.wish, toward, self.state.facing.forward)
        return norm(rope) < reach and self._climb_ledge(direction, 0.0, reach)

    def _action(self, travel: Vector, rope_length: float) -> str:
        return "dash" if self._dashing and self.in_control else super()._action(travel, rope_length)

    def rope_pivot(self) -> Vector | None:
        return self.swing.rope.pivot() if self.swing else super().rope_pivot()

    def _rope_length(self) -> float:
        return self.swing.rope.span() if self.swing else super()._rope_length()

    def _swing(self, velocity: Vector, now: StepInput) -> Vector:
        if self.swing is None:
            return velocity
        grounded, reel = self.grounded, self.state.climb
        aboard = grounded and self.state.support.platform is self.swing.body
        return self.swing.step(velocity, now, reel, grounded=grounded, aboard=aboard)

    def _lean(self) -> Vector:
        return -self.swing.outward if self.swing and not self.grounded else super()._lean()

    def _fly(self, hook: Hook, distance: float) -> None:
        hit = hook.fly(self.aimer, distance, self.settings.hook_range, self.capsule.plane)
        if hook.stage == "retracting":
            self._post("on_missed")
        elif spot := hit and self._probe.spot(hit):
            super()._drop_ropes()
            self.swing = Swing(self.capsule, spot, self.settings, self._let_go)
            self.state.locomotion.ground_velocity = self._carried if self.grounded else ZERO
            self.state.support.hooked = self.swing.body
            self._post("on_attached", NodePath(spot.body.path))

    def _let_go(self, why: str) -> None:
        swing, self.swing, self.state.support.hooked = self.swing, None, None
        if swing and (hook := self.grapple.hook):
            hook.tip = hook.last_tip = swing.state.anchor.position
            hook.stage = "ready"
            swing.tether.remove()
            self._post("on_released", why)

    def _drop_ropes(self) -> None:
        super()._drop_ropes()
        self._let_go("released")
        self.grapple.hook = self.grapple.queued = None

    def _gone(self) -> None:
        super()._gone()
        self.picture.remove()
