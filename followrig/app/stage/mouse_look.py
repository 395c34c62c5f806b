"""Turns a view with the mouse: by a drag, or by every move of a pointer that is held captive."""

from panda3d.core import GraphicsWindow, LPoint2f, WindowProperties

from followrig.app.stage.camera import Shot

TURN = 120.0
"""Degrees, for a move from the middle of the window to its side."""


class MouseLook:
    def __init__(self, window: GraphicsWindow) -> None:
        self._window, self._captive = window, False
        self._last: LPoint2f | None = None

    def turn(self, shot: Shot, drag: LPoint2f | None) -> None:
        """Once a frame. `drag` is the cursor, while a button that turns the view is down."""
        if shot.mouse_look != self._captive:
            self._capture(shot.mouse_look)
        last, cursor = self._last, self._pointer() if self._captive else drag
        self._last = cursor
        if cursor is not None and last is not None and shot.kind != "orthographic":
            move = (cursor - last) * TURN
            shot.turn(-move.x, move.y / 2)
        if self._captive and cursor is not None:
            # Panda3D's relative mouse mode is refused by some systems, and this works on all.
            width, height = self._window.get_size()
            if self._window.move_pointer(0, width // 2, height // 2):
                self._last = LPoint2f()

    def _pointer(self) -> LPoint2f | None:
        pointer, (width, height) = self._window.get_pointer(0), self._window.get_size()
        x, y = pointer.get_x() - width // 2, height // 2 - pointer.get_y()
        return LPoint2f(2 * x / width, 2 * y / height) if pointer.get_in_window() else None

    def _capture(self, captive: bool) -> None:
        self._captive, self._last = captive, None
        mode = WindowProperties.M_confined if captive else WindowProperties.M_absolute
        self._window.request_properties(WindowProperties(cursor_hidden=captive, mouse_mode=mode))
