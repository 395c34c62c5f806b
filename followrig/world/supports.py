"""What sleeping bodies rest on or hang from.

Bullet forgets a contact as soon as either body leaves its world, even for a moment. So the supports
are noted while the sleepers still have them, and are compared with that note before each step.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from operator import ne
from typing import Any

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import TransformState

from followrig.bullet.bodies import Bodies
from followrig.bullet.reading import is_dynamic, is_solid

_Condition = tuple[TransformState, bool, bool]
"""A support's transform, whether it is solid, and whether it is in the world."""


class Supports:
    """`neighbours` are the pairs of bodies of which one may hold the other up."""

    def __init__(self, bodies: Bodies, neighbours: Iterable[tuple[Any, Any]]) -> None:
        self._bodies, attached = bodies, bodies.attached
        self._sleepers = defaultdict[BulletRigidBodyNode, list[BulletRigidBodyNode]](list)
        """By support."""
        for a, b in neighbours:
            for sleeper, support in ((a, b), (b, a)):
                if is_dynamic(sleeper) and not sleeper.is_active() and support in attached:
                    self._sleepers[support].append(sleeper)
        for support in filter(BulletRigidBodyNode.is_static, self._sleepers):
            # Panda3D wakes a body whose shapes change, which is how `Waking` learns of that. But
            # Bullet never puts a static body back to sleep.
            if not support.is_kinematic():
                support.set_active(False)
        self._noted = self._conditions()

    def abandoned(self, *, forget: bool = False) -> list[BulletRigidBodyNode]:
        """The sleepers of each support that has changed. With `forget`, it is watched no more."""
        if not self._sleepers or (now := self._conditions()) == self._noted:
            return []
        changed = list(compress(self._sleepers, map(ne, now, self._noted)))
        sleepers = [sleeper for support in changed for sleeper in self._sleepers[support]]
        if forget:
            for support in changed:
                del self._sleepers[support]
            self._noted = self._conditions()
        return [node for node in sleepers if not node.is_active() and node in self._bodies.attached]

    def _conditions(self) -> list[_Condition]:
        supports, attached = self._sleepers, self._bodies.attached
        return [(node.get_transform(), is_solid(node), node in attached) for node in supports]
