"""Which bodies collide: masks, and pairs that pass through each other."""

from collections.abc import Callable

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import BitMask32, CollideMask, ConfigVariable, PandaNode

from followrig.base.errors import FollowRigError
from followrig.bullet.bodies import Bodies, Body
from followrig.bullet.constraints import Link
from followrig.bullet.controller_passes import ControllerPasses

Release = Callable[[], None]


def checked_mask(name: str, value: object) -> CollideMask:
    word = value.get_word() if isinstance(value, BitMask32) else value
    if isinstance(word, bool) or not isinstance(word, int) or not 0 <= word < 2**32:
        raise FollowRigError(f"{name} must be a BitMask32, or 32 bits as an int, not {value!r}")
    return CollideMask(word)


class Filters:
    def __init__(self, bullet: BulletWorld, bodies: Bodies) -> None:
        self._bullet, self._bodies = bullet, bodies
        # A BulletWorld reads this as it is made, and does not tell it.
        self._algorithm = ConfigVariable("bullet-filter-algorithm").get_string_value()
        self._chosen: dict[frozenset[PandaNode], Release] = {}
        """The pairs that the user has parted."""
        self._parted: set[frozenset[PandaNode]] = set()
        """Pairs whose contacts must end before the next step."""
        self._masked: list[Body] = []
        self._masks_seen: tuple[int, list[int]] | None = None
        self._mask_links: dict[frozenset[PandaNode], Release] = {}
        self._passes = ControllerPasses(bullet, bodies, grouped=self._algorithm == "groups-mask")

    @property
    def by_callback(self) -> bool:
        """Whether the game's own code says which pairs collide."""
        return self._algorithm == "callback"

    def exclude(self, body: Body, other: PandaNode) -> Release:
        """Let a body pass through another, or through a character controller, until the result
        is called or either goes. A pair collides again when its last exclusion ends."""
        if isinstance(other, BulletRigidBodyNode):
            second = self._bodies.track("body", self._bodies.path_of(other))
            end = Link(self._bullet, body, second).remove
        else:
            end = self._passes.add(body, other)
        self.refresh(body.node, other)

        def release() -> None:
            end()
            _wake(body.node, other)

        return release

    def set_colliding(self, body: Body, other: PandaNode, colliding: bool) -> None:
        pair = frozenset((body.node, other))
        if colliding == (pair not in self._chosen):
            return
        if colliding:
            self._chosen[pair]()
            return
        release = self.exclude(body, other)
        members = [member for member in map(self._bodies.find, pair) if member]

        def end() -> None:
            release()
            itself = self._chosen.pop(pair)  # By its name, it would hold itself in a cycle.
            for member in members:
                member.undepend(itself)

        self._chosen[pair] = end
        for member in members:
            member.depend(end)

    def refresh(self, a: PandaNode, b: PandaNode) -> None:
        """Call when a pair stops colliding. Bullet would go on solving its last contacts."""
        self._parted.add(frozenset((a, b)))
        _wake(a, b)

    def enforce_mask(self, body: Body) -> None:
        """Under the `callback` algorithm Bullet reads no masks, so pairs are excluded instead."""
        if self.by_callback:
            self._masked.append(body)

    def update(self) -> None:
        """Before Bullet's step."""
        if self._masked:
            self._exclude_by_mask()
        self._passes.update()
        if self._parted:
            for manifold in self._bullet.get_manifolds():
                if frozenset((manifold.get_node0(), manifold.get_node1())) in self._parted:
                    manifold.clear_manifold()
            self._parted = set()

    def save(self) -> list[tuple[PandaNode, ...]]:
        return [tuple(sorted(pair, key=self._bodies.order)) for pair in self._chosen]

    def load(self, pairs: list[tuple[PandaNode, ...]]) -> None:
        wanted = {frozenset(pair): pair for pair in pairs if None not in pair}
        for end in [end for pair, end in self._chosen.items() if pair not in wanted]:
            end()
        for first, other in wanted.values():
            body = self._bodies.track("body", self._bodies.path_of(first))
            self.set_colliding(body, other, False)
        self.update()

    def close(self) -> None:
        """Call after the bodies have gone."""
        self._passes.update()
        self._masked, self._mask_links, self._parted = [], {}, set()

    def _exclude_by_mask(self) -> None:
        words = {node: node.get_into_collide_mask().get_word() for node in self._bodies.attached}
        seen = self._bodies.changes, list(words.values())
        if seen == self._masks_seen:
            return
        self._masked = [body for body in self._masked if body.alive]
        self._masks_seen, old, self._mask_links = seen, self._mask_links, {}
        for body in self._masked:
            for other, word in words.items():
                if not word & words[body.node] and other != body.node:
                    pair = frozenset((body.node, other))
                    if pair in old:
                        self._mask_links[pair] = old.pop(pair)
                    elif pair not in self._mask_links:
                        self._mask_links[pair] = self.exclude(body, other)
        for release in old.values():
            release()


def _wake(*nodes: PandaNode) -> None:
    for node in nodes:
        if isinstance(node, BulletRigidBodyNode):
            node.set_active(True)
