"""What a world's snapshots hold, besides its time and its bodies."""

import itertools
from collections.abc import Callable
from typing import Any, Protocol


class Saveable(Protocol):
    """A thing that the game made. A shared system needs no label, and is marked `@saved` instead.

    Either may have `differences(state) -> list[str]`, to say what keeps it from loading a state. A
    system that the snapshot knows nothing of loads None, and goes back to how it began.
    """

    @property
    def label(self) -> str:
        """As in "the tether of 'crate'". It must be the same in a world that is built again."""

    def save(self) -> Any:
        """Its state. It is copied at once, so live objects will do: see `snapshots/packing.py`."""

    def load(self, state: Any) -> None:
        """Bodies are in place, and get their velocities and sleep afterwards. Post no event."""


class Register:
    def __init__(self) -> None:
        self.things: dict[Saveable, int] = {}
        """Each with a stable id. They are loaded in this order, before the shared systems."""
        self.afterwards: list[Callable[[], object]] = []
        """While loading: calls to make once everything else has loaded."""
        self._ids = itertools.count()

    def add(self, thing: Saveable) -> None:
        self.things[thing] = next(self._ids)

    def discard(self, thing: Saveable) -> None:
        """When the game removes it. What the simulation itself breaks or ends stays."""
        self.things.pop(thing, None)
