"""The bodies that a world made or depends on, and what happens when one goes away."""

import itertools
import math
from collections.abc import Callable, Collection
from typing import Any, Protocol

from panda3d.bullet import BulletConstraint, BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, LVecBase3f, NodePath, PandaNode

from followrig.base.errors import FollowRigError
from followrig.bullet.scene_graph import Watched, checked_path, in_turn
from followrig.bullet.vehicles import Vehicles

CENTRE = LPoint3f.zero()
"""Most bodies share this as their origin. It cannot be changed."""

Links = dict[BulletConstraint, bool]
"""The constraints that `Link`s own, and whether each keeps its two bodies from colliding."""


class Body(Watched):
    """A rigid body that is attached to the world."""

    __slots__ = (
        "alive",
        "dependents",
        "id",
        "links",
        "made",
        "node",
        "origin",
        "picture",
        "smoothed",
        "suspended",
        "true_inertia",
    )

    def __init__(self, path: "NodePath[Any]", id: int, links: Links, *, made: bool) -> None:
        super().__init__(path)
        self.id = id
        """Counts up as bodies are attached, and is never given to another."""
        self.node: BulletRigidBodyNode = path.node()
        self.links = links
        self.made = made
        """Whether the world owns it, and so removes it on closing."""
        self.alive = True
        self.origin = CENTRE
        """The model's origin, in the body's frame."""
        self.picture: NodePath | None = None
        """The child that holds the models, and that smoothing moves."""
        self.smoothed = False
        self.suspended = 0
        """How many things hold it up that Bullet does not know of. It may then sleep in the air."""
        self.dependents: list[Callable[[], object]] = []
        """Called just before the body goes. Constraints crash Bullet if they outlive a body."""
        self.true_inertia: LVecBase3f | None = None
        """Its own moments, while `raise_inertia` is in force."""

    def depend(self, release: Callable[[], object]) -> None:
        self.dependents.append(release)

    def undepend(self, release: Callable[[], object]) -> None:
        if release in self.dependents:
            self.dependents.remove(release)

    def raise_inertia(self, moments: LVecBase3f) -> None:
        """Until `restore_inertia`, the solver sees at least these moments about the body's axes.

        Several features may ask in one step. An axis with a moment of 0 cannot turn, and stays so.
        """
        own = self.node.get_inertia()
        raised = own.fmax(moments)
        if not (own[0] and own[1] and own[2]):
            raised.componentwise_mult(LVecBase3f(own.x > 0, own.y > 0, own.z > 0))
        if raised != own:
            if self.true_inertia is None:
                self.true_inertia = own
            self.node.set_inertia(raised)

    def restore_inertia(self) -> None:
        if self.true_inertia is not None:
            self.node.set_inertia(self.true_inertia)
            self.true_inertia = None

    @property
    def dynamic(self) -> bool:
        return self.node.get_mass() > 0 and not (self.node.is_static() or self.node.is_kinematic())


class Roll(Protocol):
    """Is told of each rigid body that enters or leaves the Bullet world, as that is noticed."""

    def node_arrived(self, node: PandaNode) -> None: ...
    def node_left(self, node: PandaNode) -> None: ...


