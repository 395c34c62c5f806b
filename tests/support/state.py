"""Every number that a world's simulation holds, found by walking its objects."""

import dataclasses
from collections import deque

import numpy as np
from panda3d.core import LMatrix4f, LVecBase3f, LVecBase4f, NodePath, PandaNode, TransformState

from followrig.base.events import Event, EventQueue
from followrig.base.vectors import Vector
from followrig.rope.series import Series
from followrig.targets.polled_feed import PolledFeed
from followrig.targets.target import Binding

_COUNTERS = (
    "layout _layout changes _changes losses _losses column _looks links _links _last_arrival"
)
_COUNTERS += " disturbances _disturbances"
_SCRATCH = "motion _parts _attending _disturbed stalled last_target ties _ties latest _sampled"
_SCRATCH += " _running step_down tie _direction _levers warm_start driven buffers"
"""Each step works these out before it reads them."""
_STAND_INS = "restored _restored _noted _parted"
"""After a restore these make up for what Bullet cannot save."""
_FROM_BULLET = "_supports _writer overflow hidden hidden_count heavier manifolds _manifolds"
_FROM_BULLET += " _pose_marks"
"""Read from Bullet. A restore keeps neither the order of its manifolds nor its own rounding."""
_WARNED = "heavy"
_IDENTITIES = "made built handles emptied _addresses _paths _siblings _by_key _despawned"
"""A restore gives no number out again, and forgets no address."""
NOT_STATE = {*f"{_COUNTERS} {_SCRATCH} {_STAND_INS} {_FROM_BULLET} {_WARNED}".split()}
NOT_STATE |= {*_IDENTITIES.split()}


def state_of(world):
    """By path. Caches are dropped first, so whatever differs between two of these is state."""
    sim, found, seen = world._impl, {}, set()
    sim.drop_caches()

    def name(key):
        if isinstance(key, PandaNode):
            return f"{key.name}#{sim.bodies.order(key)}"
        if isinstance(key, tuple):
            return ",".join(map(name, key))
        return str(key) if isinstance(key, int | str) else type(key).__name__

    waiting = deque([("sim", sim)])
    while waiting:
        path, value = waiting.popleft()
        if value is None or isinstance(value, bool | int | float | str | np.generic):
            found[path] = value if value == value else "nan"
        elif isinstance(value, np.ndarray):
            found[path] = value.shape, (value + 0).tobytes()
        elif isinstance(value, LVecBase3f | LVecBase4f | Vector):
            found[path] = tuple(value)
        elif isinstance(value, TransformState | LMatrix4f):
            found[path] = np.array(getattr(value, "mat", value)).tolist()
        elif isinstance(value, PandaNode):
            found[path] = name(value)
        elif isinstance(value, list | tuple | deque):
            waiting += ((f"{path}[{i}]", item) for i, item in enumerate(value))
        elif isinstance(value, dict):
            # The first tether adds `Series`, which has no state, and which no restore removes.
            items = [(k, v) for k, v in value.items() if Series not in (k, type(k))]
            for i, (key, item) in enumerate(items):
                simple = isinstance(key, PandaNode | tuple | int | str)
                waiting.append((f"{path}[{name(key) if simple else i}]", item))
                waiting += [] if simple else [(f"{path}<{name(key)} {i}>", key)]
        elif isinstance(value, set):
            found[path] = sorted(map(name, value))
        elif isinstance(value, PolledFeed):  # Its columns are in any order: see each Binding.
            found[path] = value._time
        elif _is_ours(value) and (id(value) not in seen or dataclasses.is_dataclass(value)):
            seen.add(id(value))
            if isinstance(value, Binding) and isinstance(value.feed, PolledFeed):
                waiting += ((f"{path}.{k}", column) for k, column in _columns(value))
            slots = (s for kind in type(value).__mro__ for s in getattr(kind, "__slots__", ()))
            fields = *getattr(value, "__dict__", ()), *getattr(value, "__dataclass_fields__", ())
            for field in sorted({*fields, *slots} - NOT_STATE):
                if hasattr(value, field):
                    waiting.append((f"{path}.{field}", getattr(value, field)))
    for node in sim.bodies.attached:
        motion = node.get_linear_velocity(), node.get_angular_velocity()
        pose = NodePath.any_path(node).get_net_transform()
        found[f"body {name(node)}"] = np.array(pose.mat).tolist(), *map(tuple, motion), node.active
    return found


def differences(a, b):
    return sorted(path for path in a.keys() | b.keys() if a.get(path, ()) != b.get(path, ()))


def _columns(binding):
    if binding.bound and binding not in binding.feed._joining:
        for field, array in vars(binding.feed).items():
            if isinstance(array, np.ndarray) and field not in NOT_STATE:
                yield field, array[..., binding.column]


def _is_ours(value):
    return type(value).__module__.startswith("followrig") and not isinstance(
        value, Event | EventQueue
    )
