"""Custom property values, as artists type them. Errors say what was wanted; callers say where."""

import math
import re
import unicodedata
from collections.abc import Collection

from followrig.base.errors import FollowRigError

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_FLAGS = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
_UNLIMITED = ("inf", "infinity", "unlimited", "none")
_LONGEST = 200


def word(text: str) -> str:
    """A key or a choice in its plain form: " Max Force" is "max_force"."""
    return "_".join(_plain(text).replace("-", " ").split())


def to_number(value: object, *, flag: bool = False, unlimited: bool = False) -> float | None:
    """None if it is no number. `flag` admits true and false, and `unlimited` "inf"."""
    if isinstance(value, bool):
        return float(value) if flag else None
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) or abs(value) < 1e300 else math.nan
    if not isinstance(value, str) or len(value) > _LONGEST:
        return None
    text = _plain(value)
    if _GROUPED.fullmatch(text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise FollowRigError(f"that is ambiguous: write {whole} or {float(decimal):g}")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if unlimited and text in _UNLIMITED:
        return math.inf
    return _FLAGS.get(text) if flag else None


def to_parts(value: object) -> list[object]:
    """The three components of a list, or of text like "1 0 0,5" or "(1, 0, 0.5)".

    A single value stands for all three.
    """
    parts: list[object] = value if isinstance(value, list) else [value]
    if isinstance(value, str):
        text = value.strip().strip("()[]")
        pieces = [piece.strip(",") for piece in text.replace(";", " ").split()]
        if len(pieces) != 3 and text.count(",") == 2:
            pieces = text.split(",")
        if len(pieces) > 1 and to_number(pieces[0], flag=True) is not None:
            parts = [*pieces]
    if len(parts) not in (1, 3):
        raise FollowRigError("it must have three values, for X, Y and Z")
    return parts * (3 // len(parts))


def to_choice(value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or word(value) not in choices:
        raise FollowRigError(f"it must be one of {', '.join(choices)}")
    return word(value)


def to_name(value: object) -> str | None:
    """The name in text or in a Blender object reference, or None if it is neither."""
    if isinstance(value, dict) and value.get("type", "Object") == "Object":
        value = value.get("name")
    return value if isinstance(value, str) else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip().casefold()
