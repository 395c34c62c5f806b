"""A grapple player's part in the step: a walker's, with the hook, the swing and the dash."""

import math
from dataclasses import dataclass
from typing import Any

from panda3d.core import LPoint3f, NodePath

from followrig.base.vectors import Vector, across, cross, dot, first_direction, level_axes, unit
from followrig.character.character import Character
from followrig.character.grapple import swing_law as laws
from followrig.character.grapple.aiming import Aimer
from followrig.character.grapple.hook import Hook, Spot
from followrig.character.grapple.picture import WHIP, Picture
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.grapple.swing import Swing
from followrig.character.locomotion import StepInput


@dataclass(slots=True)
class GrappleState:
    hook: Hook | None = None
    dashed_at: float = -math.inf
    dashes: int = 0


class Grappler(Character):
    settings: GrappleSettings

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
        return rested and (self._supported or self.grapple.dashes + 1 <= self.settings.air_dashes)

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
        self.picture.show(self.grapple.hook, self.swing)

    def fire(self, way: Vector) -> bool:
        if self.hook_stage in ("flying", "retracting"):
            return False
        self._let_go("released")
        aim, start = self.aimer.aim(way, self.settings.hook_range), self.capsule.centre
        mark = self._spot(aim.body, aim.point) if aim.holds and aim.body else None
        self.grapple.hook = Hook(start, start, way, mark)
        self.picture.rope.whip(WHIP)
        self._post("on_fired")
        return True

    def release(self) -> None:
        if self.grapple.hook and self.hook_stage == "flying":
            self.grapple.hook.stage = "retracting"
        elif self.swing:
            self._let_go("released")
            if not self.grounded:
                way = unit(self.capsule.velocity, laws.LEAST_SWING)
                self.launch(self.capsule.velocity + way * self.settings.release_boost)

    def jump(self) -> None:
        if self.swing and not self.state.locomotion.can_jump(self.settings):
            self.release()
        else:
            super().jump()

    def dash(self, way: Vector) -> bool:
        if not self.can_dash:
            return False
        up, plane = self.capsule.up, self.capsule.plane
        if self.grounded and dot(way, up) < 0:
            way = first_direction(unit(across(way, up), 0.05), self.state.facing.forward)
        self.grapple.dashed_at, self.grapple.dashes = self.sim.time, self.grapple.dashes + 1
        super()._drop_ropes()
        axes = (cross(plane, up), up) if plane.any() else (*level_axes(up), up)
        self.launch(laws.dash(self.capsule.velocity, way * self.settings.dash_speed, axes))
        self._post("on_dashed")
        return True

    @property
    def _supported(self) -> bool:
        return self.grounded or self.swing is not None or self.ride is not None

    def _spot(self, body: NodePath, point: LPoint3f) -> Spot:
        return Spot(
            self.sim.bodies.track("anchor", body), body.get_relative_point(NodePath(), point)
        )

    def _control(self) -> tuple[bool, bool, bool]:
        runs, steers, clings = super()._control()
        if self.sim.time - self.grapple.dashed_at < self.settings.dash_time - 1e-9:
            runs = steers = False
        return (runs, False, False) if self.swing else (runs, steers, clings)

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
        elif hit is not None:
            super()._drop_ropes()
            self.swing = Swing(self.capsule, self._spot(hit.body, hit.point), self.settings)
            self.state.support.hooked = self.swing.body
            self.swing.tether._impl.tell_owner = self._let_go
            self._post("on_attached", hit.body)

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
        self.grapple.hook = None

    def _gone(self) -> None:
        super()._gone()
        self.picture.remove()
