"""The bodies and followers that a rig's custom properties and physics ask for, alive in a world."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from panda3d.bullet import BulletShape, BulletSphereShape
from panda3d.core import LMatrix4f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, to_matrices
from followrig.bullet import body_edits, contacts
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import net_matrix
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.meshes import solids
from followrig.rig import colliders
from followrig.rig.body_plan import FARTHEST, MAX_PAIRS, BodyPlan
from followrig.rig.colliders import rigid, to_panda
from followrig.rig.keyed_settings import KeyedSettings
from followrig.rig.materials import Materials
from followrig.rig.models import SMALLEST
from followrig.rig.schema import AXES, changed_drive, make_drive
from followrig.targets.clip_player import ClipPlayer
from followrig.targets.target import Target
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

_ON_TARGET = 1e-3
"""Metres or radians."""


@dataclass
class RigBody:
    """The body of one node."""

    plan: BodyPlan
    body: Body
    frame: NodePath
    """Under the body: the node's position and rotation, with no smoothing."""
    model: NodePath
    """The node itself, with its scale. It holds the meshes, if they were loaded."""
    fitted: Array
    """The rig's placement when the shape was fitted, which gives its size."""
    follower: FloatingFollow | None = None

    def carried(self, matrix: Array) -> Array:
        """Where a 4x4 of the rig's space at rest now is in the world, if it rides on this body."""
        rest, now = rigid(self.plan.matrix @ self.fitted), self.frame.get_mat(NodePath())
        result: Array = matrix @ self.fitted @ np.linalg.inv(rest) @ np.array(now, np.float64)
        return result


@dataclass
class WiringState:
    placement: LMatrix4f
    """Of the rig's root, when the bodies last went with it."""
    started: bool = False
    cued: Array = field(default_factory=lambda: np.empty(0))
    """Until it has started: the timeline's poses, as the bodies last saw them."""
    starts: dict[int, Array] = field(default_factory=dict)
    """By node, its 4x4 in the rig's space, if a seek has moved where its body starts."""


