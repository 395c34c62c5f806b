"""A bake that 0.2 left showing in a .blend file. It took the place of the object's own action."""

import contextlib
import json
from typing import Any

from followrig.app.addon.bake.curves import is_baked


def is_showing(obj: Any) -> bool:
    return bool(obj.followrig_bake.before and obj.animation_data)


def take_off(scene: Any, obj: Any, undo: contextlib.ExitStack) -> None:
    """`undo` is given all that it takes to put it on again."""

    def change(holder: Any, name: str, value: Any) -> None:
        old = getattr(holder, name)
        undo.callback(setattr, holder, name, old[:] if isinstance(value, list) else old)
        setattr(holder, name, value)

    record, data = obj.followrig_bake, obj.animation_data
    before = json.loads(record.before)
    if data.use_tweak_mode:
        change(data, "use_tweak_mode", False)
    if is_baked(data.action):
        change(data.action, "use_fake_user", True)  # The animator may have set keys in it.
        if hasattr(data, "action_slot"):
            undo.callback(setattr, data, "action_slot", data.action_slot)
        change(data, "action", record.action)
        if slots := getattr(record.action, "slots", ()):
            data.action_slot = slots.get(before["slot"]) or slots[0]
    elif record.action:
        change(record.action, "use_fake_user", True)
    for name, (basis, constraints) in before["owners"].items():
        if (owner := obj.pose.bones.get(name) if name else obj) is not None:
            for path, value in basis.items():
                change(owner, path, value)
            for constraint in owner.constraints:
                if constraint.name in constraints:
                    change(constraint, "mute", False)
    if before["simulating"]:
        change(scene.followrig, "was_simulating", True)
    change(record, "action", None)
    change(record, "before", "")
