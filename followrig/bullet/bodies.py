"""The bodies that a world made or depends on, and what happens when one goes away."""

import itertools
from collections.abc import Callable
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.errors import FollowRigError
from followrig.bullet.scene_graph import Watched, checked_path, in_turn

_Roster = tuple[int, PandaNode | None]


class Body(Watched):
    """A rigid body that is attached to the world."""

    __slots__ = ("alive", "dependents", "id", "made", "node", "origin", "picture", "smoothed")

    def __init__(self, path: "NodePath[Any]", id: int, *, made: bool) -> None:
        super().__init__(path)
        self.id = id
        """Counts up as the world gets to know bodies, and is never used again."""
        self.node: BulletRigidBodyNode = path.node()
        self.made = made
        """Whether the world owns it, and so removes it on closing."""
        self.alive = True
        self.origin = LPoint3f()
        """The model's origin, in the body's frame."""
        self.picture: NodePath | None = None
        """The child that holds the models, and that smoothing moves."""
        self.smoothed = False
        self.dependents: list[Callable[[], object]] = []
        """Called just before the body goes. Constraints crash Bullet if they outlive a body."""

    def depend(self, release: Callable[[], object]) -> None:
        self.dependents.append(release)

    def undepend(self, release: Callable[[], object]) -> None:
        if release in self.dependents:
            self.dependents.remove(release)

    @property
    def dynamic(self) -> bool:
        return self.node.get_mass() > 0 and not (self.node.is_static() or self.node.is_kinematic())


class Bodies:
    def __init__(self, bullet: BulletWorld, root: NodePath) -> None:
        self._bullet, self._root = bullet, root
        self._known: dict[PandaNode, Body] = {}
        self.losses = 0
        """How many bodies have gone so far."""
        self._attached: set[PandaNode] = set()
        self._attached_at: _Roster | None = None
        self._seen = self._roster()
        self._children = root.get_num_children()
        self._ids = itertools.count()

    def find(self, node: PandaNode) -> Body | None:
        return self._known.get(node)

    def carries(self, model: NodePath) -> bool:
        """Whether a body of this world was made for this model."""
        body = self.find(model.get_node(2)) if model.get_num_nodes() > 2 else None
        return body is not None and body.made and body.picture == model.get_parent()

    def attach(self, path: "NodePath[Any]") -> Body:
        """Put a new body into the Bullet world, and own it."""
        undisturbed = self._seen == self._roster()
        self._bullet.attach(path.node())
        if undisturbed:
            self._seen = self._roster()
        self._children += path.get_parent() == self._root
        body = self._known[path.node()] = Body(path, next(self._ids), made=True)
        return body

    def holds(self, name: str, given: object) -> bool:
        """Whether this rigid body is attached to the world. `name` words the errors."""
        node = checked_path(name, given).node()
        if not isinstance(node, BulletRigidBodyNode):
            raise FollowRigError(
                f"{name} must be a rigid body, but {given} is a {node.get_type()}: "
                "use the NodePath that world.add_body returns"
            )
        vouched_for = node in self._known and self._seen == self._roster()
        return vouched_for or self._is_attached(node)

    def track(self, name: str, path: "NodePath[Any]", *, dynamic: bool = False) -> Body:
        """The record of any body in this world."""
        if not self.holds(name, path):
            raise FollowRigError(f"{name} {path} is not attached to this world's BulletWorld")
        node = path.node()
        body = self.find(node)
        body = body or Body(path, next(self._ids), made=False)
        if dynamic and not body.dynamic:
            kind = "kinematic" if node.is_kinematic() else "static"
            raise FollowRigError(
                f"{name} must be dynamic, but {path} is {kind} (mass {node.get_mass():g})"
            )
        self._known[node] = body
        return body

    def remove(self, body: Body, *, wake: bool = True) -> None:
        """Take a body out of the Bullet world and the scene graph."""
        if not body.alive:
            return
        self._forget(body)
        undisturbed = self._seen == self._roster()
        if undisturbed or self._is_attached(body.node):
            if wake:
                self._wake_neighbours(body.path)
            self._drop_constraints(body.node)
            self._bullet.remove(body.node)
        if undisturbed:
            self._seen = self._roster()
        self._children -= body.path.has_parent() and body.path.get_parent() == self._root
        body.path.detach_node()

    def audit(self, step: int | None = None) -> None:
        """Before a step: notice bodies that were taken away behind our back.

        With no step, all are looked at. Otherwise most wait for their turn.
        """
        roster, children = self._roster(), self._root.get_num_children()
        if roster != self._seen:
            for body in [b for b in self._known.values() if not self._is_attached(b.node, roster)]:
                self._forget(body)
                self._drop_constraints(body.node)
            self._seen = self._roster()
        if step is None or children != self._children:
            due = list(self._known.values())
        else:
            due = in_turn(self._known.values(), step)
        for body in due:
            # remove_node() leaves a body simulating, unseen.
            if body.alive and body.gone(self._root):
                self.remove(body) if body.made else self._forget(body)
        self._children = self._root.get_num_children()

    def drop_caches(self) -> None:
        self._attached, self._attached_at = set(), None

    def close(self) -> None:
        for body in reversed(list(self._known.values())):
            self.remove(body, wake=False) if body.made else self._forget(body)

    def _forget(self, body: Body) -> None:
        body.alive = False
        self.losses += 1
        self._known.pop(body.node, None)
        while body.dependents:
            body.dependents.pop()()

    def _roster(self) -> _Roster:
        """Changes when any body is attached or removed, since new ones go last."""
        count = self._bullet.get_num_rigid_bodies()
        return count, self._bullet.get_rigid_body(count - 1) if count else None

    def _is_attached(self, node: PandaNode, roster: _Roster | None = None) -> bool:
        roster = roster or self._roster()
        if node == roster[1]:
            return True
        if roster != self._attached_at:
            self._attached = set(self._bullet.get_rigid_bodies())
            self._attached_at = roster
        return node in self._attached

    def _wake_neighbours(self, path: "NodePath[Any]") -> None:
        """What slept on a body would otherwise hang in the air."""
        # A contact test finds only overlaps, so it is made with a ball that is a little larger.
        bounds, probe = path.node().get_shape_bounds(), BulletRigidBodyNode("probe")
        if path.node().get_num_shapes():
            centre = path.get_mat(NodePath()).xform_point(bounds.get_center())
            probe.add_shape(BulletSphereShape(min(bounds.get_radius() + 0.05, 1e4)))
            NodePath(probe).set_pos(centre)
            for contact in self._bullet.contact_test(probe).get_contacts():
                for other in (contact.get_node0(), contact.get_node1()):
                    if isinstance(other, BulletRigidBodyNode):
                        other.set_active(True)

    def _drop_constraints(self, node: BulletRigidBodyNode) -> None:
        """The user's own constraints would crash the next step too."""
        for constraint in self._bullet.get_constraints():
            if node in (constraint.get_rigid_body_a(), constraint.get_rigid_body_b()):
                self._bullet.remove(constraint)