class Bodies:
    def __init__(self, bullet: BulletWorld, root: NodePath, roll: Roll) -> None:
        self._bullet, self._root, self._roll = bullet, root, roll
        self._known: dict[PandaNode, Body] = {}
        self.vehicles = Vehicles(bullet)
        self.links: Links = {}
        self.losses = 0
        """How many records have gone so far."""
        self.changes = 0
        """How often `attached` has changed."""
        self._attached: dict[BulletRigidBodyNode, int] = {}
        self._last: BulletRigidBodyNode | None = None
        self._departed: list[BulletRigidBodyNode] = []
        """Taken out of Bullet behind our back, and not yet dealt with."""
        self._ties: dict[Body, Callable[[], bool]] = {}
        self._children = root.get_num_children()
        self._ids = itertools.count()

    @property
    def attached(self) -> dict[BulletRigidBodyNode, int]:
        """The id of every rigid body in the Bullet world, the game's own too, in Bullet's order."""
        # New bodies go last, so the place of the one that was last tells what has happened.
        bullet, old = self._bullet, self._attached
        count, size = bullet.get_num_rigid_bodies(), len(old)
        if size and (count < size or bullet.get_rigid_body(size - 1) != self._last):
            nodes = bullet.get_rigid_bodies()
            self._attached = {n: old.pop(n) if n in old else self._admit(n) for n in nodes}
            self._departed += old
            for node in old:
                self._roll.node_left(node)
        elif count > size:
            old |= {n: self._admit(n) for n in map(bullet.get_rigid_body, range(size, count))}
        else:
            return old
        self._changed()
        return self._attached

    def find(self, node: PandaNode) -> Body | None:
        return self._known.get(node)

    def order(self, node: Any) -> float:
        """Sorts bodies as they were attached, then character controllers, then what has gone."""
        if (id := self.attached.get(node)) is not None:
            return id
        controllers = self._bullet.get_characters()
        return 2**32 + controllers.index(node) if node in controllers else math.inf

    def path_of(self, node: PandaNode) -> "NodePath[Any]":
        """The NodePath by which the user knows a body, or a character controller."""
        body = self.find(node)
        return body.given if body and not body.given.is_empty() else NodePath.any_path(node)

    def carries(self, model: NodePath) -> bool:
        """Whether a body of this world was made for this model."""
        body = self.find(model.get_node(2)) if model.get_num_nodes() > 2 else None
        return body is not None and body.made and body.picture == model.get_parent()

    def attach(self, path: "NodePath[Any]") -> Body:
        """Put a new body into the Bullet world, and own it."""
        self._bullet.attach(path.node())
        self._children += path.get_parent() == self._root
        body = Body(path, self.attached[path.node()], self.links, made=True)
        self._known[body.node] = body
        return body

    def tie(self, body: Body, gone: Callable[[], bool]) -> None:
        """Have the body go at the first step at which `gone()` says that its owner has."""
        self._ties[body] = gone

    def holds(self, name: str, given: object) -> bool:
        """Whether this rigid body is attached to the world. `name` words the errors."""
        node = checked_path(name, given).node()
        if not isinstance(node, BulletRigidBodyNode):
            raise FollowRigError(
                f"{name} must be a rigid body, but {given} is a {node.get_type()}: "
                "use the NodePath that world.add_body returns"
            )
        return node in self.attached

    def track(self, name: str, path: "NodePath[Any]", *, dynamic: bool = False) -> Body:
        """The record of any body in this world."""
        if not self.holds(name, path):
            raise FollowRigError(f"{name} {path} is not attached to this world's BulletWorld")
        node = path.node()
        body = self.find(node) or Body(path, self._attached[node], self.links, made=False)
        if dynamic and not body.dynamic:
            kind = "kinematic" if node.is_kinematic() else "static"
            raise FollowRigError(
                f"{name} must be dynamic, but {path} is {kind} (mass {node.get_mass():g})"
            )
        self._known[node] = body
        return body

    def remove(self, *bodies: Body, wake: bool = True) -> None:
        """Take bodies out of the Bullet world and the scene graph."""
        going = [body for body in bodies if body.alive]
        self.withdraw([body.node for body in going], wake=wake)
        for body in going:
            self._children -= body.path.has_parent() and body.path.get_parent() == self._root
            body.path.detach_node()

    def withdraw(self, nodes: Collection[BulletRigidBodyNode], *, wake: bool = True) -> None:
        """Take bodies out of the Bullet world, after all that would crash without them."""
        for node in nodes:
            if body := self.find(node):
                self._forget(body)
        attached, going = self.attached, set(nodes)
        strangers = going and self._bullet.get_num_constraints() != len(self.links)
        for constraint in self._bullet.get_constraints() if strangers else ():
            if constraint.get_rigid_body_a() in going or constraint.get_rigid_body_b() in going:
                self._bullet.remove(constraint)
        for node in nodes:
            present = attached.pop(node, None) is not None
            self._roll.node_left(node)
            if self.vehicles.remove_from(node, attached=present):
                continue  # Panda3D takes the chassis out with its vehicle.
            if present:
                self._bullet.remove(node)
        self._changed()
        for node in nodes if wake else ():
            self.wake_near(node)

    def wake_near(self, node: BulletRigidBodyNode) -> None:
        """Wake what is by a body that goes. What slept on it would otherwise hang in the air."""
        # A contact test finds only overlaps, so it is made with a ball that is a little larger.
        bounds, probe = node.get_shape_bounds(), BulletRigidBodyNode("probe")
        if node.get_num_shapes() and not bounds.is_empty():
            place = NodePath.any_path(node).get_mat(NodePath())
            probe.add_shape(BulletSphereShape(min(bounds.get_radius() + 0.05, 1e4)))
            NodePath(probe).set_pos(place.xform_point(bounds.get_center()))
            for contact in self._bullet.contact_test(probe).get_contacts():
                for other in (contact.get_node0(), contact.get_node1()):
                    if isinstance(other, BulletRigidBodyNode):
                        other.set_active(True)

    def audit(self, step: int | None = None) -> None:
        """Before a step: notice bodies that were taken away behind our back.

        With no step, all are looked at. Otherwise most wait for their turn.
        """
        attached = self.attached
        if self._departed:
            gone, self._departed = [n for n in self._departed if n not in attached], []
            self.withdraw([node for node in gone if node in self._known], wake=False)
            for node in gone:
                self.wake_near(node)
        if self._ties and (orphans := [body for body, gone in self._ties.items() if gone()]):
            self.remove(*orphans)
        children = self._root.get_num_children()
        if step is None or children != self._children:
            due = list(self._known.values())
        else:
            due = in_turn(self._known.values(), step)
        # remove_node() leaves a body simulating, unseen.
        if unseen := [body for body in due if body.gone(self._root)]:
            self._release(unseen, wake=True)
            children = self._root.get_num_children()
        self._children = children

    def close(self) -> None:
        self._release(list(reversed(self._known.values())), wake=False)
        self.vehicles.close()
        self._attached, self._last, self._departed = {}, None, []

    def _release(self, bodies: list[Body], *, wake: bool) -> None:
        """Remove those that we made. The game's own stay in its BulletWorld."""
        for body in bodies:
            if not body.made:
                self._forget(body)
        self.remove(*bodies, wake=wake)

    def _admit(self, node: BulletRigidBodyNode) -> int:
        self._roll.node_arrived(node)
        return next(self._ids)

    def _forget(self, body: Body) -> None:
        body.alive = False
        self.losses += 1
        self._known.pop(body.node, None)
        self._ties.pop(body, None)
        while body.dependents:
            body.dependents.pop()()

    def _changed(self) -> None:
        self._last = next(reversed(self._attached), None)
        self.changes += 1
