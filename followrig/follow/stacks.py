"""What rests on a body, and what that weighs."""

from collections.abc import Iterable, Sequence

from panda3d.core import LVector3d, LVector3f, PandaNode

from followrig.base.compiled import COMPILED
from followrig.bullet.contacts import ContactGraph
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.bullet.scene_graph import net_transform

RESTING = 0.3
"""A body rests on another if the upward part of their normal is above this: a 72 degree slope."""

Point = Sequence[float]


def riders(node: PandaNode, contacts: ContactGraph, up: LVector3f) -> list[PandaNode | None]:
    """One entry for each solid contact of a body: the other body if it rests on this, or None."""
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
    """The load that some bodies put on a world point over `h` seconds.

    The ten numbers are a column of loads, whose rows `drive_table.LOAD_HEIGHT` describes.
    """
    mass, inertia, max_moment, weight, moment = 0.0, 0.0, 0.0, LVector3d(), LVector3d()
    origin = LVector3d(*point)
    for node in filter(is_dynamic, nodes):
        body_mass, lever = node.get_mass(), LVector3d(*net_transform(node).get_pos()) - origin
        impulse, moments = LVector3d(*node.get_gravity()) * (body_mass * h), node.get_inertia()
        mass, weight, moment = mass + body_mass, weight + impulse, moment + lever.cross(impulse)
        inertia += body_mass * lever.length_squared() + max(moments[0], moments[1], moments[2])
        max_moment += lever.length() * impulse.length()
    only_resting = 0.0  # The caller knows what is joined, and sets this.
    return [mass, inertia, *weight, *moment, only_resting, max_moment]


if COMPILED:
    from followrig.follow._stacks import riders, weigh  # noqa: F401
