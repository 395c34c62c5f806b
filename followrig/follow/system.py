"""Drives all of a world's followers in one pass: read the bodies, solve, set their velocities."""

from typing import TYPE_CHECKING

import numpy as np
from panda3d.bullet import BulletWorld

from followrig.base.spatial import Array, Flags, length, rigid
from followrig.bullet.bodies import Body
from followrig.bullet.scene_graph import Rota
from followrig.bullet.sweeps import stop_short
from followrig.bullet.transfer import read_velocities, write_velocities
from followrig.follow.scalar_law import Few
from followrig.follow.sleep import Sleepers
from followrig.follow.table import Table
from followrig.kernel import drive_law, drive_status
from followrig.targets.system import Feeds

if TYPE_CHECKING:
    from followrig.follow.floating_follow import FloatingFollow

CALM_CHECK = 30
"""Steps between looks for followers that could sleep."""

HEAD_START = 1.5
"""Of the two seconds that Bullet waits before a calm body sleeps, those that we skip."""


class Followers:
    """Each follower is awake (in the table), asleep, or idle (see its `active`)."""

    def __init__(self, bullet: BulletWorld, feeds: Feeds, h: float) -> None:
        self._bullet, self._feeds, self._h = bullet, feeds, h
        self._by_body: dict[Body, FloatingFollow] = {}
        self._table, self._sleepers = Table(feeds), Sleepers(feeds)
        self._few: Few | None = None
        self._rota = Rota["FloatingFollow"]()
        self._gravity = tuple(bullet.get_gravity())
        self._steps = 0
        self._troubled = self._any_drowsy = False
        self._scales: dict[str, Array] = {}

    @property
    def all(self) -> tuple["FloatingFollow", ...]:
        return tuple(self._by_body.values())

    def of(self, body: Body) -> "FloatingFollow | None":
        return self._by_body.get(body)

    def add(self, follower: "FloatingFollow") -> None:
        self._by_body[follower._body] = follower
        self.update(follower)

    def discard(self, follower: "FloatingFollow") -> None:
        del self._by_body[follower._body]

    def update(self, follower: "FloatingFollow") -> None:
        """Take up a change to a follower's target, settings or body, waking it if need be."""
        node, state = follower._body.node, self._sleepers.take(follower)
        if follower.active:
            node.set_deactivation_enabled(False)
            self._table.put(follower, state)
            return
        self._table.take(follower)
        if state is not None or not node.is_deactivation_enabled():
            node.set_deactivation_enabled(follower._may_sleep)
            node.set_active(True)

    def restart(self, follower: "FloatingFollow") -> None:
        """Make a follower forget its running state."""
        self._table.take(follower)
        self._sleepers.take(follower)
        self.update(follower)

    def blocked(self, follower: "FloatingFollow") -> bool:
        place = self._table.places.get(follower)
        return place is not None and drive_status.is_blocked(self._table.rows, place)

    def scales(self, follower: "FloatingFollow") -> dict[str, Array]:
        """See `drive_law.Solution.scales`."""
        place = self._table.places.get(follower)
        return {} if place is None else {k: v[:, 0, place] for k, v in self._scales.items()}

    def drive(self) -> None:
        """Set the velocities for the step that the feeds have just sampled."""
        table = self._table
        if not self._by_body and not table.followers:
            return
        self._look_for_changes()
        self._steps += 1
        if self._few is not None:
            due = self._steps % CALM_CHECK == 0 and self._few.resting()
            if table.current and not due and self._few.drive(self._feeds.motion, self._h):
                return
            self._few.hand_back()
            self._few = None
        for place in table.reader.rehomed():
            table.followers[place]._refresh()
        if not table.current:
            table.arrange()
        if table.followers:
            self._solve(table)

    def settle(self) -> None:
        """After Bullet's step: set aside those that it put to sleep."""
        table = self._table
        for place in np.flatnonzero(table.drowsy) if self._any_drowsy else ():
            follower = table.followers[place]
            if not table.nodes[place].is_active() and (state := table.take(follower)) is not None:
                self._sleepers.add(follower, state, self._feeds.motion[:4, :, table.columns[place]])

    def flush(self) -> None:
        """Drop every trace of the followers that have been removed."""
        self._few, self._rota = None, Rota()
        self._table.arrange()
        self._sleepers.stirred()

    def _solve(self, table: Table) -> None:
        nodes, rows, reader = table.nodes, table.rows, table.reader
        poses, velocity = reader.read(), read_velocities(nodes)
        poses = poses if reader.rigid else rigid(poses)
        target = self._feeds.motion.take(table.columns, -1)
        out = drive_law.solve(rows, table.uses, poses, velocity, target, self._h)
        write_velocities(nodes, out.velocity)
        self._scales = out.scales

        if not out.cruising:
            travel = (length(out.velocity) * rows.reach).sum(0)
            for place in np.flatnonzero(travel > 1).tolist():
                outline = table.followers[place]._traits.outline
                stop_short(self._bullet, reader.paths[place], outline.fast, self._h)
        if self._troubled or out.farthest > table.uses.notable:
            self._attend(table, out, velocity)
        if self._any_drowsy or self._steps % CALM_CHECK == 0:
            self._let_sleep(table, drive_status.calm(out, velocity, target))
        steady = out.cruising and reader.rigid and not (self._troubled or self._any_drowsy)
        if steady and Few.suits(len(nodes), table.uses):
            self._few = Few(reader.paths, table.columns.tolist(), rows, table.uses)

    def _attend(self, table: Table, out: drive_law.Solution, velocity: Array) -> None:
        """See to those that are off their targets."""
        pressing, news = drive_status.update(table.rows, out, velocity, self._h)
        self._troubled = bool(table.rows.status.any())
        for place in np.flatnonzero(pressing):
            if (follower := table.followers[place])._guarded:
                cores = follower._traits.outline.cores
                stop_short(self._bullet, follower._body.path, cores, self._h)
        for name, who in news.items():
            for place in np.flatnonzero(who):
                table.followers[place]._tell(name)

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

    def _let_sleep(self, table: Table, calm: Flags) -> None:
        for place in np.flatnonzero(calm != table.drowsy):
            node = table.nodes[place]
            table.drowsy[place] = drowsy = bool(calm[place]) and table.followers[place]._may_sleep
            node.set_deactivation_enabled(drowsy)
            node.set_deactivation_time(HEAD_START)
        self._any_drowsy = bool(table.drowsy.any())
