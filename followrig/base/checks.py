"""Checks of what users pass in. Each returns the value as it is kept, or raises."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from followrig.base.errors import FollowRigError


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


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise FollowRigError(f"{name} must be True or False, not {value!r}")
    return value
