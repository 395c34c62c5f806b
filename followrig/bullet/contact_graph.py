"""Who touches whom, for searches that go outward from a few bodies."""

from collections import defaultdict

from panda3d.bullet import BulletPersistentManifold
from panda3d.core import PandaNode

from followrig.bullet.contacts import Pair

ContactGraph = dict[PandaNode, list[tuple[PandaNode, int, BulletPersistentManifold]]]
"""By node: the other, a sign that turns Bullet's normals toward the first, and the manifold."""


def contact_graph(pairs: list[Pair]) -> ContactGraph:
    """It points into Bullet, so it lasts for one phase."""
    graph: ContactGraph = defaultdict(list)
    for a, b, manifold in pairs:
        graph[a].append((b, 1, manifold))
        graph[b].append((a, -1, manifold))
    return graph
