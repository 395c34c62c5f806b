"""Spare manifolds, for the contacts that a pair's own has no room for, or that come before it.

Bullet makes manifolds only in a step, and only for shapes whose bounds overlap. So a *block* of
them is made by two ghosts, far from any level, that never touch and that nothing else can meet.
After that one step the ghosts sleep, and Bullet leaves their manifolds alone.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from panda3d.bullet import (
    BulletGhostNode,
    BulletPersistentManifold,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import CollideMask, PandaNode, TransformState

from followrig.bullet.worlds import make_bullet_world

BLOCK = 16
"""Manifolds."""

HEADROOM = 8
"""Manifolds that are kept free, since more would come a step too late."""

IDLE_STEPS = 256
"""With no body awake for so long, the last block goes too."""

FIRST_STEP = 24
"""Manifolds that a new world has ready for its first step, besides the headroom."""

FAR = 50_000.0
"""Metres along each axis."""


class Spares:
    def __init__(self, bullet: BulletWorld) -> None:
        self._bullet = bullet
        self._blocks: list[tuple[BulletGhostNode, BulletGhostNode]] = []
        self.ghosts: set[PandaNode] = set()
        self._awake: list[BulletGhostNode] = []
        self._idle_steps = 0
        self._blocks_to_keep = 0
        """The blocks to keep when this step is over. Until then, any may be lent."""

    def provide(self, count: int, planes: Iterable[PandaNode]) -> None:
        """Before a step, have so many for the next. `planes` are the bodies that have no bounds."""
        self._idle_steps, blocks = 0, -(-(count + HEADROOM) // BLOCK)
        if blocks > len(self._blocks):
            masks = {plane: CollideMask(plane.get_into_collide_mask()) for plane in planes}
            for plane in masks:
                plane.set_into_collide_mask(CollideMask.all_off())
            while blocks > len(self._blocks):
                self._add_block()
            for plane, mask in masks.items():
                plane.set_into_collide_mask(mask)
        self._blocks_to_keep = 2 * blocks

    @property
    def count(self) -> int:
        """Of manifolds, between steps."""
        return BLOCK * len(self._blocks)

    def prime(self) -> None:
        """In a world that is still empty, so that a step moves nothing. If its first real step
        has no use for them, they go at once."""
        self.provide(FIRST_STEP, ())
        self._bullet.do_physics(1, 0)
        self.after_step()
        self._idle_steps = IDLE_STEPS - 1

    def note_idle_step(self) -> None:
        self._idle_steps += 1
        if self._idle_steps == IDLE_STEPS:
            self.close()

    def after_step(self) -> None:
        """Call this when every loan has been taken back."""
        while self._awake:
            self._awake.pop().set_active(False, True)
        while len(self._blocks) > self._blocks_to_keep:
            self._remove_block()

    def close(self) -> None:
        while self._blocks:
            self._remove_block()

    def _add_block(self) -> None:
        ball, speck = _shapes()
        first, second = BulletGhostNode("followrig contacts"), BulletGhostNode("followrig contacts")
        for _ in range(BLOCK):  # Each is in a corner of the ball's bounds, and clear of the ball.
            first.add_shape(speck, TransformState.make_pos((0.9, 0.9, 0.9)))
        second.add_shape(ball)
        for ghost in (first, second):
            ghost.set_transform(TransformState.make_pos((FAR + 8 * len(self._blocks), FAR, FAR)))
            self._bullet.attach(ghost)
        for ghost in (first, second):  # Bullet has paired the two already.
            ghost.set_into_collide_mask(CollideMask.all_off())
        self._blocks.append((first, second))
        self._awake += first, second
        self.ghosts |= {first, second}

    def _remove_block(self) -> None:
        for ghost in self._blocks.pop():
            self.ghosts.remove(ghost)
            if ghost in self._bullet.get_ghosts():  # The game may have cleared its world.
                self._bullet.remove(ghost)


class Ledger:
    """Manifolds in a world of their own, where contacts are kept after their step to be read.

    A game that reads its world's manifolds then never finds a ghost of ours touching anything.
    """

    def __init__(self) -> None:
        self._bullet = make_bullet_world(
            "bullet-filter-algorithm mask", "bullet-broadphase-algorithm aabb"
        )
        self._spares = Spares(self._bullet)

    def manifolds(self, count: int) -> Sequence[BulletPersistentManifold]:
        """At least so many. Those of any earlier call are written over."""
        if count > self._bullet.get_num_manifolds():
            self._spares.provide(count, ())
            self._bullet.do_physics(1, 0)
            self._spares.after_step()
        return self._bullet.get_manifolds()


@cache
def _shapes() -> tuple[BulletShape, BulletShape]:
    return BulletSphereShape(1), BulletSphereShape(0.05)
