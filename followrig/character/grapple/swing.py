"""One hold of the hook: its tether, and all that acts on the player while it lasts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    dot,
    easing,
    first_direction,
    norm,
    unit,
)
from followrig.bullet.dynamics import inverse_mass, lever_arm, point_velocity
from followrig.bullet.surface_motion import travels
from followrig.character.capsule import TOUCH, Capsule
from followrig.character.grapple import swing_law as laws
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.ground import Spot
from followrig.character.locomotion import StepInput
from followrig.rope.tether import LONGEST, Tether
from followrig.rope.tether_law import STIFFEST

FOOT_SLACK = 0.25
"""Metres of spare rope, while the player stands on the loose body that it holds."""

EASE, CREEP = 0.05, 0.3
"""Metres paid out again on meeting such a body, so that the two are not wedged together; and the
m/s at which reeling goes on from there while they are apart."""


@saved("grapple.swing")
@dataclass(slots=True)
class SwingState:
    anchor: Spot
    plane: Vector
    """The normal of the swing's plane, as it was at attachment; zero if there was no swing."""
    steering_plane: Vector
    assisted: bool = True
    caught: bool = False
    """Whether the rope has yet come taut."""
    met_at: float = 0.0
    """Where reeling ends, once it has brought the player against a body that can move."""


