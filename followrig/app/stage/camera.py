"""Places a camera: in orbit round a point or a node, or orthographic."""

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

from followrig.base.vectors import easing

FIELD_OF_VIEW = 36.0  # degrees, across the shorter side of the window
LAG, MAX_LAG = 0.15, 0.12
"""Seconds by which the view trails a moving subject; and the most that comes to, of its size."""
CUT, CUT_SPEED = 0.5, 30.0
"""A subject that lands so many metres, plus so many m/s, off its course has been teleported."""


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
    highest_pitch: float = -2.0  # to which a drag goes: any higher, the camera is below its subject
    mouse_look: bool = False
    _goal: LPoint3f = field(default_factory=LPoint3f)
    _velocity: LVector3f = field(default_factory=LVector3f)

    @property
    def radius(self) -> float:
        """How far from the centre things are seen well enough to need shadows."""
        return self.size * {"orbit": 0.65, "orthographic": 1.4, "chase": 3.5}[self.kind]

    def turn(self, heading: float, pitch: float) -> None:
        self.heading += heading
        self.pitch = min(max(self.pitch + pitch, -89.0), max(self.highest_pitch, self.pitch))

    def zoom(self, factor: float) -> None:
        self.size = min(max(self.size * factor, 1e-3), 1e5)

    def apply(
        self, camera: "NodePath[Camera]", root: NodePath, aspect: float, dt: float
    ) -> LPoint3f:
        """Move `camera` on by `dt` seconds, and fit its lens. Returns the point looked at."""
        self._trail(root, dt)
        assert self.center is not None
        lens: Lens
        if self.kind == "orthographic":
            distance = 4 * self.size
            lens = OrthographicLens()
            lens.set_film_size(self.size * aspect, self.size)
            lens.set_near_far(0, 16 * self.size)
        else:
            distance = self.size
            lens = perspective(FIELD_OF_VIEW, aspect, distance / 20, distance * 60)
        camera.node().set_lens(lens)
        camera.set_hpr(root, self.heading, self.pitch, 0)
        camera.set_pos(root, self.center - camera.get_quat(root).get_forward() * distance)
        return self.center

    def _trail(self, root: NodePath, dt: float) -> tuple[LPoint3f, bool]:
        """Move the centre on. Returns where the subject is, and whether the view cuts to it."""
        goal = self.subject
        if isinstance(goal, NodePath):
            goal = self._goal - self.offset if goal.is_empty() else goal.get_pos(root)
        goal = goal + self.offset
        move, self._goal = goal - self._goal, goal
        cut = (move - self._velocity * dt).length() > CUT + CUT_SPEED * dt
        if self.center is None or cut:
            self.center, self._velocity = goal, LVector3f()
            return goal, True
        self._velocity = move / dt if dt else self._velocity
        lag = (self.center - goal) * (1 - easing(dt, LAG))
        self.center = goal + lag * min(MAX_LAG * self.size / (lag.length() or 1.0), 1.0)
        return goal, False


def perspective(degrees: float, aspect: float, near: float, far: float) -> PerspectiveLens:
    lens = PerspectiveLens()
    lens.set_aspect_ratio(aspect)
    lens.set_min_fov(degrees)
    lens.set_near_far(near, far)
    return lens
