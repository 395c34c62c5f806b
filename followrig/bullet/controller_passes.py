"""Lets bodies through character controllers, which only masks can do.

The bodies give up the bits that the controllers have. So that they still meet all else, they take
spare bits from the top, which the controllers give up, and which the rest have or are lent.
"""

from collections.abc import Callable
from functools import reduce
from itertools import chain
from operator import or_

from panda3d.bullet import BulletWorld
from panda3d.core import CollideMask, PandaNode

from followrig.bullet.bodies import Bodies, Body

_BITS = range(32)


class ControllerPasses:
    """`grouped` is whether the filter algorithm is `groups-mask`."""

    def __init__(self, bullet: BulletWorld, bodies: Bodies, *, grouped: bool) -> None:
        self._bullet, self._bodies, self._grouped = bullet, bodies, grouped
        self._pairs: dict[object, tuple[PandaNode, PandaNode]] = {}
        self._changed: dict[PandaNode, tuple[int, int]] = {}
        """A node's own mask, and the one that it was given."""
        self._stale: dict[PandaNode, None] = {}
        self._seen = bodies.changes

    def add(self, body: Body, controller: PandaNode) -> Callable[[], None]:
        def end() -> None:
            if self._pairs.pop(end, None):
                self._stale[controller] = None
                body.undepend(end)

        self._pairs[end], self._stale[controller] = (body.node, controller), None
        body.depend(end)
        return end

    def update(self) -> None:
        if not (self._stale or (self._pairs and self._seen != self._bodies.changes)):
            return
        for node, (own, given) in self._changed.items():
            if _word(node) == given:  # Otherwise the game has set it since.
                node.set_into_collide_mask(CollideMask(own))
        self._changed = {n: (_word(n), word) for n, word in self._share_out() if word != _word(n)}
        for node, (_, given) in self._changed.items():
            node.set_into_collide_mask(CollideMask(given))
        for controller in self._bullet.get_characters():
            if controller in self._stale:  # Bullet filters a pair only when it first comes near.
                self._bullet.remove(controller)
                self._bullet.attach(controller)
        self._stale, self._seen = {}, self._bodies.changes

    def _share_out(self) -> list[tuple[PandaNode, int]]:
        passing = {body: _word(body) for body, _ in self._pairs.values()}
        controllers = {controller: _word(controller) for _, controller in self._pairs.values()}
        if not passing:
            return []
        bullet = self._bullet
        everything = chain(self._bodies.attached, bullet.characters, bullet.ghosts)
        words = {node: _word(node) for node in everything if node not in controllers}
        # A mask with most bits set means "all but", so only the others show which are in use.
        kinds = dict.fromkeys([*words.values(), *controllers.values()])
        used = reduce(or_, (word for word in kinds if word.bit_count() <= 16), 0)
        spares = (1 << bit for bit in reversed(_BITS) if not used >> bit & 1)
        barred = self._reach(reduce(or_, controllers.values()))
        common = taken = next(spares, 0)
        reaches = {word: self._reach(word) for word in kinds}
        lent = {}
        for word, reach in reaches.items():
            lost = any(own & reach and not own & reach & ~barred for own in passing.values())
            if lost and not reach & common:
                lent[word] = next(spares, 0)
                taken |= lent[word]
        shares = [(node, word | lent.get(word, 0)) for node, word in words.items()]
        shares = [(node, word) for node, word in shares if node not in passing]
        for node, own in passing.items():
            met = reduce(or_, (bit for word, bit in lent.items() if own & reaches[word]), common)
            shares.append((node, own & ~barred | met if own else 0))
        return shares + [(node, word & ~taken) for node, word in controllers.items()]

    def _reach(self, word: int) -> int:
        """The bits that collide with any of these."""
        if not self._grouped:
            return word
        own, flag = [bit for bit in _BITS if word >> bit & 1], self._bullet.get_group_collision_flag
        return sum(1 << bit for bit in _BITS if any(flag(mine, bit) for mine in own))


def _word(node: PandaNode) -> int:
    return node.get_into_collide_mask().get_word()
