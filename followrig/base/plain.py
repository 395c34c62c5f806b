"""Plain data: what a game may give a spawner, or keep with a snapshot."""

from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError

MAX_DEPTH = 32
"""Of lists, tuples and dicts within each other."""
MAX_BITS = 1024
"""Of a whole number. Python refuses to print a much longer one."""

_PLAIN = "plain data (None, bool, int, float, str, and lists, tuples and dicts of them)"


def plain_copy(name: str, value: object, depth: int = 0) -> Any:
    """A copy that shares nothing that can change. `name` words the errors."""
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        value = value.item()
    if type(value) is int and value.bit_length() > MAX_BITS:
        raise FollowRigError(f"{name} has {value.bit_length():,} bits; the limit is {MAX_BITS:,}")
    if value is None or type(value) in (bool, int, float, str):
        return value
    if depth == MAX_DEPTH:
        raise FollowRigError(f"{name} is nested more than {MAX_DEPTH} deep, or holds itself")
    if type(value) is list or type(value) is tuple:
        return type(value)(plain_copy(f"{name}[{i}]", x, depth + 1) for i, x in enumerate(value))
    if type(value) is dict:
        keys = [_key(name, key) for key in value]
        return {key: plain_copy(f"{name}[{key!r}]", value[key], depth + 1) for key in keys}
    raise FollowRigError(f"{name} must be {_PLAIN}, not a {type(value).__name__}")


def _key(name: str, key: object) -> Any:
    if not isinstance(key, str | int | np.integer):
        raise FollowRigError(f"the keys of {name} must be str or int, not {key!r}")
    return plain_copy(f"a key of {name}", key)
