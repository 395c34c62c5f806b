"""Finds chains: joints in series, with only plain links between them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

from followrig.bullet.bodies import Body
from followrig.joints.coupling import Coupling

LOAD = 2.0
"""A body this many times as heavy as one that is joined to it is a load, and ends a run."""

Run = tuple[tuple[Coupling, int], ...]
"""Joints in series, each with the side (0 or 1) on which the run enters it."""


def find_runs(joints: Collection[Coupling]) -> Iterator[Run]:
    """Series of joints with only plain links between them, in which at least two joints can
    turn."""
    holding = [joint for joint in joints if joint.slack() < math.inf]
    sides: dict[Body | None, list[tuple[Coupling, int]]] = defaultdict(list)
    for joint in holding:
        for side, body in enumerate(joint.bodies):
            sides[body].append((joint, side))

    def is_link(body: Body | None) -> bool:
        if not (body and body.dynamic and len(sides[body]) == 2):
            return False
        others = (joint.bodies[1 - side] for joint, side in sides[body])
        masses = [other.node.get_mass() for other in others if other and other.dynamic]
        return body.node.get_mass() < LOAD * min(masses, default=math.inf)

    taken: set[Coupling] = set()
    for joint in holding:
        for side in (0, 1):
            if joint not in taken and not is_link(joint.bodies[side]):
                run = [(joint, side)]
                while is_link(link := run[-1][0].bodies[1 - run[-1][1]]):
                    run += [entry for entry in sides[link] if entry[0] is not run[-1][0]]
                taken.update(member for member, _ in run)
                ends = {joint.bodies[side], link}
                flexible = sum(member.turns for member, _ in run) > 1
                if flexible and len(ends) == 2 and any(end and end.dynamic for end in ends):
                    yield tuple(run)
