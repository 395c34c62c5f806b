"""How parts stand to their drivers and to the level in one step, for all parts at once.

`starts` gives each ragdoll's first part.
"""

import numpy as np

from followrig.base.compiled import COMPILED
from followrig.base.spatial import (
    TINY,
    Array,
    Indices,
    compose,
    cross,
    displacement,
    dot,
    length,
    moved,
    to_local,
    to_world,
)
from followrig.base.vectors import Vector
from followrig.ragdoll.muscles import liveliness
from followrig.ragdoll.state import PIN, WEAK, CarrierState, PartSettings, PartState
from followrig.targets.target import JUMP_SPEED

JUMP, HASTE_TIME = 0.02, 0.3
"""A driver's joint that lands so many sizes off its course has jumped, as when a clip is changed.
For so many seconds the body hurries after it."""
GRIP, PINNED_GRIP = 0.8, 0.15
"""Friction. A pinned foot must slide, or the pins above it wedge it wherever it came down."""
PIVOT_SLACK = 5e-4
"""Sizes that a clip may move a pivot before Bullet is told."""


def carry(
    state: CarrierState, now: Array, known: Vector | None, motion: Array, surge: Array, h: float
) -> None:
    """In place: from (6, 3, n) `motion` in a carrier's frame, to motion in the world for this step.
    `surge` gets the (2, 1, n) acceleration that the carrier gives each of those joints.

    The carrier stands at `now`. Its velocity is `known`, or else is taken from its last move.
    """
    velocity = displacement(state.pose, now) / h
    if known is not None:
        velocity[0, :, 0] = known.x, known.y, known.z
    velocity = np.where(length(velocity) < JUMP_SPEED, velocity, state.velocity)
    end = moved(now, velocity * h)
    arm, change = to_world(motion[3], end), velocity - state.velocity
    surge[0], surge[1] = length(change[0] + cross(change[1], arm)) / h, length(change[1]) / h
    state.pose, state.velocity = now, velocity
    motion[:4] = compose(motion[:4], end)
    motion[4:] = to_world(motion[4:], end) + velocity
    motion[4] += cross(velocity[1], arm)


def retarget(size: Array, parts: PartState, target: Array, starts: Indices, h: float) -> None:
    """Take up this step's targets, and hurry the ragdolls whose drivers have jumped."""
    off = target[3] - parts.target[3] - parts.target[4] * h
    parts.haste -= h
    if np.count_nonzero(far := dot(off, off)[0] > (JUMP * size) ** 2):
        jumped = np.logical_or.reduceat(far, starts)
        parts.haste[jumped.repeat(np.diff(starts, append=len(size)))] = HASTE_TIME
    parts.target[:] = target


def regrip(parts: PartState, power: Array) -> list[int]:
    """Bring each part's friction up to date. Gives the parts that Bullet must be told of."""
    grip = np.where(power[PIN] > WEAK, PINNED_GRIP, GRIP)
    changed: list[int] = (grip != parts.grip).nonzero()[0].tolist()
    parts.grip[:] = grip
    return changed


def move_pivots(
    settings: PartSettings, parts: PartState, own: Indices, parents: Indices
) -> list[int]:
    """Clips that translate a joint, or turn a bodiless one, move a pivot on its parent.

    Gives the joints that Bullet must be told of.
    """
    parent = parts.target[:4].take(parents, -1)
    acted = to_local(parts.target[3].take(own, -1) - parent[3], parent)
    pivot = parts.pivot.take(own, -1)
    pivot += (acted - pivot) * liveliness(parts)[own]
    parts.pivot[:, own] = pivot
    far = length(pivot - parts.pivot_set.take(own, -1))[0] > PIVOT_SLACK * settings.size[own]
    joints: list[int] = far.nonzero()[0].tolist()
    if joints:
        parts.pivot_set[:, own[far]] = pivot[:, far]
    return joints


def lags(
    size: Array,
    parts: PartState,
    power: Array,
    target: Array,
    weights: Array,
    starts: Indices,
    h: float,
) -> tuple[Array, Array]:
    """Each pinned part's gap from its target, in sizes. And for each ragdoll, (3, ragdolls): the
    mean square of all its gaps, its mean pin, and its widest pinned gap."""
    gap = target[3] - target[4] * h - parts.before[3]
    squared = dot(gap, gap)[0] / size**2
    gaps = np.sqrt(squared + TINY) * (power[PIN] > WEAK)
    means = (np.add.reduceat(each * weights, starts) for each in (squared, power[PIN]))
    return gaps, np.array([*means, np.maximum.reduceat(gaps, starts)])


if COMPILED:
    from followrig.ragdoll._tracking import (  # noqa: F401
        carry,
        lags,
        move_pivots,
        regrip,
        retarget,
    )
