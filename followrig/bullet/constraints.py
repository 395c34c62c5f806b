"""Constraints that never outlive their bodies, and pairs that pass through each other."""

from collections.abc import Sequence

from panda3d.bullet import BulletConstraint, BulletSphericalConstraint, BulletWorld
from panda3d.core import LPoint3f

from followrig.bullet.bodies import Body


class Link:
    """Constraints between two bodies, which stops them colliding and ends before either does.

    With no `a`, they hold `b` to the world.
    """

    def __init__(
        self,
        bullet: BulletWorld,
        a: Body | None,
        b: Body,
        constraints: Sequence[BulletConstraint] = (),
        *,
        collide: bool = False,
    ) -> None:
        if a and not constraints:
            # Panda3D offers no other way to let just one pair pass through each other.
            constraints = [BulletSphericalConstraint(a.node, b.node, LPoint3f(), LPoint3f())]
            constraints[0].set_enabled(False)
            constraints[0].set_debug_draw_size(0)
        self._bullet, self._bodies, self._constraints = bullet, (a, b) if a else (b,), constraints
        self.alive = True
        for constraint in constraints:
            b.links[constraint] = apart = bool(a) and not collide
            bullet.attach_constraint(constraint, apart)
        for body in self._bodies:
            body.depend(self.remove)

    def remove(self) -> None:
        if self.alive:
            self.alive = False
            for constraint in self._constraints:
                self._bullet.remove(constraint)
                del self._bodies[0].links[constraint]
            for body in self._bodies:
                body.undepend(self.remove)
