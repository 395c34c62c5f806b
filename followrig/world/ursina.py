"""What a game that is made with Ursina expects of a world. Ursina is never imported from here."""

import sys

from panda3d.core import NodePath


def is_entity(model: NodePath) -> bool:
    module = sys.modules.get("ursina.entity")
    return module is not None and isinstance(model, module.Entity)


def time_scale() -> float:
    """Ursina's own: 0 while it is paused, and 1 in a game that does not use it."""
    application = sys.modules.get("ursina.application")
    if application is None:
        return 1.0
    return 0.0 if application.paused else float(application.time_scale)
