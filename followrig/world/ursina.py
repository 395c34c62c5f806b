"""What a game that is made with Ursina expects of a world. Ursina is never imported from here."""

import sys
from typing import Any

from panda3d.core import NodePath


def entity_of(path: NodePath) -> NodePath | None:
    """The nearest entity at or above a node."""
    entity = path.get_net_python_tag("Entity")
    return entity if isinstance(entity, _entity_class()) else None


def destroyed(entity: Any) -> bool:
    """Whether `destroy` was called on an entity or on one above it.

    Ursina 8 empties only the entity that it is given, and counts on the scene graph to take the
    rest along. But one with a body is under that body, so its `parent` property is followed.
    """
    kind = _entity_class()
    while isinstance(entity, kind):
        if entity.is_empty():
            return True
        entity = entity.parent
    return False


def keep_materials(model: NodePath) -> None:
    """Have a model drawn with its own materials and the scene's lights, even under an entity.

    Since Ursina 8 each entity has an unlit shader, which ignores materials and so draws white.
    """
    shader = getattr(_entity_class(), "default_shader", None)
    if getattr(shader, "name", "").startswith("unlit"):
        model.set_shader_off()


def time_scale() -> float:
    """Ursina's own: 0 while it is paused, and 1 in a game that does not use it."""
    application = sys.modules.get("ursina.application")
    if application is None:
        return 1.0
    return 0.0 if application.paused else float(application.time_scale)


def _entity_class() -> Any:
    """With no Ursina it is an empty tuple, of which nothing is an instance."""
    return getattr(sys.modules.get("ursina.entity"), "Entity", ())
