"""The errors and warnings that users see."""

import difflib
import numbers
from collections.abc import Iterable, Sequence

from followrig.base.text import printable


class FollowRigError(Exception):
    """Base of every error raised for bad input.

    try:
        load_rig(world, "door.glb")
    except FollowRigError as error: ...
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class FollowRigWarning(UserWarning):
    """Something is wrong, but the work can go on.

    with warnings.catch_warnings():
        warnings.simplefilter("error", FollowRigWarning)
        load_rig(world, "door.glb")
    """

    def __str__(self) -> str:
        return printable(super().__str__())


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
