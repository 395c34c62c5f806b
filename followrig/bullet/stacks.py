"""What rests on a body, and what that weighs."""

from collections.abc import Iterable, Sequence

from panda3d.core import LVector3d, LVector3f, PandaNode

from followrig.base.compiled import COMPILED
from followrig.bullet.contacts import ContactGraph
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.bullet.scene_graph import net_transform

RESTING = 0.3
"""The least upward part of a contact's normal for a body to rest on another: a 72 degree slope."""

Point = Sequence[float]


def riders(node: PandaNode, contacts: ContactGraph, up: LVector3f) -> list[PandaNode | None]:
    """For each solid thing that a body touches: that, if it rests on the body, or else None."""
    found: list[PandaNode | None] = []
    for other, sign, manifold in contacts.get(node, ()) if is_solid(node) else ():
        if is_solid(other):
            found.append(None)
            for point in manifold.get_manifold_points() if is_dynamic(other) else ():
                if point.get_normal_world_on_b().dot(up) * sign < -RESTING:
                    found[-1] = other
                    break
    return found


def weigh(nodes: Iterable[PandaNode], point: Point, h: float) -> list[float]:
    """Bodies as a load on a world point for `h` seconds: see `drive_table.LOAD_HEIGHT`."""
    mass, inertia, most, weight, moment = 0.0, 0.0, 0.0, LVector3d(), LVector3d()
    origin = LVector3d(*point)
    for node in filter(is_dynamic, nodes):
        own, lever = node.get_mass(), LVector3d(*net_transform(node).get_pos()) - origin
        fall, spin = LVector3d(*node.get_gravity()) * (own * h), node.get_inertia()
        mass, weight, moment = mass + own, weight + fall, moment + lever.cross(fall)
        inertia += own * lever.length_squared() + max(spin[0], spin[1], spin[2])
        most += lever.length() * fall.length()
    return [mass, inertia, *weight, *moment, 0.0, most]


if COMPILED:
    from followrig.bullet._stacks import riders, weigh  # noqa: F401