class Wiring(System):
    feature = Feature.RIGS

    def __init__(self, sim: Simulation, player: ClipPlayer, names: tuple[str, ...]) -> None:
        self._sim, self._player, self._names = sim, player, names
        self.state = WiringState(net_matrix(player.root.path))
        self.bodies: dict[int, RigBody] = {}
        self.by_collider: dict[int, RigBody] = {}
        """Those, and also by the node of each collider that a body has."""
        self.ignored: set[tuple[int, int]] = set()
        """Pairs of nodes that pass through each other."""
        self._resized: list[RigBody] = []
        self._keyed: KeyedSettings | None = None
        self._floating: list[RigBody] = []
        self._static = False
        self._watchers: list[Callable[[], object]] = []

    def build(
        self, plans: list[BodyPlan], models: Mapping[int, NodePath], target: Callable[[int], Target]
    ) -> None:
        """If this raises, `remove` takes out what it had made."""
        if not plans:
            return
        self.state.cued = self._player.poses()
        self._check_crowding(plans)
        for plan in plans:
            body, model = self._new_body(plan), models.get(plan.node) or NodePath("model")
            frame = body.path.attach_new_node("origin")
            self.bodies[plan.node] = RigBody(plan, body, frame, model, self.placement)
            self._seat(self.bodies[plan.node])
        self.by_collider = {p.node: b for b in self.bodies.values() for p in b.plan.colliders}
        self.by_collider |= self.bodies
        for built in self.bodies.values():
            chased, settings = built.plan.properties.target, built.plan.properties.settings
            if chased is not None:
                other = self.bodies.get(chased, built)
                goal = target(chased) if other is built or other.plan.static else other.frame
                drive = make_drive(settings)
                built.follower = FloatingFollow(self._sim.world, built.body.path, goal, drive)
            # Setting the mass again would discard the inertia.
            self._apply(built.plan.node, {k: v for k, v in settings.items() if k != "mass"})
            self._launch(built)
            for kind in ("friction", "restitution") if built.plan.material else ():
                if kind not in settings and kind not in built.plan.properties.keyed:
                    coefficient = getattr(built.plan.material, kind)
                    self._sim.shared(Materials).add(built.body, kind, coefficient)
        self._static = any(plan.static for plan in plans)
        self._resized = [built for built in self.bodies.values() if built.plan.resized]
        self._floating = [b for b in self.bodies.values() if b.plan.gravity_factor != 1]
        self._sim.add(self)
        found, timeline = {plan.node: plan.properties for plan in plans}, self._player.timeline
        self._keyed = KeyedSettings(self._sim, timeline, found, ("body", "follower"), self._apply)
        self._ignore_overlaps()

    def watch(self, call: Callable[[], object]) -> None:
        """Call this whenever the rig is placed, or is cued before its first step."""
        self._watchers.append(call)
        self._sim.add(self)

    def ignore(self, first: int, second: int) -> None:
        self.ignored.add((first, second))
        self._sim.filters.exclude(self.bodies[first].body, self.bodies[second].body.node)

    def prepare(self) -> None:
        self.follow_root()
        self.state.started = True
        for built in self._floating:
            # Bullet gives every body the world's gravity whenever that is set.
            if built.body.node.get_gravity().almost_equal(gravity := self._sim.gravity, 1e-4):
                built.body.node.set_gravity(gravity * built.plan.gravity_factor)
        if not (self._floating or self._resized or self._static or self._watchers):
            self._sim.discard(self)

    def pose(self) -> None:
        if self._resized:
            self.show(max(self._sim.display_time, self._player.timeline.started))

    def remove(self) -> None:
        self._sim.discard(self)
        if self._keyed:
            self._keyed.remove()
        self._sim.bodies.remove(*(built.body for built in reversed(self.bodies.values())))
        self.bodies.clear()

    def follow_root(self) -> None:
        """Take bodies along if the rig was placed: all until the first step, then static ones."""
        placement = net_matrix(self._player.root.path)
        if placement == self.state.placement:
            return
        before, after = self.placement[:3, :3], np.array(placement, np.float64)[:3, :3]
        if not np.isfinite(np.array(placement)).all() or abs(np.linalg.det(after)) < 1e-12:
            return
        self.state.placement = placement
        noise = 1e-4 * abs(after).max() ** 2
        rescaled = not np.allclose(before @ before.T, after @ after.T, 1e-4, noise)
        rescaled |= bool(np.linalg.det(before @ after) < 0)
        for node, built in self.bodies.items():
            if not built.body.alive:
                continue
            body_edits.wake(built.body)  # Its floor may have gone from under it.
            if built.plan.static or not self.state.started:
                if rescaled:
                    self._refit(built)
                start = self.state.starts.get(node, built.plan.matrix)
                frame = to_panda(rigid(start @ self.placement))
                centre = LMatrix4f()
                centre.invert_from(built.frame.get_mat())
                built.body.path.set_mat(NodePath(), centre * frame)
                self._launch(built)
        for call in self._watchers:
            call()

    def move_start(self) -> None:
        """The timeline has jumped. Before the first step that sets where the scene starts, so a
        body that stood on its target goes with it."""
        if not self.state.started:
            self.follow_root()
            if self.bodies:
                self._go_with_targets()
            for call in self._watchers:
                call()

    def _go_with_targets(self) -> None:
        if self._keyed:
            self._keyed.update()
        before, self.state.cued = self.state.cued, self._player.poses()
        jumped = np.abs(before - self.state.cued).max((0, 1)) > 1e-5
        placed, moved = to_matrices(before) @ self.placement, False
        for node, built in self.bodies.items():
            follower = built.follower
            if follower is None or follower.target is None:
                continue
            target = built.plan.target
            if jumped[target] and (follower.active or target == node):
                stood = to_panda(rigid(placed[target]))
                if stood.almost_equal(built.frame.get_mat(NodePath()), _ON_TARGET):
                    follower.teleport()
                    self.state.starts[node] = to_matrices(self.state.cued[..., [target]])[0]
                    moved = True
        if moved:
            self._ignore_overlaps()

    def show(self, time: float) -> None:
        """Give keyed scale to the models. Their colliders keep the size that they had at rest."""
        for built in self._resized:
            if built.body.alive:
                pose = self._player.poses(time)[..., built.plan.node]
                _stretch(built, np.column_stack([pose, (0, 0, 0, 1)]) @ self.placement)

    def gaps(self) -> Iterator[tuple[RigBody, RigBody, float]]:
        """Pairs that are close, not both static, and the metres between them: below 0 inside."""
        alive = [built for built in self.bodies.values() if built.body.alive]
        bounds = np.array([self._bounds(built) for built in alive]).reshape(-1, 2, 3)
        moves = np.array([not built.plan.static for built in alive])
        for first, others in contacts.near_pairs(bounds[:, 0], bounds[:, 1], moves):
            for second in others.tolist():
                a, b = alive[min(first, second)], alive[max(first, second)]
                gap = contacts.gap(self._sim.bullet, a.body, b.body)
                buried = gap > 0 and (self._buries(a, b) or self._buries(b, a))
                yield a, b, -np.inf if buried else gap

    def _bounds(self, built: RigBody) -> tuple[Array, Array]:
        """The corners of its bounding box, in world space."""
        points = solids.moved(built.plan.solid, built.carried(np.eye(4))).points
        return points.min(0), points.max(0)

    def _buries(self, outer: RigBody, inner: RigBody) -> bool:
        """A mesh collider is only a surface, and does not notice what is wholly inside it."""
        if not outer.plan.static:
            return False
        point = self._player.root.path.get_relative_point(inner.body.path, (0, 0, 0))
        return solids.encloses(outer.plan.solid, np.array(point))

    def _ignore_overlaps(self) -> None:
        """Let automatic bodies pass through what they overlap: the artist drew them that way."""
        if not any(built.plan.automatic for built in self.bodies.values()):
            return
        for a, b, gap in list(self.gaps()):
            pair = a.plan.node, b.plan.node
            free = any(not (built.follower or built.plan.static) for built in (a, b))
            if pair in self.ignored or free or not (a.plan.automatic or b.plan.automatic):
                continue
            # What only stands on a floor must still be held by it.
            if gap < (contacts.TOUCH if a.follower and b.follower else -contacts.TOUCH):
                self.ignore(*pair)

    def _check_crowding(self, plans: list[BodyPlan]) -> None:
        bounds = np.array([(p.solid.points.min(0), p.solid.points.max(0)) for p in plans])
        moves, pairs = np.array([not plan.static for plan in plans]), 0
        for _, others in contacts.near_pairs(bounds[:, 0], bounds[:, 1], moves):
            pairs += len(others)
            if pairs > MAX_PAIRS:
                raise FollowRigError(
                    f"{self._player.name}: more than {MAX_PAIRS:,} pairs of bodies start on top of"
                    " each other, which is the limit"
                )

    @property
    def placement(self) -> Array:
        """From the rig's space to the world's."""
        return np.array(self.state.placement, np.float64)

    def _new_body(self, plan: BodyPlan) -> Body:
        name = self._names[plan.node] or f"node{plan.node}"
        mass = 0.0 if plan.static else max(plan.properties.settings["mass"], body_edits.MIN_MASS)
        plain = [p.node for p in plan.pieces] == [plan.node] and plan.colliders == plan.pieces
        plain &= plan.spread.computed and not plan.kinematic
        shape: str | BulletShape
        if plain:
            model, shape = colliders.stand_in(plan.pieces[0], self.placement, name)
        else:
            model, shape = NodePath(name), BulletSphereShape(1)
        body = self._sim.add_body(model, mass, shape)
        model.remove_node()
        if not plain:
            body.node.set_kinematic(plan.kinematic and plan.static)
            self._fit(body, plan)
        return body

    def _fit(self, body: Body, plan: BodyPlan) -> None:
        rig = self.placement
        fit = colliders.fit(plan.pieces, plan.colliders, plan.spread, plan.matrix, rig, plan.static)
        colliders.wear(self._sim.bullet, body, fit, rigid(plan.matrix @ rig))

    def _seat(self, built: RigBody) -> None:
        """Put the frame and the model where the node is, on a body that stands at rest."""
        assert built.body.picture is not None
        if (axes := built.plan.spread.axes) is not None:
            built.frame.set_mat(to_panda(rigid(np.pad(axes.T, (0, 1)))))
        built.frame.set_pos(built.body.origin)
        built.model.reparent_to(built.body.picture)
        _stretch(built, built.plan.matrix @ self.placement)

    def _launch(self, built: RigBody) -> None:
        plan, node = built.plan, built.body.node
        if plan.gravity_factor != 1:
            node.set_gravity(self._sim.gravity * plan.gravity_factor)
        if plan.launch is not None:
            axes = self.placement[:3, :3]
            spin = plan.launch[1] @ axes * np.sign(np.linalg.det(axes))
            node.set_linear_velocity(tuple(plan.launch[0] @ axes))
            node.set_angular_velocity(tuple(spin / colliders.scale_of(axes)))
            if plan.kinematic or not plan.gravity_factor:
                node.set_deactivation_enabled(False)  # Bullet would stop a slow drift.

    def _refit(self, built: RigBody) -> None:
        self._fit(built.body, built.plan)
        built.fitted = self.placement
        self._seat(built)
        if (follower := built.follower) and not follower._impl.removed:
            follower._impl.refresh()
            follower.control_point = built.body.origin

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        built = self.bodies[node]
        if not built.body.alive:
            return
        body_edits.tune(built.body, settings)
        for (axis, suffix), kind in product(enumerate(AXES), ("position", "rotation")):
            if (locked := settings.get(f"follow_lock_{kind}{suffix}")) is not None:
                body_edits.lock(built.body, axis, locked >= 0.5, angular=kind == "rotation")
        if (follower := built.follower) and not follower._impl.removed:
            follower._impl.refresh()
            follower.strength = settings.get("follow_strength", follower.strength)
            drive = follower.drive
            if isinstance(drive, Drive) and (new := changed_drive(drive, settings)) is not drive:
                follower.drive = new


def _stretch(built: RigBody, matrix: Array) -> None:
    """Give the model the scale, mirror and shear of a world matrix."""
    if not np.abs(matrix).max() < FARTHEST:
        return
    stretch = matrix @ np.linalg.inv(rigid(matrix))
    stretch[:3, :3] += np.diag(SMALLEST * (np.linalg.norm(stretch[:3, :3], axis=1) < SMALLEST / 2))
    stretch[3, :3] = 0
    built.model.set_mat(to_panda(stretch) * built.frame.get_mat())
