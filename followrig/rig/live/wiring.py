"""The bodies and followers that a rig's custom properties and physics ask for, alive in a world."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.base.saved import saved
from followrig.base.spatial import Array, to_matrices
from followrig.bullet import body_edits, contacts
from followrig.bullet.surface_motion import is_conveyor
from followrig.bullet.transfer import net_matrix
from followrig.follow.floating_follow import FloatingFollow
from followrig.meshes import solids
from followrig.rig.live import surface_velocity
from followrig.rig.live.colliders import rigid, to_panda
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.rig_body import RigBody
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rig.plan.schema import make_drive
from followrig.targets.clip_player import ClipPlayer
from followrig.targets.target import Target
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

_ON_TARGET = 1e-3
"""Metres or radians. A follower this near to its target counts as standing on it."""


@saved("rig.wiring.state")
@dataclass
class WiringState:
    placement: LMatrix4f
    """The world matrix of the rig's root, when the bodies were last moved to match it."""
    started: bool = False
    cued: Array | None = None
    """Until the first step: the timeline's poses when the bodies were last put on their targets."""
    starts: dict[int, Array] = field(default_factory=dict)
    """By node, its 4x4 in the rig's space, if a seek has moved where its body starts."""


@saved("rig.wiring")
class SavedWiring(NamedTuple):
    state: WiringState
    fits: dict[int, Array]
    """By node, the 4x4 that a body's shape was fitted to, unless that is the rig's placement."""


