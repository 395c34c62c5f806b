"""Files with KHR_physics_rigid_bodies, described in Blender's axes."""

import numpy as np
from support.scenes import y_up
from support.wired import Scene

KHR = "KHR_physics_rigid_bodies"
HINGE_Y = [
    {"linearAxes": [0, 1, 2], "min": 0, "max": 0},
    {"angularAxes": [0, 1], "min": 0, "max": 0},
]
"""About Blender's Y, which is glTF's Z."""


class PhysicsScene(Scene):
    def entry(self, table, item, home=KHR):
        items = self.json.setdefault("extensions", {}).setdefault(home, {}).setdefault(table, [])
        items.append(item)
        return len(items) - 1

    def physics(self, node, **parts):
        self.json["nodes"][node].setdefault("extensions", {}).setdefault(KHR, {}).update(parts)
        return node

    def geometry(self, kind, **sizes):
        return {"shape": self.entry("shapes", {"type": kind, kind: sizes}, "KHR_implicit_shapes")}

    def solid(self, name, at=(0, 0, 0), size=(1, 1, 1), *, material=None, filter=None, **more):
        """A box, or with one number for `size` a ball. It moves if it has a `motion`."""
        parts = {"motion": more.pop("motion")} if "motion" in more else {}
        if np.isscalar(size):
            collider = {"geometry": self.geometry("sphere", radius=size)}
        else:
            collider = {"geometry": self.geometry("box", size=np.abs(y_up(size)).tolist())}
        if material is not None:
            collider["physicsMaterial"] = self.entry("physicsMaterials", material)
        if filter is not None:
            collider["collisionFilter"] = self.entry("collisionFilters", filter)
        return self.physics(self.empty(name, at, **more), collider=collider, **parts)

    def ground(self, **more):
        return self.solid("Ground", (0, 0, -0.5), (40, 40, 1), **more)

    def joint(self, name, first, at_first, second, at_second, limits, drives=(), **extras):
        """Each end is a new node under a body, or under None for the world."""
        other = self.empty(f"{name} end", at_second, parent=second)
        index = self.entry("physicsJoints", {"limits": limits, "drives": list(drives)})
        node = self.empty(name, at_first, parent=first, **extras)
        return self.physics(node, joint={"connectedNode": other, "joint": index})