class Swing:
    def __init__(
        self, capsule: Capsule, anchor: Spot, settings: GrappleSettings, lost: Callable[[str], None]
    ) -> None:
        """`lost` is called with why, once the tether has let go."""
        self._capsule, self.body = capsule, anchor.body
        paths = capsule.body.given, NodePath(anchor.body.path)
        self.tether = Tether(capsule.sim.world, *paths, anchor_point=anchor.point)
        self.rope = self.tether._impl
        self.rope.own(lost)
        self.tether.reset_length(max(self.tether.span, settings.min_length))
        travel = capsule.velocity - self.rope.pivot_velocity()
        plane = laws.swing_plane(self.outward, across(travel, capsule.plane))
        self.state = SwingState(anchor, plane, ZERO)
        self.configure(settings)

    @property
    def outward(self) -> Vector:
        offset = self._capsule.centre - self.rope.pivot()
        return unit(across(offset, self._capsule.plane), 1e-3)

    def configure(self, settings: GrappleSettings) -> None:
        self._settings, self.tether.wrap = settings, settings.wrap
        self.tether.frequency = 0.0 if settings.rope == "arcade" else None
        if settings.rope == "spring":
            self._tune_spring()

    def load(self, settings: GrappleSettings, state: SwingState, tether: Any) -> None:
        self._settings, self.state = settings, state
        self.tether._impl.load(tether)

    def step(
        self, velocity: Vector, now: StepInput, reel: float, *, grounded: bool, aboard: bool
    ) -> Vector:
        """Work the winch, and return the player's velocity before gravity and the tether act.

        `aboard` is whether it stands on the body that it holds.
        """
        settings, tether, outward = self._settings, self.rope, self.outward
        span = tether.span()
        lifting = reel > 0 and dot(outward, now.up) < 0
        if aboard and self.body.dynamic and not lifting:
            # Feet do not push back, so a pull on what they stand on would drive both along.
            self.tether.reset_length(span + FOOT_SLACK)
            return velocity
        inward_speed = reel * settings.reel_speed
        if not grounded and not reel:
            inward_speed = settings.pull_speed
        if settings.rope == "spring":
            self._tune_spring()
        self._notice_arrival(inward_speed, now.h)
        self._wind(inward_speed, span)
        pivot, drawn = tether.pivot_velocity(), None
        if bends := tether.state.route.bends:
            # Round an edge, an anchor that moves feeds rope to the player.
            drawn = unit(bends[0].point - tether.anchor.place())
            feed = bends[0].shift / -now.h
            if travels(self.body.node):
                feed += as_vector(point_velocity(self.body.node, self._lever))
            pivot = along(pivot, outward, dot(feed, drawn))
        if not grounded:
            velocity = self._assist(self._catch(velocity - pivot, now, outward), now, outward, reel)
            velocity = self._steer(velocity, now, outward) + pivot

        # The rest is the rope's doing, so a loose anchor feels it too.
        relative = wanted = velocity + now.gravity * now.h - pivot
        if inward_speed > 0 and (reel or not grounded):
            nearest = max(self._shortest, self._capsule.half_height)  # as under a ceiling
            circling = settings.reel_spin * (tether.state.paid_out - nearest)
            time = laws.BRAKE_TIME if reel else span / (laws.PULL_BRAKE * inward_speed)
            wanted = laws.brake_orbit(wanted, outward, circling, easing(now.h, time))
        if reel > 0:
            arrival = laws.arrival_speed(span - self._shortest, now.h)
            wanted = laws.at_most_outward(wanted, -outward, arrival)
        if settings.rope == "arcade":
            wanted = self._arcade(wanted, outward, inward_speed, now.h)
        if wanted is relative:
            return velocity
        change = wanted - relative
        if drawn is None:
            return velocity + self._share(change)
        pull = self._share(drawn * dot(change, outward))
        return velocity + across(change, outward) + outward * dot(pull, drawn)

    @property
    def _shortest(self) -> float:
        return max(self._settings.min_length, self.state.met_at)

    def _notice_arrival(self, inward_speed: float, h: float) -> None:
        """Any more reeling would only wrench a loose body round, or squeeze it out."""
        capsule, node = self._capsule, self.body.node
        if inward_speed <= 0 or not self.body.dynamic:
            self.state.met_at = 0.0
        elif not any(hit.node == node for hit in capsule.touching(TOUCH)):
            self.state.met_at = max(self.state.met_at - CREEP * h, 0.0)
        elif not self.state.met_at and self.tether.span < capsule.half_height + capsule.radius:
            self.state.met_at = self.tether.span + EASE

    def _tune_spring(self) -> None:
        """A tether's spring is set by its bounce, which a light anchor quickens."""
        settings, capsule = self._settings, self._capsule
        mass = self._effective_mass(self.outward)
        # An anchor's lightness alone must not make it so quick that the tether turns rigid.
        least = settings.spring_stiffness / (0.9 * STIFFEST * capsule.sim.rate) ** 2
        mass = min(max(mass, least), capsule.mass)
        natural = math.sqrt(settings.spring_stiffness / mass)
        self.tether.frequency = min(natural / math.tau, 1e6)
        self.tether.damping_ratio = min(settings.spring_damping / (2 * mass * natural), 1e6)

    def _wind(self, inward_speed: float, span: float) -> None:
        settings, state = self._settings, self.rope.state
        slack = settings.take_up_slack and inward_speed >= 0 and span < state.paid_out - 0.01
        if (slack or settings.rope == "arcade") and span < LONGEST:
            state.paid_out, state.travel = max(span, settings.min_length), 0.0
        goal = self._shortest if inward_speed > 0 else math.inf if inward_speed else state.paid_out
        state.length = min(max(goal, settings.min_length), settings.hook_range)
        if (speed := abs(inward_speed) or settings.reel_speed) != self.rope.settings.winch_speed:
            self.tether.winch_speed = speed

    def _arcade(self, velocity: Vector, outward: Vector, inward_speed: float, h: float) -> Vector:
        settings, span = self._settings, self.rope.span()
        if inward_speed < 0:
            max_speed = min(-inward_speed, (settings.hook_range - span) / h)
            return laws.at_most_outward(velocity, outward, max(max_speed, -settings.return_speed))
        arrival = laws.arrival_speed(span - self._shortest, h)
        velocity = laws.arcade(velocity, outward, min(settings.return_speed, arrival))
        if inward_speed:
            velocity = laws.at_most_outward(velocity, outward, -min(inward_speed, arrival))
        return velocity

    def _catch(self, velocity: Vector, now: StepInput, outward: Vector) -> Vector:
        """As the rope first comes taut, turn the fall into the swing."""
        state, away = self.state, dot(velocity, outward)
        rope = self.rope
        if state.caught or away <= 0 or rope.span() + away * now.h < rope.state.paid_out:
            return velocity
        state.caught = True
        candidates = (
            (velocity, laws.LEAST_SWING),
            (now.wish, laws.LEAST_INPUT),
            (-now.up, laws.LEAST_INPUT),
        )
        direction = first_direction(*(unit(across(v, outward), least) for v, least in candidates))
        # A light anchor is dragged along, so there is less of a jerk to spare.
        share = self._settings.swing_catch * self._effective_mass(outward) / self._capsule.mass
        return (
            laws.caught(velocity, outward, direction, min(share, 1.0))
            if direction.any()
            else velocity
        )

    def _assist(self, velocity: Vector, now: StepInput, outward: Vector, reel: float) -> Vector:
        if not self.state.assisted:
            return velocity
        forward = laws.tangent(self.state.plane, outward)
        self.state.assisted &= dot(velocity, forward) > 0
        if not self.state.assisted or dot(outward, now.up) > 0:
            return velocity
        factor = self._settings.reel_assist if reel else 1.0
        return velocity + forward * (self._settings.swing_assist * factor * now.h)

    def _steer(self, velocity: Vector, now: StepInput, outward: Vector) -> Vector:
        settings = self._settings
        if not (now.wish.any() or self.state.steering_plane.any()):
            return velocity
        push = across(now.wish, outward)
        if settings.steering == "plane":
            plane = laws.swing_plane(outward, now.wish, laws.LEAST_INPUT)
            self.state.steering_plane = first_direction(plane, self.state.steering_plane)
            share = easing(now.h, settings.steer_time)
            velocity = laws.turn_into_plane(velocity, outward, self.state.steering_plane, share)
            push = laws.tangent(plane, outward) * norm(now.wish)
        if dot(outward, now.up) > 0:
            return velocity  # Above the pivot, a push could be kept up round and round.
        return velocity + push * (settings.steer_acceleration * now.h)

    @property
    def _lever(self) -> LVector3f:
        return lever_arm(self.body.node, self.state.anchor.position)

    def _effective_mass(self, direction: Vector) -> float:
        """kg. The impulse along `direction` that parts the player from the anchor at 1 m/s."""
        anchor = inverse_mass(self.body.node, self._lever, LVector3f(*direction))
        return 1 / (1 / self._capsule.mass + anchor)

    def _share(self, change: Vector) -> Vector:
        """The player's part of a `change` of velocity relative to the anchor.

        A body that can move takes the rest, even a follower: else the player could lift them both
        by pulling itself against it.
        """
        if not (self.body.dynamic and norm(change)):
            return change
        impulse = change * self._effective_mass(unit(change))
        self.body.node.set_active(True)
        self.body.node.apply_impulse(LVector3f(*-impulse), LPoint3f(self._lever))
        return impulse / self._capsule.mass
