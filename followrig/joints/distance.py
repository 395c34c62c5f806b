"""One pull-only row in Bullet's solver, so that a rope is solved together with the contacts.

Bullet has no distance constraint. A 6-DoF constraint with one limited axis is such a row if the
limit is always violated: it then asks for a closing speed of erp * violation / h, and erp may be
any number, negative too. Its breaking threshold caps its impulse.
"""

from typing import Protocol

from panda3d.bullet import BulletGenericConstraint, BulletRigidBodyNode, BulletWorld
from panda3d.core import LPoint3f, LQuaternionf, LVector3f, TransformState

from followrig.joints.frames import Frame, turn_x_to
from followrig.joints.six_axis import FREE, NO_CAP


class BodyPoint(Protocol):
    """A body's present pose, and the lever arm of the point that is pulled, in world space."""

    node: BulletRigidBodyNode
    centre: LPoint3f
    rotation: LQuaternionf
    lever: LVector3f


class DistanceRow:
    def __init__(self, bullet: BulletWorld, body: BodyPoint, anchor: BodyPoint | None) -> None:
        self._bullet, self._body, self._anchor = bullet, body, anchor
        frame = TransformState.make_identity()
        if anchor is None:
            self._joint = BulletGenericConstraint(body.node, frame, True)
        else:
            self._joint = BulletGenericConstraint(anchor.node, body.node, frame, frame, True)
        self._joint.set_linear_limit(0, -1, 0)
        self._joint.set_linear_limit(1, *FREE)
        self._joint.set_linear_limit(2, *FREE)
        self._joint.enable_feedback(True)
        self._joint.set_debug_draw_size(0)
        self._joint.set_enabled(False)
        self._aimed = False
        bullet.attach_constraint(self._joint, False)

    def aim(self, outward: LVector3f, speed: float, cap: float, h: float) -> None:
        """For one step, keep the ends from parting faster than `speed`, with at most `cap` N s."""
        body, anchor, turn = self._body, self._anchor, turn_x_to(outward)
        if anchor is None:
            # The fixed end may be anywhere on the line. A metre away suits single precision.
            gap = 1.0
            far = Frame(body.centre + body.lever - outward, turn).transform()
        else:
            gap = (body.centre + body.lever - anchor.centre - anchor.lever).dot(outward)
            shift = max(1 - gap, 0.0)
            far, gap = _frame(anchor, anchor.lever - outward * shift, turn), gap + shift
        self._joint.set_frames(far, _frame(body, body.lever, turn))
        self._joint.set_param(BulletGenericConstraint.CP_stop_erp, -speed * h / gap, 0)
        self._joint.set_breaking_threshold(min(cap, NO_CAP))
        self._aimed = cap > 0
        self._joint.set_enabled(self._aimed)

    def collect(self) -> float:
        """After the step: the impulse that it applied. It then rests until it is aimed again."""
        if not self._aimed:
            return 0.0
        self._aimed = False
        self._joint.set_enabled(False)
        return abs(self._joint.get_applied_impulse())

    def remove(self) -> None:
        self._bullet.remove(self._joint)


def _frame(end: BodyPoint, lever: LVector3f, turn: LQuaternionf) -> TransformState:
    back = end.rotation.conjugate()
    return Frame(LPoint3f(back.xform(lever)), turn * back).transform()
