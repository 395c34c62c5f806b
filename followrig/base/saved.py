"""Ties the classes that a snapshot may hold to the records that `saved_format.py` declares."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from followrig.base.saved_format import FORMAT
from followrig.base.spatial import Array

Kind = TypeVar("Kind", bound=type)

TAG = "$"
"""The key under which a stored record has its tag."""
WARM = "~"
"""Begins the key of a stored field that is warm-start data."""


@dataclasses.dataclass(frozen=True, slots=True)
class Declaration:
    tag: str
    kind: Any
    attributes: dict[str, str]
    """By the key under which each is stored."""

    def read(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A stored record's values by attribute, without those that are no longer used."""
        known, dropped = self.attributes, FORMAT[self.tag].dropped.split()
        for key in record.keys() - known.keys():
            if not (key == TAG or key.startswith(WARM) or key in dropped):
                raise ValueError(
                    f"its {self.tag} has a field {key!r}, perhaps from a later followrig"
                )
        return {known[key]: value for key, value in record.items() if key in known}


BY_TAG: dict[str, Declaration] = {}
"""It is filled as modules are imported, and no other class is ever made from bytes."""
BY_CLASS: dict[type, Declaration] = {}
SYSTEMS = Declaration("systems", None, {})
"""Of the record that has a field for each shared system. Its attributes are the systems' names."""
SYSTEM_CLASSES: dict[str, Any] = {}


def saved(tag: str, **renamed: str) -> Callable[[Kind], Kind]:
    """For a dataclass or NamedTuple. `renamed` gives the attributes that stored fields now have."""

    def declare(kind: Kind) -> Kind:
        attributes = {key: renamed.get(name, name) for name, key in _keys(tag).items()}
        fields = _field_names(kind)
        if odd := set(fields).symmetric_difference(attributes.values()):
            raise TypeError(f"{kind.__name__} and {tag!r} in saved_format.py differ in {odd}")
        BY_TAG[tag] = BY_CLASS[kind] = Declaration(tag, kind, attributes)
        return kind

    return declare


def saved_system(name: str) -> Callable[[Kind], Kind]:
    """For a shared system that has `save` and `load`. `name` is a field of "systems"."""

    def declare(kind: Kind) -> Kind:
        SYSTEMS.attributes[_keys(SYSTEMS.tag)[name]], SYSTEM_CLASSES[name] = name, kind
        return kind

    return declare


def split_rows(table: NDArray[Any], heights: Mapping[str, int]) -> dict[str, Array]:
    """A table as named blocks of rows, so that its layout is no part of the stored format."""
    ends = np.cumsum(list(heights.values()))
    return dict(zip(heights, np.split(table, ends[:-1]), strict=True))


def join_rows(blocks: Mapping[str, Array], heights: Mapping[str, int]) -> Array:
    """The table again. A block that was not stored is zero, and one with no place is ignored."""
    rest = next(iter(blocks.values())).shape[1:]
    parts = [blocks.get(name, np.zeros((height, *rest))) for name, height in heights.items()]
    return np.concatenate(parts)


def _keys(tag: str) -> dict[str, str]:
    """The key under which each field of a record is stored."""
    fields = FORMAT[tag]
    return {name: name for name in fields.kept.split()} | {
        name: WARM + name for name in fields.warm.split()
    }


def _field_names(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.__match_args__)
