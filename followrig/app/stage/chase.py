"""The chase camera: it swings round behind its subject, and keeps it in sight."""

import math

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape
from panda3d.core import Camera, LPoint3f, LVector3f, NodePath, PandaNode

from followrig.app.stage.camera import Shot, perspective
from followrig.base.vectors import easing
from followrig.bullet.queries import sweep
from followrig.bullet.reading import is_dynamic
from followrig.world.belonging.system import carried_with
from followrig.world.scenes import bullet_worlds_of

FIELD_OF_VIEW = 55.0
RISE = 0.15
"""Of the distance, how far above the subject it looks."""
TOW = 0.1
"""Radians of turn for each metre that the subject goes sideways."""
RADIUS, NEAR = 0.2, 0.1
"""Metres that it keeps from walls, and at which its picture then begins."""
CLOSEST = 3.0
"""Metres. Any nearer, a character would not fit the picture."""
STEEPEST = -85.0
"""The pitch to which it rises, if a wall leaves it no room behind the subject."""
EASE_OUT, EASE_UP = 0.35, 0.15
"""Seconds in which it makes 63% of its way back from a wall, and of its way up one."""
PROP = 1.0
"""Metres. A loose body of a smaller radius hides nothing for long, and is seen through."""


class Chase(Shot):
    def __init__(
        self, subject: NodePath | LPoint3f, distance: float, *angles: float, mouse_look: bool
    ) -> None:
        super().__init__(subject, distance, angles[0], angles[1], "chase", highest_pitch=30)
        self.mouse_look, self._closest = mouse_look, min(distance, CLOSEST)
        self._ball = BulletSphereShape(min(RADIUS, distance / 10))
        self._room = 1.0
        """The share of the distance that walls leave it."""
        self._lift = 0.0
        """The share of the way to its steepest pitch."""
        self._dragged = False

    def turn(self, heading: float, pitch: float) -> None:
        super().turn(heading, pitch)
        self._dragged = True

    def zoom(self, factor: float) -> None:
        self.size = min(max(self.size * factor, self._closest), 1e5)

    def apply(
        self, camera: "NodePath[Camera]", root: NodePath, aspect: float, dt: float
    ) -> LPoint3f:
        before, (goal, cut) = self.center, self._trail(root, dt)
        assert self.center is not None
        if before is not None and not (cut or self.mouse_look or self._dragged):
            # As if towed on a rod: only sideways motion turns the camera, so it never flips.
            camera.set_hpr(root, self.heading, 0, 0)
            rightward = (self.center - before).dot(camera.get_quat(root).get_right())
            self.heading -= math.degrees(TOW * rightward)
        self._dragged &= not dt
        lag = self.center - goal

        def arm(lift: float) -> LVector3f:
            """Turns the camera, and gives the way to it from the subject."""
            camera.set_hpr(root, self.heading, self.pitch + (STEEPEST - self.pitch) * lift, 0)
            turn = camera.get_quat(root)
            return lag + (turn.get_up() * RISE - turn.get_forward()) * self.size

        lifts, enough = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0), self._closest / self.size * 0.9
        rooms = {lift: self._free(root, goal, arm(lift)) for lift in lifts}
        wanted = max(lifts, key=lambda lift: min(rooms[lift], enough))
        room = min(rooms[wanted], 1.0 if wanted == 0 else enough)
        self._lift += (wanted - self._lift) * (1.0 if cut else easing(dt, EASE_UP))
        offset = arm(self._lift)
        self._room += (room - self._room) * (1.0 if cut else easing(dt, EASE_OUT))
        self._room = min(self._room, self._free(root, goal, offset))
        camera.set_pos(root, goal + offset * self._room)
        near = min(NEAR, self.size / 20)
        camera.node().set_lens(perspective(FIELD_OF_VIEW, aspect, near, self.size * 60))
        return self.center

    def _free(self, root: NodePath, start: LPoint3f, offset: LVector3f) -> float:
        """The share of a way from the subject that nothing blocks."""
        subject = self.subject if isinstance(self.subject, NodePath) and self.subject else root
        own, matrix = {*subject.get_nodes(), *carried_with(subject)}, root.get_mat(NodePath())
        ends = matrix.xform_point(start), matrix.xform_point(start + offset)

        def hides(node: PandaNode) -> bool:
            if node in own or not isinstance(node, BulletRigidBodyNode):
                return False
            return not is_dynamic(node) or node.get_shape_bounds().get_radius() > PROP

        worlds = bullet_worlds_of(subject, root)
        hits = (sweep(bullet, self._ball, *ends, accept=hides) for bullet in worlds)
        return min((hit.distance / math.dist(*ends) for hit in hits if hit), default=1.0)
