"""Places a camera: in orbit round a point, orthographic, or chasing a node."""

import math
from dataclasses import dataclass, field

from panda3d.core import (
    Camera,
    Lens,
    LPoint3f,
    LVector3f,
    NodePath,
    OrthographicLens,
    PerspectiveLens,
)

FIELD_OF_VIEW = 36.0  # degrees, across the shorter side of the window
CHASE_FIELD_OF_VIEW = 55.0
_LAG = 0.15  # seconds by which the view trails a moving subject
_CHASE_TURN = 0.1  # radians of turn for each metre that the subject goes sideways


@dataclass
class Shot:
    """How the camera sees its subject."""

    subject: NodePath | LPoint3f
    size: float  # the distance, or for "orthographic" the height of the picture, in metres
    heading: float
    pitch: float
    kind: str = "orbit"
    offset: LVector3f = field(default_factory=LVector3f)
    center: LPoint3f | None = None  # the point looked at, which trails the subject

    @property
    def radius(self) -> float:
        """How far from the centre things are seen well enough to need shadows."""
        return self.size * {"orbit": 0.65, "orthographic": 1.4, "chase": 3.5}[self.kind]

    def turn(self, heading: float, pitch: float) -> None:
        self.heading += heading
        self.pitch = min(max(self.pitch + pitch, -89.0), 30.0)

    def apply(
        self, camera: "NodePath[Camera]", root: NodePath, aspect: float, dt: float
    ) -> LPoint3f:
        """Move `camera` on by `dt` seconds, and fit its lens. Returns the point looked at."""
        center = self._trail(root, dt)
        lens: Lens
        if self.kind == "orthographic":
            distance = 4 * self.size
            lens = OrthographicLens()
            lens.set_film_size(self.size * aspect, self.size)
            lens.set_near_far(0, 16 * self.size)
        else:
            distance = self.size
            lens = PerspectiveLens()
            lens.set_aspect_ratio(aspect)
            lens.set_min_fov(CHASE_FIELD_OF_VIEW if self.kind == "chase" else FIELD_OF_VIEW)
            lens.set_near_far(distance / 20, distance * 60)
        camera.node().set_lens(lens)
        camera.set_hpr(root, self.heading, self.pitch, 0)
        camera.set_pos(root, center - camera.get_quat(root).get_forward() * distance)
        return center

    def _trail(self, root: NodePath, dt: float) -> LPoint3f:
        goal = self.subject
        if isinstance(goal, NodePath):
            if goal.is_empty():
                return self.center or LPoint3f()
            goal = goal.get_pos(root)
        goal = goal + self.offset
        if self.center is None:
            self.center = goal
        move = (goal - self.center) * -math.expm1(-dt / _LAG)
        self.center = self.center + move
        if self.kind == "chase":
            # As if towed on a rod: only sideways motion turns the camera, so it never flips.
            angle = math.radians(self.heading)
            rightward = move.x * math.cos(angle) + move.y * math.sin(angle)
            self.heading -= math.degrees(_CHASE_TURN * rightward)
        return self.center
