"""The text on screen: key help along the bottom, and a status at the top left."""

import re
from typing import Any

from panda3d.core import (
    DynamicTextFont,
    NodePath,
    SamplerState,
    TextNode,
    TextProperties,
    TextPropertiesManager,
)

from followrig.base.text import printable

TEXT_SIZE = 0.044  # of half the window's height
MARGIN = 0.05
INK = (0.95, 0.96, 0.98, 1.0)
ACCENT = (1.0, 0.80, 0.30, 1.0)
PANEL = (0.05, 0.07, 0.12, 0.78)


class Overlay:
    def __init__(self, base: Any, linear: bool) -> None:
        """`linear`: the frame buffer encodes sRGB itself, so it takes colours as linear light."""
        self._power = 2.2 if linear else 1.0
        self.font = TextNode.get_default_font().make_copy()
        if isinstance(self.font, DynamicTextFont):
            self.font.clear()
            self.font.set_pixels_per_unit(max(TEXT_SIZE * base.win.get_y_size(), 16))
            self.font.minfilter = self.font.magfilter = SamplerState.FT_linear
        marked = TextProperties()
        marked.set_text_color(self.color(ACCENT))
        TextPropertiesManager.get_global_ptr().set_properties("followrig-accent", marked)
        self._status = self.label(base.a2dTopLeft)
        self._status.set_pos(MARGIN, 0, -MARGIN - TEXT_SIZE * 0.8)
        self._help = self.label(base.a2dBottomLeft)
        self._keys: dict[str, str] = {}
        self._width = 0.0
        self.help_height = 0.0
        self.problem = ""
        """Text under the status, in the accent colour."""

    def markup(self, text: str, *, accent: bool = False) -> str:
        """What to give a `TextNode` so that it draws `text` and obeys only its lines and tabs."""
        pieces = re.split(r"([\n\t])", text)
        pieces[::2] = [printable(piece, self._has_glyph) for piece in pieces[::2]]
        text = "".join(pieces)
        return f"\1followrig-accent\1{text}\2" if accent else text

    def color(self, color: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        red, green, blue, alpha = color
        return red**self._power, green**self._power, blue**self._power, alpha

    def label(self, parent: NodePath, *, panel: bool = True) -> "NodePath[TextNode]":
        node = TextNode("label")
        node.font = self.font
        node.set_text_color(self.color(INK))
        if panel:
            node.set_card_color(self.color(PANEL))
            node.set_card_as_margin(0.5, 0.5, 0.25, 0.3)
        label = parent.attach_new_node(node)
        label.set_scale(TEXT_SIZE)
        return label

    def add_help(self, keys: str, text: str) -> None:
        self._keys[keys] = text
        self._width = 0.0

    def update(self, status: str, aspect: float) -> None:
        width = 2 * (max(aspect, 1.0) - MARGIN) / TEXT_SIZE
        if width != self._width:
            self._width = width
            self._status.node().set_wordwrap(width)
            self._lay_out_help()
        status = self.markup(status)
        if self.problem:
            status += "\n" + self.markup(self.problem, accent=True)
        if status != self._status.node().text:
            self._status.node().text = status

    def _has_glyph(self, code: int) -> bool:
        glyph = self.font.get_glyph(code)
        return glyph is not None and glyph.character != 0

    def _lay_out_help(self) -> None:
        """Fill lines with whole entries, and rest the last line on the bottom margin."""
        node = self._help.node()
        lines: list[str] = []
        for keys, text in self._keys.items():
            entry = f"{self.markup(keys, accent=True)}  {self.markup(text)}"
            if lines:
                node.text = longer = f"{lines[-1]}      {entry}"
                if node.get_width() < self._width:
                    lines[-1] = longer
                    continue
            lines.append(entry)
        node.text = "\n".join(lines)
        rise = (len(lines) - 1) * self.font.line_height * TEXT_SIZE
        self._help.set_pos(MARGIN, 0, MARGIN + rise)
        self.help_height = rise + 1.2 * TEXT_SIZE
