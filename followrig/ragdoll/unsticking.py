"""Frees a pinned body that is caught on the level, or left on the wrong side of a wall."""

import math

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.collision.barriers import overlap, overshoot
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.state import Escape

FAR, NEAR = 0.03, 0.015
"""Sizes. A part this far from the driver's may be caught; with all this near, the body is free."""
PATIENCE, RETRY = 1.0, 0.25
"""Seconds with no headway before a body is let through, and between looks at its driver."""
HEADWAY = 0.9
"""A gap must shrink to this share for the body to count as getting there."""
CLEAR = 0.25
"""Of the gap. A driver that reaches farther than this into a wall is rightly not followed."""


def unstick(ragdoll: Articulation, gaps: Array, target: Array) -> None:
    """One step of an escape. `gaps` are in sizes, and 0 for parts that are not pinned."""
    state, gap = ragdoll.state, float(gaps.max())
    escape = state.escape = state.escape or Escape()
    escape.waited += ragdoll.sim.step_size
    if gap < HEADWAY * escape.least_gap:
        escape.least_gap, escape.waited = gap, 0.0
    held = float(np.max(gaps, where=state.parts.depth > 0, initial=0))
    if escape.passing is not None:
        # The root part carries the rest: with no pin on it, they would sink through the floor.
        if not (gap > NEAR and gaps[0] > 0 and escape.waited < PATIENCE):
            _set_solid(escape.passing, True)
            state.escape = None
    elif gap <= FAR:
        state.escape = None
    elif escape.waited > PATIENCE and held > FAR and gaps[0] > 0:
        escape.waited = PATIENCE - RETRY
        if _caught(ragdoll, target, CLEAR * held * ragdoll.size):
            escape.passing = [body for body in ragdoll.bodies if body.node.get_collision_response()]
            escape.least_gap = math.inf
            _set_solid(escape.passing, False)


def _set_solid(bodies: list[Body], solid: bool) -> None:
    for body in bodies:
        body.node.set_collision_response(solid)  # A change of mask would end no contact.


def _caught(ragdoll: Articulation, target: Array, within: float) -> bool:
    """Whether the body would be better off where its driver is."""
    chain = ragdoll.sim.bullet, ragdoll.bodies, ragdoll.parents
    if overshoot(*chain, target) > within:
        return False
    return overshoot(*chain, ragdoll.poses()) > within or overlap(*chain[:2], target) < within
