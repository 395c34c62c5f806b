"""Brings fallen bodies to rest. Rigid parts lose too little energy, and the solver's noise would
rock them for ever."""

import math

import numpy as np

from followrig.base.spatial import Array
from followrig.base.vectors import Vector, as_vector, distance, norm
from followrig.bullet.reading import awake_among
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.state import PartState

GRACE, RAMP, DRAG = 0.4, 1.0, 60.0
"""So many seconds after it comes to lie, or is hit, rolling and wobbling begin to be damped. So
many seconds later they fade at this rate per second."""
UPRIGHT = 0.5
"""Sizes from its lowest part to its highest. Such a body has yet to topple."""
TIP, TIP_TIME = 1.2, 0.8
"""Tight limits let a limp body balance on its feet like a statue. So it is tipped the way that it
leans: by TIP * sqrt(gravity * size) m/s^2 for each size of height, for at most so many seconds."""
TOPPLING = 0.35
"""Of sqrt(gravity * size). A body that travels this fast needs no tipping."""
TUMBLING = 0.4
"""Of sqrt(gravity * size). A body that travels faster, as down a slope, is not yet lying."""
SUPPORTED = 0.3
"""Of its weight, what must bear on a body for it to count as lying on something."""
HANGING_DRAG, STEADY = 6.0, 0.1
"""A body that hangs or slumps from a steady hand stops swinging at this rate per second, which is
about critical. The hand is steady while it is slower than STEADY * sqrt(gravity * size)."""
STILL, STILL_TIME = 0.025, 0.4
"""A body may sleep after so many seconds with an rms speed under STILL * sqrt(gravity * size)."""


def settle(ragdoll: Articulation, velocity: Array, gravity: Vector, h: float) -> None:
    """One step of a limp body, under some gravity. Changes its parts' `velocity` in place."""
    parts, weights, size = ragdoll.state.parts, ragdoll.weights, ragdoll.size
    was_limp, parts.limp[:] = parts.limp[0] > 0, 1
    if not awake_among(ragdoll.nodes):
        parts.lying += h * (parts.lying[0] > 0)
        parts.still[:] = 0  # What wakes must lie still anew, or it would sleep on in the air.
        return

    g, mean = norm(gravity), velocity[0] @ weights
    drift, up, unit_speed = as_vector(mean), np.array(gravity / -g), math.sqrt(g * size)
    support = distance((drift - as_vector(parts.drift[:, 0])) / h, gravity)
    parts.drift[:] = mean[:, None]
    borne = was_limp and support > SUPPORTED * g
    heights = (up @ parts.before[3]).tolist()
    upright = max(heights) - min(heights) > UPRIGHT * size
    pace = distance(drift, as_vector(parts.ground[:, 0])) / unit_speed

    lying = float(parts.lying[0])
    if (hand := _hand_speed(ragdoll)) is None:
        if borne and upright and pace < TOPPLING and parts.standing[0] < TIP_TIME:
            parts.standing += h
            velocity[0] += _tipping(parts.before[3] / size, weights, up) * (TIP * unit_speed * h)
    elif hand >= STEADY * unit_speed:
        lying = 0.0  # One that is being dragged does not lie. Damped, it would hold its hand back.
    elif borne:  # Its fall is kept, so that it never floats.
        _damp(velocity, up * (mean @ up), HANGING_DRAG * h)

    lying = lying + h * (borne and not upright) if pace < TUMBLING else 0.0
    if borne and lying > GRACE:  # About the mean velocity, which keeps the momentum.
        _damp(velocity, mean, DRAG * h * min((lying - GRACE) / RAMP, 1.0))

    slow = lying > 0 and np.vdot(velocity[0] * weights, velocity[0]) < (STILL * unit_speed) ** 2
    still = parts.still[0] + h if slow else 0.0
    if still > STILL_TIME:
        still = 0.8 * STILL_TIME
        for node in ragdoll.nodes:
            node.set_deactivation_time(3)  # Bullet waits for 2 s of slowness.
    parts.lying[:], parts.still[:] = lying, still


def unsettle(parts: PartState) -> None:
    """It is no longer limp."""
    parts.limp[:] = parts.lying[:] = parts.standing[:] = parts.still[:] = 0


def _hand_speed(ragdoll: Articulation) -> float | None:
    """Of the fastest target of the followers that hold its parts, if any do."""
    handles = filter(None, map(ragdoll.sim.followers.get, ragdoll.bodies))
    followers = [handle._impl for handle in handles if handle._impl.active]
    return max((math.hypot(*follower.binding.motion[4]) for follower in followers), default=None)


def _tipping(places: Array, weights: Array, up: Array) -> Array:
    """(3, n) toward where a body leans, times each part's height over the lowest."""
    offsets = places - (places @ weights)[:, None]
    heights = up @ offsets
    lean = (offsets - np.outer(up, heights)) * heights @ weights
    return np.outer(lean / (math.hypot(*lean) + 1e-30), heights - heights.min())


def _damp(velocity: Array, kept: Array, exponent: float) -> None:
    """All spin, and all velocity but `kept`, fade by the factor exp(-exponent)."""
    left = math.exp(-exponent)
    velocity *= left
    velocity[0] += kept[:, None] * (1 - left)
