"""Many characters side by side: dataclasses of arrays, whose last axis counts parts or bones."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from followrig.base.spatial import Indices

Columns = TypeVar("Columns", bound=Any)


def joined(members: Sequence[Columns]) -> Columns:
    names = [each.name for each in fields(members[0])]
    whole: Columns = type(members[0])(
        *(np.concatenate([getattr(member, name) for member in members], -1) for name in names)
    )
    return whole


def shared(members: Sequence[Columns]) -> Columns:
    """The same, and each member's arrays become views of the result's."""
    whole = joined(members)
    for name in (each.name for each in fields(whole)):
        ends = np.cumsum([getattr(member, name).shape[-1] for member in members])
        for member, view in zip(members, np.split(getattr(whole, name), ends, -1), strict=False):
            setattr(member, name, view)
    return whole


def renumber(indices: Sequence[Sequence[int] | Indices], counts: Sequence[int]) -> Indices:
    """Each member's indices into its own `count` things, as indices into all. -1 stays -1."""
    starts = np.cumsum([0, *counts[:-1]])
    own = np.concatenate(indices).astype(np.intp)
    return np.where(own < 0, -1, own + np.repeat(starts, [len(group) for group in indices]))
