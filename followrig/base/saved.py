"""Marks the classes that a snapshot may hold. Their names and fields are part of its format."""

from typing import Any, TypeVar

Kind = TypeVar("Kind", bound=type)

SAVED: dict[str, Any] = {}
"""By name. It is filled as modules are imported, and no other class is ever made from bytes."""


def saved(kind: Kind) -> Kind:
    """For a dataclass or NamedTuple of state, or a shared system that has `save` and `load`."""
    first = SAVED.setdefault(kind.__name__, kind)
    assert first.__module__ == kind.__module__, kind
    return kind
