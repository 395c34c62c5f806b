"""Which joints hang together, and which of them close a loop."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from followrig.bullet.bodies import Body
from followrig.joints.coupling import Coupling


@dataclass(eq=False)
class Island:
    """Joints that are connected through dynamic bodies, and those bodies."""

    joints: list[Coupling] = field(default_factory=list)
    bodies: list[Body] = field(default_factory=list)
    rows: int = 0


def find_islands(joints: Iterable[Coupling], max_rows: float = float("inf")) -> list[Island]:
    """A joint that would take its island past `max_rows` is left out, which may split it."""
    islands: dict[Body, Island] = {}
    for joint in joints:
        for body in joint.bodies:
            if body and body.dynamic and body not in islands:
                islands[body] = Island(bodies=[body])
        ends = dict.fromkeys(islands[body] for body in joint.bodies if body in islands)
        rows = len(joint.locks) + len(joint.rows) + sum(island.rows for island in ends)
        if ends and rows <= max_rows:
            whole, *others = sorted(ends, key=lambda island: -island.rows)
            for other in others:
                whole.joints += other.joints
                whole.bodies += other.bodies
                islands.update(dict.fromkeys(other.bodies, whole))
            whole.joints.append(joint)
            whole.rows = rows
    return [island for island in dict.fromkeys(islands.values()) if island.joints]


def closing_loops(joints: Iterable[Coupling], restrained: Container[Body]) -> set[Coupling]:
    """The joints whose rows may repeat what other joints hold, or what a `restrained` body's own
    locked axes do. The rest form a tree, in which all that is not dynamic counts as one body."""
    parents: dict[Body | None, Body | None] = {}

    def root(body: Body | None) -> Body | None:
        body = body if body and body.dynamic else None
        while body in parents:
            body = parents[body]
        return body

    closing = set()
    for joint in joints:
        first, second = map(root, joint.bodies)
        if first is second or any(body in restrained for body in joint.bodies):
            closing.add(joint)
        else:
            parents[second] = first
    return closing
