"""`Stage`: a lit window with a camera, key help and a frame loop, for demos and the viewer."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from panda3d.core import (
    ButtonRegistry,
    Camera,
    ClockObject,
    LPoint2f,
    LPoint3f,
    ModifierButtons,
    NodePath,
)

from followrig.app.stage.camera import Shot
from followrig.app.stage.chase import Chase
from followrig.app.stage.display import open_display
from followrig.app.stage.lighting import Lighting
from followrig.app.stage.mouse_look import MouseLook
from followrig.app.stage.overlay import Overlay
from followrig.app.stage.recorder import GIF_RATE, Recording, check_picture, save_picture
from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError

FRAME_RATE = 60  # frames a second, when there is no window or a GIF is being recorded
_LONGEST_FRAME = 0.25  # seconds
_ZOOM_PER_CLICK = 1.12
_KEY_NAMES = {"mouse1": "Left click", "mouse2": "Middle click", "mouse3": "Right click"}

Point = Sequence[float] | LPoint3f


class Screen:
    """All that a stage draws: the lights, the text, and the view through its camera."""

    def __init__(self, base: Any) -> None:
        self._base, self._lighting = base, Lighting(base.win, base.render)
        self.overlay = Overlay(base, self._lighting.encodes_srgb)
        self.shot = Shot(LPoint3f(), 20.0, 0.0, -25.0)

    def place_camera(self, dt: float) -> LPoint3f:
        return self.shot.apply(self._base.cam, self._base.render, self._base.getAspectRatio(), dt)

    def draw(self, status: str) -> None:
        aspect = self._base.getAspectRatio()
        self._lighting.follow(self._base.cam, aspect, self.place_camera(0.0), self.shot.radius)
        self.overlay.update(status, aspect)
        self._base.graphicsEngine.render_frame()


class Stage:
    """A window with sun, sky and shadows; or, with no display, an offscreen picture of one.

    Put the scene under `root`, give `each_frame` what moves it, and call `run`.

        with Stage("my game") as stage:
            stage.each_frame(World(stage.root).advance)
            stage.run()
    """

    def __init__(
        self,
        title: str = "followrig",
        *,
        size: tuple[int, int] = (1280, 720),
        headless: bool = False,
        software: bool = False,
    ) -> None:
        width, height = (int(number("size", side, 16, 4096)) for side in vector("size", size, 2))
        self.base: Any = open_display(title, (width, height), headless, software)
        self.headless: bool = self.base.windowType != "onscreen"
        self.root: NodePath = self.base.render
        self.camera: NodePath[Camera] = self.base.cam
        self.status = ""
        self._impl = Screen(self.base)
        self._callbacks: list[Callable[[float], object]] = []
        self._bindings: dict[str, list[Callable[[], object]]] = {}
        self._look = MouseLook(self.base.win)
        self._running = self._closed = False
        self.base.taskMgr.remove("igLoop")  # `run` draws, so that it can skip unseen frames
        self.base.finalizeExit = self._stop  # `base.userExit()` ends the run, not the process
        self.bind("escape", self._stop)
        self.bind("wheel_up", lambda: self._zoom(1 / _ZOOM_PER_CLICK))
        self.bind("wheel_down", lambda: self._zoom(_ZOOM_PER_CLICK))
        if not self.headless:
            # The window must outlive its close button, for the last picture to be taken.
            self.base.win.set_close_request_event("followrig-close")
            self.base.accept("followrig-close", self._stop)
            # Otherwise "w" would arrive as "shift-w" while Shift is down.
            self.base.buttonThrowers[0].node().set_modifier_buttons(ModifierButtons())
            self.base.mouseWatcherNode.set_modifier_buttons(ModifierButtons())

    def orbit(
        self, center: Point | NodePath, distance: float, heading: float = 0, pitch: float = -25
    ) -> None:
        """Look at a point, or keep looking at a node, from `distance` metres."""
        self._aim("orbit", center, distance, heading, pitch)

    def orthographic(
        self, center: Point | NodePath, height: float, heading: float = 0, pitch: float = 0
    ) -> None:
        """Look at a point or a node with no perspective, in a picture `height` metres high."""
        self._aim("orthographic", center, height, heading, pitch)

    def chase(
        self,
        subject: NodePath,
        distance: float = 10,
        heading: float = 0,
        pitch: float = -18,
        *,
        mouse_look: bool = False,
    ) -> None:
        """Look over a node from `distance` metres, or less where a wall is in the way. The view
        swings round behind it as it travels or, with `mouse_look`, turns with the mouse."""
        view = _checked_view("distance", distance, heading, pitch)
        self._show(
            Chase(_checked_subject(subject), *view, mouse_look=flag("mouse_look", mouse_look))
        )

    def bind(
        self,
        key: str,
        pressed: Callable[[], object],
        help: str = "",
        *,
        released: Callable[[], object] | None = None,
    ) -> None:
        """Call `pressed` for a key or button, named as in Panda3D: "a", "space", "mouse1"."""
        self._button(key)
        for event, callback in ((key, pressed), (f"{key}-up", released)):
            if callback:
                self._bindings.setdefault(event, []).append(callback)
                self.base.accept(event, self._fire, [event])
        if help:
            self.help(_KEY_NAMES.get(key, key.removeprefix("arrow_").capitalize()), help)

    def help(self, keys: str, text: str) -> None:
        """Add an entry to the key help, or replace the text for `keys`."""
        self._impl.overlay.add_help(keys, text)

    def held(self, key: str) -> bool:
        """Whether a key or mouse button is down."""
        button = self._button(key)
        return not self.headless and self.base.mouseWatcherNode.is_button_down(button)

    @property
    def cursor(self) -> LPoint2f | None:
        """The pointer, from (-1, -1) at bottom left to (1, 1); None outside the window."""
        if self.headless or not self.base.mouseWatcherNode.has_mouse():
            return None
        return LPoint2f(self.base.mouseWatcherNode.get_mouse())

    def cursor_ray(self) -> tuple[LPoint3f, LPoint3f] | None:
        """The near and far ends of the line of sight through the cursor, in `root`'s space."""
        cursor, near, far = self.cursor, LPoint3f(), LPoint3f()
        if cursor is None:
            return None
        self.camera.node().get_lens().extrude(cursor, near, far)
        to_root = self.camera.get_mat(self.root).xform_point
        return LPoint3f(to_root(near)), LPoint3f(to_root(far))

    def each_frame(self, callback: Callable[[float], object]) -> None:
        """Call `callback(dt)` once a frame: after input, before drawing, in the order given."""
        self._callbacks.append(callback)

    def run(
        self,
        seconds: float | None = None,
        *,
        screenshot: str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        """Play for `seconds`, or until Escape or the window's close button; then save the files."""
        if self._closed:
            raise FollowRigError("this Stage is closed")
        if seconds is None and self.headless:
            raise FollowRigError("with no window to close, `run` needs a number of seconds")
        length = math.inf if seconds is None else number("seconds", seconds, positive=True)
        picture = None if screenshot is None else check_picture(Path(screenshot))
        recording = None if record is None else Recording(Path(record))
        clock = ClockObject.get_global_clock()
        steady = self.headless or recording is not None
        if steady:
            # Actors and intervals read this clock too, so all keep time however slow the drawing.
            clock.mode = ClockObject.M_non_real_time if self.headless else ClockObject.M_forced
            clock.dt = 1 / FRAME_RATE
        try:
            # This compiles the shaders, which must not count as a frame's time.
            self._impl.draw(self.status)
            clock.tick()
            self._running, played, frame = True, 0.0, 0
            while self._running and played < length - 1e-9:
                dt = 1 / FRAME_RATE if steady else min(clock.dt, _LONGEST_FRAME)
                self._play(dt)
                recorded = recording is not None and frame % (FRAME_RATE // GIF_RATE) == 0
                if recorded or not self.headless:
                    self._impl.draw(self.status)
                else:
                    clock.tick()
                if recording and recorded:
                    recording.add(self.base.win)
                played, frame = played + dt, frame + 1
        finally:
            clock.mode = ClockObject.M_normal
        if picture:
            self._impl.draw(self.status)
            save_picture(self.base.win, picture)
        if recording:
            recording.save()

    def close(self) -> None:
        """Close the window and release its ShowBase."""
        if not self._closed:
            self._closed = True
            self.base.destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _play(self, dt: float) -> None:
        self.base.taskMgr.step()
        for callback in self._callbacks:
            callback(dt)
        # The middle button turns the view; so does the right one, unless it is bound.
        dragging = self.held("mouse2") or (self.held("mouse3") and "mouse3" not in self._bindings)
        if not self.headless:
            self._look.turn(self._impl.shot, self.cursor if dragging else None)
        self._impl.place_camera(dt)

    def _aim(self, kind: str, subject: Point | NodePath, size: float, *angles: float) -> None:
        view = _checked_view("height" if kind == "orthographic" else "distance", size, *angles)
        self._show(Shot(_checked_subject(subject), *view, kind))

    def _show(self, shot: Shot) -> None:
        self._impl.shot = shot
        self._impl.place_camera(0.0)

    def _zoom(self, factor: float) -> None:
        self._impl.shot.zoom(factor)

    def _fire(self, event: str) -> None:
        for callback in self._bindings[event]:
            callback()

    def _stop(self) -> None:
        self._running = False

    @staticmethod
    def _button(key: str) -> Any:
        button = ButtonRegistry.ptr().find_button(key) if isinstance(key, str) else None
        if not button or button.name != key:
            raise FollowRigError(f"no key named {key!r}; names are like 'a', 'space', 'mouse1'")
        return button


def _checked_subject(subject: Point | NodePath) -> NodePath | LPoint3f:
    return subject if isinstance(subject, NodePath) else LPoint3f(*vector("center", subject))


def _checked_view(name: str, size: float, *angles: float) -> tuple[float, float, float]:
    size = number(name, size, positive=True)
    return size, number("heading", angles[0]), number("pitch", angles[1], -90, 90)