class Wiring(System):
    feature = Feature.RIGS
    kind = "wiring"

    def __init__(self, sim: Simulation, player: ClipPlayer, names: tuple[str, ...]) -> None:
        self._sim, self._player, self._names = sim, player, names
        self.state = WiringState(net_matrix(player.root.path))
        self.bodies: dict[int, RigBody] = {}
        self.by_collider: dict[int, RigBody] = {}
        """The same bodies, by their own nodes and by the nodes of their colliders."""
        self.ignored: set[tuple[int, int]] = set()
        """Pairs of nodes that pass through each other."""
        self._resized: list[RigBody] = []
        self._own_gravity: list[RigBody] = []
        self._has_static = False
        self._keyed: KeyedSettings | None = None
        self._watchers: list[Callable[[], object]] = []

    @property
    def label(self) -> str:
        return f"the wiring of {self._player.name}"

    @property
    def placement(self) -> Array:
        """From the rig's space to the world's."""
        return np.array(self.state.placement, np.float64)

    def build(
        self, plans: list[BodyPlan], models: Mapping[int, NodePath], target: Callable[[int], Target]
    ) -> None:
        """If this raises, `remove` takes out what it had made."""
        if not plans:
            return
        self._register()
        self.state.cued, placement = self._player.poses(), self.placement
        found, timeline = {plan.node: plan.properties for plan in plans}, self._player.timeline
        self._keyed = KeyedSettings(self._sim, timeline, found, ("body", "follower"), self._apply)
        for plan in plans:
            name, model = self._names[plan.node] or f"node{plan.node}", models.get(plan.node)
            built = RigBody(self._sim, plan, name, model or NodePath("model"), placement)
            self.bodies[plan.node] = built
            self.by_collider |= {piece.node: built for piece in plan.colliders}
        self.by_collider |= self.bodies
        for built in self.bodies.values():
            if (chased := built.plan.properties.target) is not None:
                other = self.bodies.get(chased, built)
                goal = target(chased) if other is built or other.plan.static else other.frame
                drive = make_drive(built.plan.properties.settings)
                keep = built.plan.properties.flag("follow_keep_offset")
                world, body = self._sim.world, built.body.path
                built.follower = FloatingFollow(world, body, goal, drive, keep_offset=keep)
            built.start(placement)
            self._set_surface_velocity(built, built.plan.properties.settings)
        self._has_static = any(plan.static for plan in plans)
        self._resized = [built for built in self.bodies.values() if built.plan.resized]
        self._own_gravity = [b for b in self.bodies.values() if b.plan.gravity_factor != 1]
        self._keyed.update()
        self._ignore_overlaps()

    def watch(self, call: Callable[[], object]) -> None:
        """Call `call` when the rig is placed, a body is resized, or a seek moves the start."""
        self._watchers.append(call)
        self._register()

    def ignore(self, first: int, second: int) -> None:
        self.ignored.add((first, second))
        self._sim.filters.exclude(self.bodies[first].body, self.bodies[second].body.node)

    def prepare(self) -> None:
        self.follow_root()
        self.state.started, self.state.cued = True, None
        if self._resized and self._resize(self._sim.time + self._sim.step_size):
            self._tell_watchers()
        for built in self._own_gravity:
            built.scale_gravity()
        if not (self._has_static or self._own_gravity or self._resized or self._watchers):
            self._sim.discard(self)

    def pose(self) -> None:
        time = max(self._sim.display_time, self._player.timeline.started)
        for built, matrix in self._keyed_matrices(time):
            built.show(matrix)

    def save(self) -> SavedWiring:
        placement, fits = self.placement, {node: b.fitted for node, b in self.bodies.items()}
        refitted = {node: fit for node, fit in fits.items() if (fit != placement).any()}
        return SavedWiring(self.state, refitted)

    def load(self, record: SavedWiring) -> None:
        self.state, placement = record.state, np.array(record.state.placement, np.float64)
        for node, built in self.bodies.items():
            fitted = record.fits.get(node, placement)
            if built.body.alive and (fitted != built.fitted).any():
                restored = built.body.path.get_transform()
                built.refit(fitted)
                built.body.path.set_transform(restored)
        self._sim.add(self)

    def remove(self) -> None:
        self._sim.discard(self)
        self._sim.saved.discard(self)
        if self._keyed:
            self._keyed.remove()
        self._sim.bodies.remove(*(built.body for built in reversed(self.bodies.values())))
        self.bodies.clear()
        self.by_collider.clear()
        self._resized, self._own_gravity, self._watchers = [], [], []

    def follow_root(self) -> None:
        """If the rig's root has moved, move its bodies too. After the first step, only the static
        ones are moved."""
        placement = net_matrix(self._player.root.path)
        if placement == self.state.placement:
            return
        before, after = self.placement, np.array(placement, np.float64)
        if not np.isfinite(after).all() or abs(np.linalg.det(after)) < 1e-12:
            return
        self.state.placement, old, new = placement, before[:3, :3], after[:3, :3]
        rescaled = not np.allclose(old @ old.T, new @ new.T, 1e-4, 1e-4 * abs(new).max() ** 2)
        rescaled |= bool(np.linalg.det(old @ new) < 0)
        conveyors = {
            built: surface_velocity.read(built, self._whole(built))
            for built in self.bodies.values()
            if built.body.alive and is_conveyor(built.body.node)
        }
        for node, built in self.bodies.items():
            if not built.body.alive:
                continue
            body_edits.wake(built.body)  # Its floor may have gone from under it.
            if built.plan.static or not self.state.started:
                if self.state.started:
                    self._sim.waking.note_move(built.body.node)
                if rescaled:
                    built.refit(after)
                elif not built.plan.resized:
                    built.fitted = after  # Its size is the same, so a snapshot need not keep it.
                built.put(self.state.starts.get(node, built.plan.matrix) @ after)
                built.launch(after)
        for built, velocity in conveyors.items():
            surface_velocity.write(built, self._whole(built), velocity)
        self._tell_watchers()

    def move_start(self) -> None:
        """Call this when the timeline has jumped. Before the first step, a jump changes where the
        scene starts, so a follower that stood on its target is moved along with it."""
        if not self.state.started:
            self.follow_root()
            if self._keyed:
                self._keyed.update()
                self._resize(self._sim.time)
                self._tell_watchers()  # A ragdoll's bones are targets too.
                self._move_with_targets()
            self._tell_watchers()

    def gaps(self) -> Iterator[tuple[RigBody, RigBody, float]]:
        """Nearby pairs, not both static, with their gap in metres. An overlap is negative."""
        alive = [built for built in self.bodies.values() if built.body.alive]
        bounds = np.array([built.bounds() for built in alive]).reshape(-1, 2, 3)
        moves = np.array([not built.plan.static for built in alive])
        for first, others in contacts.near_pairs(bounds[:, 0], bounds[:, 1], moves):
            for second in others.tolist():
                a, b = alive[min(first, second)], alive[max(first, second)]
                gap = contacts.gap(self._sim.bullet, a.body, b.body)
                buried = gap > 0 and (self._buries(a, b) or self._buries(b, a))
                yield a, b, -np.inf if buried else gap

    def _register(self) -> None:
        self._sim.add(self)
        if self not in self._sim.saved.things:
            self._sim.saved.add(self)

    def _tell_watchers(self) -> None:
        for call in self._watchers:
            call()

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        self.bodies[node].apply(settings)
        self._set_surface_velocity(self.bodies[node], settings)

    def _set_surface_velocity(self, built: RigBody, settings: Mapping[str, Any]) -> None:
        if built.plan.static and built.body.alive and settings.keys() & surface_velocity.KEYS:
            surface_velocity.apply(built, self._whole(built), settings)
            self._sim.conveyors.find()

    def _whole(self, built: RigBody) -> RigBody:
        return built if built.plan.welded_to is None else self.bodies[built.plan.welded_to]

    def _keyed_matrices(self, time: float) -> list[tuple[RigBody, Array]]:
        """The bodies that have keyed scale, each with the world matrix that its keys give."""
        alive = [built for built in self._resized if built.body.alive]
        if not alive:
            return []
        poses = self._player.poses(time)[..., [built.plan.node for built in alive]]
        return list(zip(alive, to_matrices(poses) @ self.placement, strict=True))

    def _resize(self, time: float) -> bool:
        changes = [built.resize(matrix) for built, matrix in self._keyed_matrices(time)]
        return any(changes)

    def _move_with_targets(self) -> None:
        before, now = self.state.cued, self._player.poses()
        assert before is not None
        self.state.cued, jumped = now, np.abs(before - now).max((0, 1)) > 1e-5
        placed, moved = to_matrices(before) @ self.placement, False
        for node, built in self.bodies.items():
            follower = built.follower
            if follower is None or follower.target is None:
                continue
            target = built.plan.target
            if follower.keep_offset:
                if jumped[node]:
                    self.state.starts[node], moved = to_matrices(now[..., [node]])[0], True
                    built.put(self.state.starts[node] @ self.placement)
            elif jumped[target] and (follower.active or target == node):
                stood = to_panda(rigid(placed[target]))
                if stood.almost_equal(built.frame.get_mat(NodePath()), _ON_TARGET):
                    follower._impl.put_on_target()
                    self.state.starts[node], moved = to_matrices(now[..., [target]])[0], True
        self._take_offsets()
        if moved:
            self._ignore_overlaps()

    def _take_offsets(self) -> None:
        """The scene starts anew, so each body is held as it now stands."""
        for built in self.bodies.values():
            if (follower := built.follower) and follower.keep_offset and follower.target:
                follower.keep_offset = True

    def _buries(self, outer: RigBody, inner: RigBody) -> bool:
        """Whether `inner` is inside a static mesh, which to Bullet is only a surface."""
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
            # A follower that only touches a static body still collides with it, as with a floor.
            if gap < (contacts.TOUCH if a.follower and b.follower else -contacts.TOUCH):
                self.ignore(*pair)
