"""Frees a thin body that has caught on the edges of a mesh.

Triangles that cut a blade from two sides each push it the other way, so their contacts hold it in.
"""

import math
from collections.abc import Container

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import LVector3f, NodePath, PandaNode

from followrig.bullet.queries import contacts, ray

STRIDE, STRIDES = 0.003, 12
"""Metres between the places that are tried along each way, and how many there are."""


def free_if_snagged(
    bullet: BulletWorld, node: BulletRigidBodyNode, meshes: Container[PandaNode]
) -> None:
    """Move a body the shortest way that leaves it clear of meshes, on its own side of them,
    and against nothing new. If there is none, it stays."""
    hits = contacts(bullet, node, within=math.inf)
    ways = [hit.normal for hit in hits if hit.node in meshes]
    if not ways:
        return
    others = {hit.node for hit in hits if hit.node not in meshes}
    path, top = NodePath.any_path(node), NodePath()
    local, start, turn = path.get_transform(), path.get_pos(top), path.get_quat(top)
    ways += [LVector3f(turn.xform(axis)) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]
    for stride in range(1, STRIDES + 1):
        for way in (*ways, *(-way for way in ways)):
            path.set_pos(top, end := start + way * (stride * STRIDE))
            clear = all(hit.node in others for hit in contacts(bullet, node, within=math.inf))
            if clear and not ray(bullet, start, end, accept=meshes.__contains__):
                return
    path.set_transform(local)
