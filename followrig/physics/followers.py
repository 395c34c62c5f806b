"""Drives all of a world's followers in one pass: read the bodies, solve, set their velocities."""

from itertools import chain, compress, pairwise
from typing import TYPE_CHECKING

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletWorld

from followrig.control import law, status
from followrig.control.rows import CONSTANTS, HEIGHT, Features, Rows
from followrig.physics.arrays import read_vectors, run, write_vectors
from followrig.physics.bodies import Body
from followrig.physics.feeds import Feeds
from followrig.physics.few import Few
from followrig.physics.graph import Rota
from followrig.physics.poses import PoseReader
from followrig.physics.sleep import Sleepers
from followrig.physics.targets import Binding
from followrig.physics.tunnelling import stop_short
from followrig.spatial import Array, Flags, length, rigid

if TYPE_CHECKING:
    from followrig.physics.follow import FloatingFollow

CALM_CHECK = 30
"""Steps between looks for followers that could sleep."""

HEAD_START = 1.5
"""Of the two seconds that Bullet waits before a calm body sleeps, those that we skip."""


class Followers:
    """Each follower is awake (a column of the table), asleep, or idle (see its `active`)."""

    def __init__(self, bullet: BulletWorld, feeds: Feeds, h: float) -> None:
        self._bullet, self._feeds, self._h = bullet, feeds, h
        self._by_body: dict[Body, FloatingFollow] = {}
        self._sleepers = Sleepers(feeds)
        self._rota = Rota["FloatingFollow"]()
        self._gravity = tuple(bullet.get_gravity())
        self._steps = 0

        # Changes of membership wait for the next step, so that many cost no more than one.
        self._places: dict[FloatingFollow, int] = {}
        self._joining: dict[FloatingFollow, None] = {}
        self._awake: list[FloatingFollow] = []
        self._nodes: list[BulletRigidBodyNode] = []
        self._bindings: list[Binding] = []
        self._reader = PoseReader(simulated=True)
        self._rows = Rows(np.empty((HEIGHT, 0)))
        self._drowsy = np.empty(0, np.bool_)
        """Which ones Bullet may put to sleep. Left to itself it would take any under 0.8 m/s."""

        self._uses: Features | None = None
        self._layout: int | None = None
        self._columns = np.empty(0, np.intp)
        self._troubled = self._any_drowsy = False
        self._few: Few | None = None
        self._scales: dict[str, Array] = {}

    @property
    def all(self) -> tuple["FloatingFollow", ...]:
        return tuple(self._by_body.values())

    def of(self, body: Body) -> "FloatingFollow | None":
        return self._by_body.get(body)

    def add(self, follower: "FloatingFollow") -> None:
        self._by_body[follower._body] = follower

    def discard(self, follower: "FloatingFollow") -> None:
        del self._by_body[follower._body]

    def update(self, follower: "FloatingFollow") -> None:
        """Take up a change to a follower's target, settings or body, waking it if need be."""
        self._leave_few()
        node, place = follower._body.node, self._places.get(follower)
        asleep = self._sleepers.discard(follower)
        if follower._binding is None or not follower.active:
            self._joining.pop(follower, None)
            self._places.pop(follower, None)
            follower._column[CONSTANTS:] = 0
            if asleep or not node.is_deactivation_enabled():
                node.set_deactivation_enabled(follower._may_sleep)
                node.set_active(True)
            return
        node.set_deactivation_enabled(False)
        if place is None:
            self._joining[follower] = None
        else:
            self._rows.table[:CONSTANTS, place] = follower._column[:CONSTANTS]
            self._drowsy[place] = False
            self._uses = None
            if self._bindings[place] is not follower._binding:
                self._bindings[place], self._layout = follower._binding, None

    def restart(self, follower: "FloatingFollow") -> None:
        """Make a follower forget its running state."""
        self._places.pop(follower, None)
        follower._column[CONSTANTS:] = 0
        self.update(follower)

    def column(self, follower: "FloatingFollow") -> Array:
        place = self._places.get(follower)
        return follower._column if place is None else self._rows.table[:, place]

    def scales(self, follower: "FloatingFollow") -> dict[str, Array]:
        """See `law.Solution.scales`."""
        place = self._places.get(follower)
        return {} if place is None else {k: v[:, 0, place] for k, v in self._scales.items()}

    def drive(self) -> None:
        """Set the velocities for the step that the feeds have just sampled."""
        if not self._by_body and not self._awake:
            return
        self._look_for_changes()
        self._steps += 1
        if self._few is not None and self._drive_few(self._few):
            return
        for place in self._reader.rehomed():
            self._awake[place]._refresh()
        if self._joining or len(self._places) < len(self._awake):
            self._arrange()
        if not self._awake:
            return
        if self._layout != self._feeds.layout:
            self._index()
        self._uses = uses = self._uses or Features(self._rows)

        nodes, rows = self._nodes, self._rows
        poses, velocity = self._reader.read(), _read_velocities(nodes)
        poses = poses if self._reader.rigid else rigid(poses)
        target = self._feeds.motion.take(self._columns, -1)
        out = law.solve(rows, uses, poses, velocity, target, self._h)
        values = iter(write_vectors(out.velocity))
        run(map(BulletRigidBodyNode.set_linear_velocity, nodes, values))
        run(map(BulletRigidBodyNode.set_angular_velocity, nodes, values))
        self._scales = out.scales

        if not out.cruising:
            travel = (length(out.velocity) * rows.reach).sum(0)
            for place in np.flatnonzero(travel > 1).tolist():
                outline = self._awake[place]._traits.outline
                stop_short(self._bullet, self._reader.paths[place], outline.fast, self._h)
        if self._troubled or out.farthest > uses.notable:
            self._attend(out, velocity)
        if self._any_drowsy or self._steps % CALM_CHECK == 0:
            self._let_sleep(status.calm(out, velocity, target))
        steady = out.cruising and self._reader.rigid and not (self._troubled or self._any_drowsy)
        if steady and Few.suits(len(nodes), uses):
            self._few = Few(self._reader.paths, self._columns.tolist(), rows, uses)

    def settle(self) -> None:
        """After Bullet's step: set aside those that it put to sleep."""
        if self._any_drowsy:
            for place in np.flatnonzero(self._drowsy):
                follower = self._awake[place]
                if follower in self._places and not self._nodes[place].is_active():
                    follower._column[:] = self._rows.table[:, place]
                    del self._places[follower]
                    self._sleepers.add(follower, self._feeds.motion[:4, :, self._columns[place]])

    def flush(self) -> None:
        """Drop every trace of the followers that have been removed."""
        self._arrange()
        self._sleepers.stirred()
        self._rota = Rota()

    def _drive_few(self, few: Few) -> bool:
        due = self._steps % CALM_CHECK == 0 and few.resting()
        if (
            not due
            and self._layout == self._feeds.layout
            and few.drive(self._feeds.motion, self._h)
        ):
            return True
        self._leave_few()
        return False

    def _leave_few(self) -> None:
        if self._few is not None:
            self._few.hand_back()
            self._few = None

    def _attend(self, out: law.Solution, velocity: Array) -> None:
        """See to those that are off their targets."""
        pressing, news = status.update(self._rows, out, velocity, self._h)
        self._troubled = bool(self._rows.status.any())
        for place in np.flatnonzero(pressing):
            if (follower := self._awake[place])._guarded:
                cores = follower._traits.outline.cores
                stop_short(self._bullet, self._reader.paths[place], cores, self._h)
        for name, who in news.items():
            for place in np.flatnonzero(who):
                self._awake[place]._tell(name)

    def _look_for_changes(self) -> None:
        gravity = tuple(self._bullet.get_gravity())
        if gravity != self._gravity:
            self._gravity, due = gravity, list(self._by_body.values())
            for follower in self._sleepers.all:  # Bullet passes sleeping bodies over.
                follower._body.node.set_active(True)
                follower._body.node.set_gravity(self._bullet.get_gravity())
        else:
            due = self._rota.next(self._by_body.values())
        for follower in due:
            follower._refresh()
        for follower in self._sleepers.stirred():
            self.update(follower)

    def _arrange(self) -> None:
        """Drop the columns of those that have left, and add those that join."""
        joining, self._joining = list(self._joining), {}
        stays = list(map(self._places.__contains__, self._awake))
        for follower in joining:
            follower._refresh()  # Its body was most likely set up after it was.
        joining, self._joining = [follower for follower in joining if follower.active], {}
        nodes = [follower._body.node for follower in joining]
        new = np.array([follower._column for follower in joining]).reshape(-1, HEIGHT).T.copy()
        if joining:
            rows = Rows(new)
            rows.expected[:] = _read_velocities(nodes) - rows.load
        gaps = [-1, *(place for place, stay in enumerate(stays) if not stay), len(stays)]
        runs = (self._rows.table[:, start + 1 : end] for start, end in pairwise(gaps))
        self._rows = Rows(np.concatenate([*runs, new], 1))
        self._drowsy = np.concatenate([self._drowsy.compress(stays), np.zeros(len(nodes), bool)])
        self._awake = [*compress(self._awake, stays), *joining]
        self._nodes = [*compress(self._nodes, stays), *nodes]
        self._bindings = [
            *compress(self._bindings, stays),
            *(f._binding for f in joining if f._binding),
        ]
        self._reader.rearrange(stays, [follower._body.path for follower in joining])
        self._places = dict(zip(self._awake, range(len(self._awake)), strict=True))
        self._uses = self._layout = None
        self._any_drowsy = bool(self._drowsy.any())

    def _index(self) -> None:
        self._columns = self._feeds.columns(self._bindings)
        self._layout = self._feeds.layout

    def _let_sleep(self, calm: Flags) -> None:
        for place in np.flatnonzero(calm != self._drowsy):
            node = self._nodes[place]
            self._drowsy[place] = drowsy = bool(calm[place]) and self._awake[place]._may_sleep
            node.set_deactivation_enabled(drowsy)
            node.set_deactivation_time(HEAD_START)
        self._any_drowsy = bool(self._drowsy.any())


def _read_velocities(nodes: list[BulletRigidBodyNode]) -> Array:
    linear = map(BulletRigidBodyNode.get_linear_velocity, nodes)
    return read_vectors(chain(linear, map(BulletRigidBodyNode.get_angular_velocity, nodes)), 2)
