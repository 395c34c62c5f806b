"""The errors and warnings that users see, and the checks that raise them."""

import difflib
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any


class FollowRigError(Exception):
    """Base of every error raised for bad input."""


class FollowRigWarning(UserWarning):
    """Something is wrong, but the work can go on."""


def nearest(name: str, names: Iterable[str], count: int = 5) -> str:
    """The names most like `name`, quoted and joined for a message."""
    matcher = difflib.SequenceMatcher(b=name.casefold()[:100])

    def likeness(candidate: str) -> float:
        matcher.set_seq1(candidate.casefold()[:100])
        return matcher.ratio()

    ranked = sorted(dict.fromkeys(filter(None, names)), key=likeness, reverse=True)
    return ", ".join(map(repr, ranked[:count])) or "none"


class Names:
    """Looks things up by name or by index. `kind` and `owner` word the errors."""

    def __init__(self, names: Sequence[str], kind: str, owner: str) -> None:
        self._names, self._count, self._kind, self._owner = names, len(names), kind, owner
        self._last = {name: index for index, name in enumerate(names)}
        self._shared = {name for index, name in enumerate(names) if self._last[name] != index}

    def index(self, key: str | int) -> int:
        kind, owner = self._kind, self._owner
        if isinstance(key, numbers.Integral) and not isinstance(key, bool):
            if not 0 <= key < self._count:
                raise FollowRigError(f"{owner} has no {kind} {key}: it has {self._count} {kind}s")
            return int(key)
        if not isinstance(key, str):
            raise FollowRigError(f"a {kind} goes by name or by index, not by {key!r}")
        if key not in self._last:
            raise FollowRigError(
                f"{owner} has no {kind} named {key!r}; nearest: {nearest(key, self._last)}"
            )
        if key in self._shared:
            found = [index for index, name in enumerate(self._names) if name == key]
            raise FollowRigError(
                f"{owner} has {len(found)} {kind}s named {key!r}; use one of the indices {found}"
            )
        return self._last[key]


def number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    positive: bool = False,
    infinite: bool = False,
) -> float:
    """`value` as a float within [low, high]. `infinite` admits +inf, for "no limit"."""
    if isinstance(value, float | int | numbers.Real) and not isinstance(value, bool):
        result = float(value)
        in_range = low <= result <= high and (result > 0 or not positive)
        if in_range and (math.isfinite(result) or (infinite and result > 0)):
            return result
    bounds = ["above 0"] if positive else [f"at least {low:g}"] if low > -math.inf else []
    bounds += [f"at most {high:g}"] if high < math.inf else []
    wanted = f"a {'' if infinite else 'finite '}number {' and '.join(bounds)}".rstrip()
    raise FollowRigError(f"{name} must be {wanted}, not {value!r}")


def vector(name: str, value: Any, size: int = 3) -> tuple[float, ...]:
    """`value` as a tuple of `size` finite floats."""
    try:
        result = () if isinstance(value, str | bytes) else tuple(map(float, value))
    except (TypeError, ValueError):
        result = ()
    if len(result) != size or not all(map(math.isfinite, result)):
        raise FollowRigError(f"{name} must be {size} finite numbers, not {value!r}")
    return result


def choice(name: str, value: object, choices: Iterable[str]) -> str:
    """`value`, if it is one of `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    raise FollowRigError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
