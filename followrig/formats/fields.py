"""Typed reads of untrusted JSON. Errors name the place, as in `nodes[3].scale`."""

import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from followrig.base.errors import FollowRigError

T = TypeVar("T")

FLOAT32_MAX = 3.4e38

_brief = reprlib.Repr()
_brief.maxstring = 120
_brief.maxlist = 16
_brief.maxlevel = 2


def quote(value: object) -> str:
    """`repr`, cut to fit a message."""
    return _brief.repr(value)


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Puts a place, such as the file's name, before the message of each `FollowRigError`."""
    try:
        yield
    except FollowRigError as error:
        raise FollowRigError(f"{place}: {error}") from None


class JsonObject:
    """One JSON object, and where in the file it is. A null counts as absent."""

    __slots__ = ("data", "place")

    def __init__(self, data: Any, place: str = "") -> None:
        if not isinstance(data, dict):
            raise FollowRigError(f"{place or 'the JSON'} must be an object, not {quote(data)}")
        self.data: dict[str, Any] = data
        self.place = place

    def __contains__(self, key: str) -> bool:
        return self.data.get(key) is not None

    def at(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key

    def wrong(self, key: str, wanted: str) -> FollowRigError:
        if key not in self:
            return FollowRigError(f"{self.at(key)} is missing: it must be {wanted}")
        return FollowRigError(f"{self.at(key)} must be {wanted}, not {quote(self.data[key])}")

    def _get(self, key: str, default: object) -> Any:
        value = self.data.get(key)
        return default if value is None else value

    def _whole(self, key: str, default: object = None) -> Any:
        """glTF lets a whole number be written as `2.0`. It is stored back as an int."""
        value = self._get(key, default)
        if type(value) is float and value.is_integer():
            value = self.data[key] = int(value)
        return value

    def child(self, key: str) -> "JsonObject":
        """The object under `key`, or an empty one."""
        return JsonObject(self._get(key, {}), self.at(key))

    def array(self, key: str) -> list[Any]:
        value = self._get(key, [])
        if not isinstance(value, list):
            raise self.wrong(key, "a list")
        return value

    def names(self, key: str) -> list[str]:
        if not all(isinstance(name, str) for name in self.array(key)):
            raise self.wrong(key, "a list of names")
        return self.array(key)

    def children(self, key: str) -> list["JsonObject"]:
        place = self.at(key)
        return [JsonObject(item, f"{place}[{i}]") for i, item in enumerate(self.array(key))]

    def text(self, key: str, default: str | None = None) -> str:
        value = self._get(key, default)
        if not isinstance(value, str):
            raise self.wrong(key, "text")
        if "\0" in value:
            raise self.wrong(key, "text with no NUL character")
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
                raise self.wrong(key, "valid Unicode") from None
        return value

    def flag(self, key: str) -> bool:
        value = self._get(key, False)
        if not isinstance(value, bool):
            raise self.wrong(key, "true or false")
        return value

    def integer(self, key: str, default: int | None = None, low: int = 0) -> int:
        value = self._whole(key, default)
        if type(value) is not int or not low <= value < 1 << 53:
            raise self.wrong(key, f"a whole number of at least {low}")
        return value

    def index(self, key: str, count: int, kind: str) -> int:
        """An index into the file's `count` things of one kind."""
        value = self._whole(key)
        if type(value) is not int or not 0 <= value < count:
            raise self.wrong(key, f"an index into the {count} {kind}")
        return value

    def indices(self, key: str, count: int, kind: str) -> list[int]:
        values = self.array(key)
        for i, value in enumerate(values):
            if type(value) is float and value.is_integer():
                value = values[i] = int(value)
            if type(value) is not int or not 0 <= value < count:
                raise FollowRigError(
                    f"{self.at(key)}[{i}] must be an index into the {count} {kind},"
                    f" not {quote(value)}"
                )
        return values

    def numbers(self, key: str, size: int) -> list[float]:
        """`size` numbers that are finite in single precision."""
        values = self.data.get(key)
        if (
            not isinstance(values, list)
            or len(values) != size
            or not all(type(v) in (int, float) and abs(v) <= FLOAT32_MAX for v in values)
        ):
            raise self.wrong(key, f"{size} finite numbers")
        return values

    def choice(self, key: str, choices: Collection[T], default: T | None = None) -> T:
        value: T = self._whole(key, default)
        if type(value) not in (int, str) or value not in choices:
            raise self.wrong(key, f"one of {', '.join(map(str, choices))}")
        return value
