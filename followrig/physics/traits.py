"""Reads what the drive law must know of a body, and notices when the user changes it."""

import math

from followrig.control.rows import BodyTraits
from followrig.physics.bodies import Body
from followrig.physics.tunnelling import SAFE_SHARE, Outline, measure_outline


class Traits:
    __slots__ = ("_body", "_seen", "dynamic", "outline", "scale", "values")

    values: BodyTraits
    dynamic: bool
    outline: Outline
    scale: tuple[float, ...] | None
    """The body's own scale in the world, if it has any."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._seen: tuple[object, ...] = ()
        self.refresh()

    def refresh(self) -> bool:
        """Read the body again, and say whether anything has changed."""
        node, path = self._body.node, self._body.path
        seen = (
            node.get_mass(),
            node.get_inv_inertia_diag_local(),
            node.get_gravity(),
            node.get_linear_damping(),
            node.get_angular_damping(),
            node.get_linear_factor(),
            node.get_angular_factor(),
            node.is_kinematic(),
            path.get_parent(),
        )
        if seen == self._seen:
            return False
        self._seen = seen
        self.dynamic = self._body.dynamic
        self.outline = measure_outline(node)
        scale = path.get_net_transform().get_scale()
        self.scale = None if scale.almost_equal((1, 1, 1), 1e-5) else tuple(scale)
        self.values = BodyTraits(
            mass=node.get_mass(),
            inertia=tuple(node.get_inertia()),
            gravity=tuple(node.get_gravity()),
            damping=(node.get_linear_damping(), node.get_angular_damping()),
            factors=(*node.get_linear_factor(), *node.get_angular_factor()),
            safe_travel=SAFE_SHARE
            * min((p.thickness for p in self.outline.cores), default=math.inf),
            radius=max((p.placement.get_pos().length() for p in self.outline.cores), default=0.0),
        )
        return True
