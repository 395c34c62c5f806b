"""The base of frozen settings, where each field carries its own check."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError, nearest

Check = Callable[[str, Any], Any]
"""Takes a setting's name and value. Returns the value as it is kept, or raises FollowRigError."""


class Bounds(NamedTuple):
    """A numeric setting is from 0 to `high`."""

    high: float
    positive: bool = False
    """Whether 0 itself is refused."""
    infinite: bool = False


def setting(default: Any, check: Check, bounds: Bounds | None = None) -> Any:
    return dataclasses.field(default=default, metadata={"check": check, "bounds": bounds})


def amount(
    default: float, high: float = math.inf, *, positive: bool = False, infinite: bool = False
) -> Any:
    """A number from 0 to `high`."""
    check = partial(number, low=0, high=high, positive=positive, infinite=infinite)
    return setting(default, check, Bounds(high, positive, infinite))


def shares(default: tuple[float, float, float]) -> Any:
    """Three numbers from 0 to 1."""

    def check(name: str, value: object) -> tuple[float, ...]:
        parts = vector(name, value)
        if min(parts) < 0 or max(parts) > 1:
            raise FollowRigError(f"{name} must each be from 0 to 1, not {value!r}")
        return parts

    return setting(default, check, Bounds(1.0))


def optional(high: float = math.inf, **rules: bool) -> Any:
    """None, or a number from 0 to `high`."""
    return setting(None, lambda name, x: None if x is None else number(name, x, 0, high, **rules))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = field.metadata["check"](field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            raise FollowRigError(
                f"{type(self).__name__} has no setting {name!r}; nearest: {nearest(name, names, 3)}"
            )
        return dataclasses.replace(self, **changes)
