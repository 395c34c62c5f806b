"""Events: plain callbacks, run when the world is in a consistent state."""

import importlib
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar, overload

from followrig.base.errors import FollowRigError, FollowRigWarning

Callback = TypeVar("Callback", bound=Callable[..., object])


class Event:
    """Something that happens to an object. Callbacks get that object, then any details."""

    __slots__ = ("_impl",)

    def __init__(self) -> None:
        self._impl: tuple[Callable[..., object], ...] = ()
        """The callbacks."""

    def connect(self, callback: Callback) -> Callback:
        """Call `callback` each time. Returns it, so this also works as a decorator."""
        if not callable(callback):
            raise FollowRigError(f"a callback must be callable, not {callback!r}")
        self._impl += (callback,)
        return callback

    def disconnect(self, callback: Callable[..., object]) -> None:
        """Stop calling `callback`, if it is connected."""
        self._impl = tuple(other for other in self._impl if other != callback)

    def to_messenger(self, name: str) -> Callable[..., None]:
        """Also send the event to Panda3D's messenger. Returns the callback that does it."""
        # Looked up on use: nothing else in base/ needs Panda3D.
        messenger = importlib.import_module("direct.showbase.MessengerGlobal").messenger
        return self.connect(lambda *details: messenger.send(name, list(details)))


def callbacks_of(source: Event) -> tuple[Callable[..., object], ...]:
    return source._impl


def disconnect_all(owner: object) -> None:
    """From each of an object's events."""
    for source in vars(owner).values():
        if isinstance(source, Event):
            source._impl = ()


def ignore(*details: object) -> None:
    """Replaces an owner's callback once a thing is removed, so that the two form no cycle."""


class event:
    """Declares an `Event` attribute, which takes no memory until it is used."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type) -> "event": ...
    @overload
    def __get__(self, instance: object, owner: type) -> Event: ...
    def __get__(self, instance: object, owner: type) -> "event | Event":
        if instance is None:
            return self
        try:
            found: Event = instance.__dict__[self._name]
        except KeyError:
            found = instance.__dict__[self._name] = Event()
        return found

    def __set__(self, instance: object, value: object) -> None:
        raise FollowRigError(f"{self._name} is an event: use {self._name}.connect({value!r})")


_OWN = Event()
"""Stands for the source of a call that runs none of the game's code."""


class EventQueue:
    """Holds calls back until it is safe to make them."""

    def __init__(self) -> None:
        self.calls: deque[tuple[Event | None, Callable[..., object], tuple[Any, ...]]] = deque()
        self._failure: Exception | None = None

    def post(self, what: Event, *details: object) -> None:
        for callback in what._impl:
            self.calls.append((what, callback, details))

    def defer(self, call: Callable[..., object], *arguments: object) -> None:
        self.calls.append((None, call, arguments))

    def defer_own(self, call: Callable[..., object], *arguments: object) -> None:
        """For a call that must keep its place in the queue, but runs none of the game's code."""
        self.calls.append((_OWN, call, arguments))

    def warn(self, message: str) -> None:
        """A warning may have been made an error, so it too waits until it is safe."""
        self.defer(warnings.warn, message, FollowRigWarning)

    def run(self) -> bool:
        """Make every call, and say if any was the game's. Exceptions wait for `raise_failure`."""
        busy = False
        while self.calls:
            source, call, arguments = self.calls.popleft()
            if source is not _OWN:
                busy = True
                if source is not None and call not in source._impl:
                    continue
            try:
                call(*arguments)
            except Exception as error:
                if self._failure is None:
                    self._failure = error
                else:
                    self._failure.add_note(f"Another callback raised {error!r}")
        return busy

    def raise_failure(self) -> None:
        """Raise the first exception that a call raised since the last time."""
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def clear(self) -> None:
        self.calls.clear()
