"""Finds the reference cycles that some code leaves for Python's collector."""

import gc
from collections import Counter


def cycles_left_by(work):
    """The references that lie on a cycle of garbage, as "Owner.attribute > Held", with counts.

    Cycles that hold nothing of ours are left out: Python's own library makes a few.
    """
    gc.collect()
    gc.disable()
    try:
        work()
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        garbage = {id(one): one for one in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()
    held = {
        key: {id(other) for other in gc.get_referents(one)} & garbage.keys()
        for key, one in garbage.items()
    }
    found = Counter()
    for group in [group for group in _strong_components(held) if len(group) > 1]:
        for key in group if _reaches_ours(group, held, garbage) else ():
            found.update(_describe(garbage[key], garbage[other]) for other in held[key] & group)
    return dict(found)


def _reaches_ours(keys, held, garbage):
    seen, waiting = set(keys), list(keys)
    while waiting:
        if type(garbage[key := waiting.pop()]).__module__.startswith("followrig"):
            return True
        waiting += held[key] - seen
        seen |= held[key]
    return False


def _strong_components(edges):
    """Kosaraju's two passes."""
    order, seen, holders = [], set(), {key: [] for key in edges}
    for start in edges:
        for other in edges[start]:
            holders[other].append(start)
        stack = [(start, False)]
        while stack:
            key, finished = stack.pop()
            if finished:
                order.append(key)
            elif key not in seen:
                seen.add(key)
                stack += [(key, True), *((other, False) for other in edges[key])]
    for start in reversed(order):
        group, stack = set(), [start]
        while stack:
            if (key := stack.pop()) in seen:
                seen.remove(key)
                group.add(key)
                stack += holders[key]
        yield group


def _describe(owner, held):
    slots = [slot for kind in type(owner).__mro__ for slot in getattr(kind, "__slots__", ())]
    fields = {slot: getattr(owner, slot, None) for slot in slots} | getattr(owner, "__dict__", {})
    fields = owner if isinstance(owner, dict) else fields
    names = [name for name, value in fields.items() if value is held and isinstance(name, str)]
    return ".".join([_name(owner), *names[:1]]) + " > " + _name(held)


def _name(one):
    return getattr(one, "__qualname__", type(one).__name__)
