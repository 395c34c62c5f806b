"""The way that a taut rope takes round the edges of static bodies."""

from dataclasses import dataclass

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.physics.world import World

RADIUS = 0.015
"""Metres. The rope wraps an edge that comes this near to its middle."""

CLEARANCE = 0.025
"""Metres from an edge to the middle of a rope that wraps it."""

STRIDE = 0.03
"""Metres that an end may move between two looks, so that the rope steps over nothing."""

MAX_LOOKS = 48
"""Of one stretch in one step. An end that needs more has been teleported."""

END_GAP = 0.06
"""Metres at each end of a stretch that are not looked at: a hook sits in a surface."""

MAX_BENDS = 64


@dataclass(slots=True)
class Bend:
    """Where the rope turns round an edge."""

    corner: LPoint3f
    """On the edge."""
    edge: LVector3f
    """Unit, signed so that the rope turns about it by the right hand, going toward the body."""
    outward: LVector3f
    """Unit, across the edge and out of the solid."""
    point: LPoint3f
    """The middle of the rope."""
    node: PandaNode


class Route:
    def __init__(self, world: World, body: BulletRigidBodyNode, a: LPoint3f, b: LPoint3f) -> None:
        self.bends: list[Bend] = []

    @property
    def points(self) -> list[LPoint3f]:
        return [LPoint3f(bend.point) for bend in self.bends]

    def follow(self, anchor: LPoint3f, body: LPoint3f, *, wrap: bool) -> None:
        pass
