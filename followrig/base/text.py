"""Makes names and paths safe to show. The Blender add-on carries a copy of this module."""

import re
from collections.abc import Callable

_NOT_TEXT = re.compile(
    "[\x00-\x1f\x7f-\x9f"  # Terminals and Panda3D obey control characters.
    "\u2028\u2029"  # These break a line.
    "\u202a-\u202e\u2066-\u2069"  # These reorder the text that follows.
    "\ud800-\udfff\ufffe\uffff]"  # UTF-8 or XML cannot hold these.
)


def printable(text: str, has_glyph: Callable[[int], object] | None = None) -> str:
    """`text` on one line, with Python's escape for each character that would act and not show.

    Given a font's `has_glyph`, so are the characters that the font lacks, as they would all be
    drawn as the same box. Escaping the result again changes nothing.
    """
    text = _NOT_TEXT.sub(lambda match: _escaped(match[0]), text)
    if has_glyph is None or text.isascii():
        return text
    return "".join(letter if has_glyph(ord(letter)) else _escaped(letter) for letter in text)


def _escaped(letter: str) -> str:
    return letter.encode("unicode_escape").decode()
