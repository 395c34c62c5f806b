"""What a game that is made with Ursina expects of a world. Ursina is never imported from here."""

import sys

from panda3d.core import NodePath


def entity_of(path: NodePath) -> NodePath | None:
    """The nearest entity at or above a node. `destroy` empties it, and those below it."""
    module, entity = sys.modules.get("ursina.entity"), path.get_net_python_tag("Entity")
    return entity if module is not None and isinstance(entity, module.Entity) else None


def time_scale() -> float:
    """Ursina's own: 0 while it is paused, and 1 in a game that does not use it."""
    application = sys.modules.get("ursina.application")
    if application is None:
        return 1.0
    return 0.0 if application.paused else float(application.time_scale)
