"""Finds the bones that are details of another part, though too long to count as tiny: fingers,
eyelids, lips, antennae. Lengths are shares of the rig's size."""

import re
from collections.abc import Sequence

import numpy as np

from followrig.base.spatial import Array
from followrig.ragdoll.setup.colliders import principal

LONGEST = 0.2
"""Of a detail, with all that hangs from it. A crocodile's jaw is a part."""
SLENDER, FAN = 0.035, 3
"""Twigs as thin as this are digits, if so many grow side by side."""
INSIDE, SLACK, SMALL = 0.8, 1.15, 0.15
"""A twig is a feature of its parent if this share of it is in the parent's box, grown so much,
and it has under this share of that box's volume."""
WIRE, WIRE_BASE = 0.025, 5
"""A twig this thin both ways, on something so many times as thick, is a wire."""
NAMED = re.compile(
    r"finger|thumb|index|pinky|eye|brow|cheek|tongue|teeth|jaw|mouth"
    r"|(?<![a-z])(li[dp]|chin|nose)s?(?![a-z])"
)
HAND = re.compile(r"hand(?!le)|palm")


def find_details(
    names: Sequence[str],
    children: list[list[int]],
    order: list[int],
    clouds: list[Array],
    size: float,
) -> tuple[set[int], set[int]]:
    """The joints that merge into their parents; and of those the wires, which no collider holds.

    `order` has parents first.
    """
    whole = list(clouds)
    for joint in reversed(order):
        whole[joint] = np.vstack([clouds[joint], *(whole[child] for child in children[joint])])
    sides = {j: np.sort(principal(whole[j])[2]) * 2 / size for j in order if len(whole[j])}
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names]
    details, wires, bases = set[int](), set[int](), dict[int, Array]()
    for parent in order:
        base = clouds[parent] if len(clouds[parent]) else bases.get(parent, clouds[parent])
        bases |= dict.fromkeys(children[parent], base)
        skinned = [joint for joint in children[parent] if joint in sides]
        twigs = [joint for joint in skinned if sides[joint][2] < LONGEST]
        if parent in details:
            details.update(children[parent])
            wires.update(children[parent] if parent in wires else ())
        elif skinned and len(base):
            centre, axes, half = principal(base)
            slender = [joint for joint in twigs if sides[joint][0] < SLENDER]
            for joint in skinned:
                inside = (np.abs((whole[joint] - centre) @ axes.T) <= SLACK * half).all(1).mean()
                feature = inside > INSIDE and (sides[joint] * size / 2).prod() < SMALL * half.prod()
                named = NAMED.search(words[joint]) or HAND.search(words[parent])
                if joint not in twigs:  # A large head has long eyelids.
                    details.update([joint] if named and feature else ())
                elif named or feature or (joint in slender and len(slender) >= FAN):
                    details.add(joint)
                elif sides[joint][1] < min(WIRE, 2 * half.min() / size / WIRE_BASE):
                    details.add(joint)
                    wires.add(joint)
    return details, wires
