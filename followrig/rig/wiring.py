"""The bodies and followers that a rig's custom properties ask for, alive in a world."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, to_matrices
from followrig.bullet import body_edits, contacts
from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link
from followrig.bullet.transfer import rigid_matrix
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.meshes import solids
from followrig.rig.keyed_settings import Dials
from followrig.rig.models import SMALLEST
from followrig.rig.plan import FARTHEST, Part
from followrig.rig.schema import AXES, changed_drive, make_drive
from followrig.targets.clip_player import ClipPlayer
from followrig.targets.target import Target
from followrig.world.world import World

MAX_PAIRS = 50_000
"""Of parts whose bounding boxes touch at rest. Bullet's own work grows with these too."""

_ON_TARGET = 1e-3
"""Metres or radians."""


@dataclass
class Built:
    """A part in a world."""

    part: Part
    body: Body
    frame: NodePath
    """Under the body: the node's position and rotation, with no smoothing."""
    model: NodePath
    """The node itself, with its scale. It holds the meshes, if they were loaded."""
    start: Array
    """The node's 4x4 where the body starts, in the rig's space."""
    points: Array
    """The corners of its solid's bounding box, in `frame`."""
    follower: FloatingFollow | None = None


class Wiring:
    def __init__(self, world: World, player: ClipPlayer, names: tuple[str, ...]) -> None:
        self._world, self._player, self._names = world, player, names
        self.built: dict[int, Built] = {}
        self.ignored: dict[tuple[int, int], Callable[[], None]] = {}
        """Pairs of nodes that pass through each other, and what ends that."""
        self._placement = player.root.path.get_net_transform()
        self._started = False
        self._cued = player.poses()
        self.resized: list[Built] = []
        self._dials: Dials | None = None

    def build(
        self, parts: list[Part], models: Mapping[int, NodePath], target: Callable[[int], Target]
    ) -> None:
        """If this raises, `close` takes out what it had made."""
        self._check_crowding(parts)
        for part in parts:
            body, model = self._new_body(part), models.get(part.node) or NodePath("model")
            frame = body.path.attach_new_node("origin")
            built = self.built[part.node] = Built(
                part, body, frame, model, part.matrix, np.empty((0, 3))
            )
            self._seat(built)
        for built in self.built.values():
            properties = built.part.properties
            if properties.target is not None:
                other = self.built.get(properties.target)
                physical = other is not None and other is not built and not other.part.static
                chased = other.frame if other and physical else target(properties.target)
                drive = make_drive(properties.settings)
                built.follower = FloatingFollow(self._world, built.body.path, chased, drive)
            self._apply(built, properties.settings)
        self.resized = [built for built in self.built.values() if built.part.resized]
        if any(part.properties.keyed for part in parts):
            self._dials = Dials(self._player.timeline, parts, self._world.rate)
            self._turn_dials(self._world._impl.steps)
        self._make_peace()
        self._world.before_step.connect(self._before_step)

    def close(self) -> None:
        self._world.before_step.disconnect(self._before_step)
        while self.ignored:
            self.ignored.popitem()[1]()
        for built in reversed(self.built.values()):
            self._world._impl.bodies.remove(built.body)
        self.built, self.resized, self._dials = {}, [], None

    def settle(self) -> None:
        """Take bodies along if the rig was placed: all until the first step, then static ones."""
        placement = self._player.root.path.get_net_transform()
        if placement == self._placement or not _is_usable(placement.get_mat()):
            return
        before, self._placement = self._rig_matrix()[:3, :3], placement
        after = self._rig_matrix()[:3, :3]
        rescaled = not np.allclose(
            before @ before.T, after @ after.T, 1e-4, 1e-4 * abs(after).max() ** 2
        )
        rescaled |= bool(np.linalg.det(before @ after) < 0)
        for built in self.built.values():
            if not built.body.alive:
                continue
            body_edits.wake(built.body)  # Its floor may have gone from under it.
            if built.part.static or not self._started:
                if rescaled:
                    self._refit(built)
                frame = rigid_matrix(_to_panda(built.start @ self._rig_matrix()))
                built.body.path.set_mat(
                    NodePath(), LMatrix4f.translate_mat(-built.body.origin) * frame
                )

    def cue(self) -> None:
        """The timeline has jumped. Before the first step that sets where the scene starts, so a
        body that stood on its target goes with it."""
        if self._started:
            return
        self.settle()
        self._turn_dials(self._world._impl.steps)
        before, self._cued = self._cued, self._player.poses()
        jumped = np.abs(before - self._cued).max((0, 1)) > 1e-5
        placed, moved = to_matrices(before) @ self._rig_matrix(), False
        for node, built in self.built.items():
            follower = built.follower
            if follower is None or follower.target is None:
                continue
            target = built.part.target
            if jumped[target] and (follower.active or target == node):
                stood = rigid_matrix(_to_panda(placed[target]))
                if stood.almost_equal(built.frame.get_mat(NodePath()), _ON_TARGET):
                    follower.teleport()
                    built.start = to_matrices(self._cued[..., target : target + 1])[0]
                    moved = True
        if moved:
            self._make_peace()

    def show(self, time: float) -> None:
        """Give keyed scale to the models. Their colliders keep the size that they had at rest."""
        for built in self.resized:
            if built.body.alive:
                pose = self._player.poses(time)[..., built.part.node]
                _stretch(built, np.column_stack([pose, (0, 0, 0, 1)]) @ self._rig_matrix())

    def gaps(self) -> Iterator[tuple[Built, Built, float]]:
        """Pairs that are close, not both static, and the metres between them: below 0 inside."""
        alive = [built for built in self.built.values() if built.body.alive]
        corners = np.array([_in_world(b.frame, b.points) for b in alive]).reshape(-1, 8, 3)
        moves = np.array([not built.part.static for built in alive])
        for first, others in contacts.near_pairs(corners.min(1), corners.max(1), moves):
            for second in others.tolist():
                a, b = alive[min(first, second)], alive[max(first, second)]
                gap = contacts.gap(self._world.bullet, a.body, b.body)
                buried = gap > 0 and (self._buries(a, b) or self._buries(b, a))
                yield a, b, -np.inf if buried else gap

    def _buries(self, outer: Built, inner: Built) -> bool:
        """A mesh collider is only a surface, and does not notice what is wholly inside it."""
        if not outer.part.static:
            return False
        point = self._player.root.path.get_relative_point(inner.body.path, (0, 0, 0))
        return solids.encloses(outer.part.solid, np.array(point))

    def _make_peace(self) -> None:
        """Let automatic parts pass through what they overlap: the artist drew them that way."""
        if not any(built.part.automatic for built in self.built.values()):
            return
        for a, b, gap in list(self.gaps()):
            pair = a.part.node, b.part.node
            free = any(not (built.follower or built.part.static) for built in (a, b))
            if pair in self.ignored or free or not (a.part.automatic or b.part.automatic):
                continue
            # What only stands on a floor must still be held by it.
            if gap < (contacts.TOUCH if a.follower and b.follower else -contacts.TOUCH):
                self.ignored[pair] = Link(self._world.bullet, a.body, b.body).remove

    def _check_crowding(self, parts: list[Part]) -> None:
        bounds = np.array([(p.solid.points.min(0), p.solid.points.max(0)) for p in parts])
        moves, pairs = np.array([not part.static for part in parts]), 0
        for _, others in contacts.near_pairs(bounds[:, 0], bounds[:, 1], moves):
            pairs += len(others)
            if pairs > MAX_PAIRS:
                raise FollowRigError(
                    f"{self._player.name}: more than {MAX_PAIRS:,} pairs of bodies start on top of"
                    " each other, which is the limit"
                )

    def _rig_matrix(self) -> Array:
        return np.array(self._placement.get_mat(), np.float64)

    def _new_body(self, part: Part) -> Body:
        rig, settings = self._rig_matrix(), part.properties.settings
        frame = rigid_matrix(_to_panda(part.matrix @ rig))
        solid = solids.moved(part.solid, rig @ np.linalg.inv(np.array(frame, np.float64)))
        stand_in = NodePath(self._names[part.node] or f"node{part.node}")
        stand_in.attach_new_node(solids.to_geom_node(solid))
        stand_in.set_mat(frame)
        mass = 0.0 if part.static else max(settings["mass"], body_edits.MIN_MASS)
        path = self._world.add_body(stand_in, mass=mass, shape=settings.get("collider", "auto"))
        stand_in.remove_node()
        return self._world._impl.bodies.track("body", path)

    def _seat(self, built: Built) -> None:
        """Put the frame and the model where the node is, on a body that stands at rest."""
        assert built.body.picture is not None
        built.frame.set_pos(built.body.origin)
        built.model.reparent_to(built.body.picture)
        rig = self._rig_matrix()
        _stretch(built, built.part.matrix @ rig)
        into_frame = rig @ np.linalg.inv(np.array(built.frame.get_mat(NodePath()), np.float64))
        points = solids.moved(built.part.solid, into_frame).points
        built.points = solids.box(
            np.ptp(points, axis=0) / 2, (points.min(0) + points.max(0)) / 2
        ).points

    def _refit(self, built: Built) -> None:
        donor = self._new_body(built.part)
        body_edits.take_shape(self._world.bullet, built.body, donor)
        self._world._impl.bodies.remove(donor, wake=False)
        self._seat(built)
        if built.follower and not built.follower._impl.removed:
            built.follower._impl.refresh()
            built.follower.control_point = built.body.origin

    def _apply(self, built: Built, settings: Mapping[str, Any]) -> None:
        if not built.body.alive:
            return
        body_edits.tune(built.body, settings)
        for axis, suffix in enumerate(AXES):
            for kind in ("position", "rotation"):
                locked = settings.get(f"follow_lock_{kind}{suffix}")
                if locked is not None:
                    body_edits.lock(built.body, axis, locked >= 0.5, angular=kind == "rotation")
        follower = built.follower
        if follower and not follower._impl.removed:
            follower._impl.refresh()
            follower.strength = settings.get("follow_strength", follower.strength)
            if isinstance(follower.drive, Drive):
                drive = changed_drive(follower.drive, settings)
                if drive is not follower.drive:
                    follower.drive = drive

    def _before_step(self, world: World) -> None:
        self.settle()
        if not self._started:
            self._started = True
            if self._dials is None and not any(b.part.static for b in self.built.values()):
                world.before_step.disconnect(self._before_step)
        self._turn_dials(world._impl.steps + 1)

    def _turn_dials(self, step: int) -> None:
        for node, settings in self._dials.changes(step) if self._dials else ():
            self._apply(self.built[node], settings)


def _is_usable(matrix: LMatrix4f) -> bool:
    return (
        bool(np.isfinite(np.array(matrix)).all())
        and abs(matrix.get_upper_3().determinant()) > 1e-12
    )


def _to_panda(matrix: Array) -> LMatrix4f:
    return LMatrix4f(*matrix.ravel().tolist())


def _in_world(frame: NodePath, points: Array) -> Array:
    matrix = np.array(frame.get_mat(NodePath()), np.float64)
    return points @ matrix[:3, :3] + matrix[3, :3]


def _stretch(built: Built, matrix: Array) -> None:
    """Give the model the scale, mirror and shear of a world matrix."""
    if not np.abs(matrix).max() < FARTHEST:
        return
    stretch = matrix @ np.linalg.inv(np.array(rigid_matrix(_to_panda(matrix)), np.float64))
    stretch[:3, :3] += np.diag(SMALLEST * (np.linalg.norm(stretch[:3, :3], axis=1) < SMALLEST / 2))
    stretch[3, :3] = tuple(built.body.origin)
    built.model.set_mat(_to_panda(stretch))
