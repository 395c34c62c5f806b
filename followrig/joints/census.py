"""What the joined bodies are doing. They are polled in bulk, so sleeping joints cost little."""

from collections import defaultdict
from collections.abc import Collection
from itertools import filterfalse, repeat

from panda3d.bullet import BulletRigidBodyNode as Node

from followrig.bullet.reading import (
    asleep_among,
    awake_among,
    kinematic_among,
    speed_of,
    spin_rate_of,
    squared_speeds,
    static_among,
)
from followrig.bullet.scene_graph import net_transform
from followrig.bullet.surface_motion import is_conveyor, is_moving
from followrig.bullet.transfer import run
from followrig.joints.coupling import Coupling
from followrig.joints.islands import Island, find_islands

STILL = 0.005
"""Metres and radians a second. A joined body may sleep only while it is slower than this. By
Bullet's own measure, a pendulum would fall asleep in the middle of its swing."""


class Census:
    """A cache, until a joint comes or goes or it is `outdated`."""

    def __init__(self, joints: Collection[Coupling]) -> None:
        self.islands = find_islands(joints)
        self.joints = [joint for island in self.islands for joint in island.joints]
        """Those that hold a dynamic body."""
        self._members = {one: [body.node for body in one.bodies] for one in self.islands}
        self._homes = {node: one for one, nodes in self._members.items() for node in nodes}
        self._bases: dict[Node, list[Coupling]] = defaultdict(list)
        """The bodies that are not dynamic, with their joints."""
        for joint in joints:
            for body in joint.bodies:
                if body and not body.dynamic:
                    self._bases[body.node].append(joint)
        self._nodes = [*self._homes, *self._bases]
        self.carried: list[Coupling] = []
        """Those on a kinematic body that moves. Bullet does not wake what is joined to one."""
        self._kinds = self._poll()

    def outdated(self) -> bool:
        """Whether a body has changed its kind, or a conveyor has started, stopped or been moved."""
        return self._poll() != self._kinds

    def awake_islands(self) -> list[Island]:
        """Those that have a body awake."""
        return list(dict.fromkeys(map(self._homes.__getitem__, awake_among(self._homes))))

    def keep_awake(self, islands: list[Island]) -> None:
        """Their bodies may sleep only together, so that each feels its weight, and only at rest."""
        for island in islands:
            nodes = self._members[island]
            if any(map(_moves, nodes)) or asleep_among(nodes):
                run(map(Node.set_active, nodes, repeat(True)))

    def _poll(self) -> list[object]:
        nodes, bases = self._nodes, list(self._bases)
        massless = list(filterfalse(Node.get_mass, nodes))
        kinds: list[object] = [massless, static_among(nodes), kinematic_among(nodes)]
        self.carried = []
        for node in filter(is_moving, bases) if squared_speeds(bases) else ():
            if is_conveyor(node):
                kinds += node, net_transform(node)
            elif node.is_kinematic():
                self.carried += self._bases[node]
        return kinds


def _moves(node: Node) -> bool:
    return speed_of(node) > STILL or spin_rate_of(node) > STILL
