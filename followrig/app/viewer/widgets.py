"""Flat sliders and buttons, in the overlay's style. Sizes are in halves of the window's height."""

from collections.abc import Callable
from typing import Literal

from panda3d.core import CardMaker, LPoint2f, NodePath, TextNode, TransparencyAttrib

from followrig.app.stage.overlay import TEXT_SIZE, Overlay
from followrig.base.text import printable

ROW = 0.072
TRACK = (0.09, 0.12, 0.19, 0.85)
FILL = (0.20, 0.45, 0.80, 0.95)
BUTTON = (0.22, 0.27, 0.38, 0.95)
_PAD = 0.018

Side = Literal["left", "right"]


class Bar:
    """A strip with text at either end, filled from the left by a share of its width.

    `press(share)` is called when it is clicked and, for a slider, for as long as it is dragged.
    """

    def __init__(
        self,
        overlay: Overlay,
        parent: NodePath,
        press: Callable[[float], object],
        *,
        slider: bool = False,
    ) -> None:
        self.press, self.slider, self._overlay = press, slider, overlay
        self.root = parent.attach_new_node("bar")
        self._track = _card(self.root, overlay.color(TRACK if slider else BUTTON))
        self._fill = _card(self._track, overlay.color(FILL))
        self._left, self._right = (overlay.label(self.root, panel=False) for _ in range(2))
        self._right.node().align = TextNode.A_right
        self._width = 1.0

    def place(self, left: float, bottom: float, width: float) -> None:
        self._width = width
        self.root.set_pos(left, 0, bottom)
        self._track.set_scale(width, 1, ROW - 0.008)
        for label, x in ((self._left, _PAD), (self._right, width - _PAD)):
            label.set_pos(x, 0, 0.021)
            label.set_scale(0.85 * TEXT_SIZE)

    def show(
        self, left: str, right: str = "", share: float = 0.0, accent: Side | None = None
    ) -> None:
        """`accent` is the side whose text has the accent colour."""
        markup = self._overlay.markup
        self._fill.set_sx(max(share, 1e-4))
        self._right.node().text = markup(right, accent=accent == "right")
        room = (self._width - 2 * _PAD) / self._left.get_sx() - self._right.node().get_width()
        node, left = self._left.node(), printable(left[:200])
        node.text = markup(left, accent=accent == "left")
        while node.get_width() > room and len(left) > 1:
            left = left[:-1]
            node.text = markup(f"{left}...", accent=accent == "left")

    def under(self, cursor: LPoint2f) -> bool:
        x, z = self._local(cursor)
        return not self.root.is_hidden() and 0 <= x <= 1 and 0 <= z <= 1

    def share_at(self, cursor: LPoint2f) -> float:
        return min(max(self._local(cursor)[0], 0.0), 1.0)

    def _local(self, cursor: LPoint2f) -> tuple[float, float]:
        point = self._track.get_relative_point(NodePath(), (cursor.x, 0, cursor.y))
        return point.x, point.z


def _card(parent: NodePath, color: tuple[float, float, float, float]) -> NodePath:
    maker = CardMaker("card")
    maker.set_frame(0, 1, 0, 1)
    card = parent.attach_new_node(maker.generate())
    card.set_color(color)
    card.set_transparency(TransparencyAttrib.M_alpha)
    return card
