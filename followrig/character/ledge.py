"""Climbing over a ledge: finding one with room on top, and the way up and over."""

from dataclasses import dataclass

from panda3d.core import LPoint3f

from followrig.base.saved import saved
from followrig.base.vectors import Vector, across, as_vector, capped, dot, norm, unit
from followrig.bullet.queries import ray
from followrig.bullet.surface_motion import surface_velocity
from followrig.character.capsule import Capsule
from followrig.character.ground import LITTER, GroundProbe, Spot, least_upness
from followrig.character.settings import WalkerSettings

ARM = 0.25
"""Metres from the capsule within which hands reach a wall."""

INSETS = (0.15, 0.45)
"""Metres behind the wall's face at which a top is looked for: the second, for a leaning wall."""

FACING = 0.5
"""The cosine of the widest angle at which a wall is approached, and not passed."""

CLEARANCE = 0.05
"""Metres by which the capsule passes over the edge."""

PATIENCE = 2.0
"""Times as long as a climb should take. After that, something has got in the way."""


@saved("walker.ledge")
@dataclass(slots=True)
class LedgeClimb:
    top: Spot
    """Where the feet will stand."""
    inward: Vector
    time_left: float

    def carried(self, h: float) -> Vector:
        return as_vector(surface_velocity(self.top.body.node, LPoint3f(*self.top.position), h))

    def velocity(self, capsule: Capsule, settings: WalkerSettings) -> Vector:
        """Relative to the ledge: straight up until the capsule clears the edge, and then over."""
        offset = self.top.position - capsule.feet
        if (rise := dot(offset, capsule.up)) > max(settings.step_height - CLEARANCE, 1e-3):
            offset = capsule.up * rise
        return capped(offset * capsule.sim.rate, settings.ledge_speed)

    def advance(self, capsule: Capsule, settings: WalkerSettings) -> tuple[bool, bool]:
        """After a step: whether the feet are on top, and whether the climb goes on."""
        h, left = capsule.sim.step_size, norm(self.top.position - capsule.feet)
        self.time_left -= h
        arrived = left < settings.ledge_speed * h
        late = left > settings.ledge_speed * self.time_left
        return arrived, self.top.body.alive and not (arrived or late)


def find_ledge(
    capsule: Capsule,
    probe: GroundProbe,
    settings: WalkerSettings,
    direction: Vector,
    heights: tuple[float, float],
) -> LedgeClimb | None:
    """A ledge in the level unit `direction`, whose top is between two heights above the feet."""
    up, feet, level = capsule.up, capsule.feet, least_upness(settings.max_slope)
    wall = (
        capsule.sweep(feet, direction * ARM)
        if heights[0] < heights[1] and direction.any()
        else None
    )
    if wall is None or dot(normal := wall.normal, up) >= level:
        return None
    inward = unit(across(across(-normal, up), capsule.plane), 0.05)
    if dot(inward, direction) < FACING:
        return None
    # A hit leaves the capsule a little way into the wall, and a sweep from there is unsure.
    feet = feet - inward * max(capsule.radius - dot(wall.point - feet, inward), 0.0)
    for inset in INSETS:
        over = across(across(wall.point - feet, up), capsule.plane) + inward * inset
        low, high = (LPoint3f(*feet + over + up * height) for height in heights)
        top = ray(capsule.sim.bullet, high, low, accept=capsule.stopped_by)
        if not top or dot(as_vector(top.normal), up) < level or probe.is_loose(top.node, LITTER):
            continue
        rise, spot = up * (heights[1] - top.distance), probe.spot(top)
        if spot and not (capsule.sweep(feet, rise) or capsule.sweep(feet + rise, over)):
            seconds = (norm(rise) + norm(over)) / settings.ledge_speed
            return LedgeClimb(spot, inward, PATIENCE * seconds)
    return None
