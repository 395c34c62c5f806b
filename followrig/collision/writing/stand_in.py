"""A constraint that stands in for a contact, for one step, when no manifold has room for it.

That happens after a burst of new bodies, and in an adopted world's first step. It has no friction.
"""

from panda3d.bullet import BulletConstraint, BulletGenericConstraint, BulletWorld
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, TransformState

from followrig.base.vectors import cross, dot, perpendicular
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.pair import Pair


class StandIn:
    def __init__(self, bullet: BulletWorld, pair: Pair, contact: ContactPoint, step: float) -> None:
        self._bullet, self.pair, self.contact = bullet, pair, contact
        self._velocity = LVector3f(pair.body.get_linear_velocity())
        self._spin = LVector3f(pair.body.get_angular_velocity())
        normal, point, side = contact.normal, contact.point, perpendicular(contact.normal)
        values = [*normal, 0.0, *side, 0.0, *cross(normal, side), 0.0, *point, 1.0]
        in_body = TransformState.make_pos(LPoint3f(*pair.pose.local_point(point)))
        self._row = row = BulletGenericConstraint(pair.body, in_body, True)
        row.set_frames(TransformState.make_mat(LMatrix4f(*values)), in_body)
        for axis in range(3):
            row.set_angular_limit(axis, 1, -1)  # Low above high frees an axis.
            row.set_linear_limit(axis, 1, -1)
        # Bullet heeds a limit only once it is broken. This one is broken by just a metre, so the
        # share of it that is undone in a step is the least that the point may move, in metres.
        row.set_linear_limit(0, 1, 1000)
        allowed = max(contact.gap, 0.0)  # To undo an overlap this way would launch the body.
        carried = dot(pair.level.motion.velocity_at(point), normal) * step
        row.set_param(BulletConstraint.CP_stop_erp, carried - allowed, 0)
        row.enable_feedback(True)
        bullet.attach_constraint(row)

    def remove(self) -> None:
        """After the step. The contact is left with the impulse that was given."""
        self._bullet.remove(self._row)
        self.contact.impulse = abs(self._row.get_applied_impulse())

    def give_speed_back(self) -> None:
        """Leave the body where it has landed, with the motion that it came with."""
        self.pair.body.set_linear_velocity(self._velocity)
        self.pair.body.set_angular_velocity(self._spin)
