"""Which objects take part in a simulation."""

from collections.abc import Iterable, Iterator
from typing import Any

from followrig.app.addon import rigid_bodies, settings


def moves(obj: Any) -> bool:
    """Whether it is a body that physics can move."""
    found = settings.properties(obj)
    return bool(found.get("mass") or found.get("follow_target") or rigid_bodies.moves(obj))


def is_character(obj: Any) -> bool:
    """Whether it is an armature with bones that physics can move."""
    if not obj.pose:
        return False
    own = (settings.ROWS.get(key, {}).get("on", ()) for key in settings.properties(obj))
    return any("armature" in on for on in own) or any(map(settings.properties, obj.pose.bones))


def is_simulated(obj: Any) -> bool:
    return moves(obj) or is_character(obj)


def takes_part(obj: Any) -> bool:
    """Static bodies do too."""
    return settings.is_body(obj) or "mass" in settings.properties(obj) or is_simulated(obj)


def selection(view_layer: Any) -> set[Any]:
    """A selected skin stands for its armature, and a body's part for that body."""
    found = set()
    for obj in view_layer.objects.selected:
        line = [obj, obj.find_armature() if obj.type == "MESH" else None]
        while obj := obj.parent:
            line.append(obj)
        found.add(next((one for one in line if one and takes_part(one)), line[0]))
    return found


def with_instanced(objects: Iterable[Any]) -> Iterator[Any]:
    for obj in objects:
        yield obj
        if obj.instance_type == "COLLECTION" and obj.instance_collection:
            yield from with_instanced(obj.instance_collection.all_objects)
