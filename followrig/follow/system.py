"""Drives all of a world's followers in one pass: read the bodies, solve, set their velocities."""

import numpy as np

from followrig.base.spatial import Array, Flags, length, rigid
from followrig.bullet.scene_graph import in_turn
from followrig.bullet.sweeps import stop_short
from followrig.bullet.transfer import read_velocities, write_velocities
from followrig.follow.follower import Follower
from followrig.follow.scalar_law import Few
from followrig.follow.sleep import Sleepers
from followrig.follow.table import Table
from followrig.kernel import drive_law, drive_status
from followrig.targets.system import Targets
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

CALM_CHECK = 30
"""Steps between looks for followers that could sleep."""

HEAD_START = 1.5
"""Of the two seconds that Bullet waits before a calm body sleeps, those that we skip."""


class Followers(System):
    """Each follower is awake (in the table), asleep, or idle (see its `active`)."""

    feature = Feature.FOLLOWERS

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._bullet, self._h = sim, sim.bullet, sim.step_size
        self._targets = sim.shared(Targets)
        self._table, self._sleepers = Table(self._targets), Sleepers(self._targets)
        self._few: Few | None = None
        self._gravity = tuple(sim.gravity)
        self._steps = 0
        self._troubled = self._any_drowsy = False
        self._scales: dict[str, Array] = {}

    def update(self, follower: Follower, *, restart: bool = False) -> None:
        """Take up a change to a follower's target, settings or body, waking it if need be."""
        if restart:
            self._table.take(follower)
            self._sleepers.take(follower)
        node, state = follower.body.node, self._sleepers.take(follower)
        if follower.active:
            node.set_deactivation_enabled(False)
            self._table.put(follower, state)
            return
        self._table.take(follower)
        if state is not None or not node.is_deactivation_enabled():
            node.set_deactivation_enabled(follower.may_sleep)
            node.set_active(True)

    def blocked(self, follower: Follower) -> bool:
        place = self._table.places.get(follower)
        return place is not None and drive_status.is_blocked(self._table.rows, place)

    def scales(self, follower: Follower) -> dict[str, Array]:
        """See `drive_law.Solution.scales`."""
        place = self._table.places.get(follower)
        return {} if place is None else {k: v[:, 0, place] for k, v in self._scales.items()}

    def drive(self) -> None:
        """Set the velocities for the step that the targets have just sampled."""
        table = self._table
        if not self._sim.followers and not table.followers:
            return
        self._look_for_changes()
        self._steps += 1
        if self._few is not None:
            due = self._steps % CALM_CHECK == 0 and self._few.resting()
            if table.current and not due and self._few.drive(self._targets.motion, self._h):
                return
            self._few.hand_back()
            self._few = None
        for place in table.reader.rehomed():
            table.followers[place].refresh()
        if not table.current:
            table.arrange()
        if table.followers:
            self._solve(table)

    def collect(self) -> None:
        """Set aside those that Bullet put to sleep."""
        table = self._table
        for place in np.flatnonzero(table.drowsy) if self._any_drowsy else ():
            follower = table.followers[place]
            if not table.nodes[place].is_active() and (state := table.take(follower)) is not None:
                self._sleepers.add(
                    follower, state, self._targets.motion[:4, :, table.columns[place]]
                )

    def drop_caches(self) -> None:
        self._table.drop_caches()
        self._sleepers.drop_caches()

    def remove(self) -> None:
        for follower in list(self._sim.followers.values()):
            follower.remove()

    def _solve(self, table: Table) -> None:
        nodes, rows, reader = table.nodes, table.rows, table.reader
        poses, velocity = reader.read(), read_velocities(nodes)
        poses = poses if reader.rigid else rigid(poses)
        target = self._targets.motion.take(table.columns, -1)
        out = drive_law.solve(rows, table.uses, poses, velocity, target, self._h)
        write_velocities(nodes, out.velocity)
        self._scales = out.scales

        if not out.cruising:
            travel = (length(out.velocity) * rows.reach).sum(0)
            for place in np.flatnonzero(travel > 1).tolist():
                outline = table.followers[place].traits.outline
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
            if (follower := table.followers[place]).swept:
                cores = follower.traits.outline.cores
                stop_short(self._bullet, follower.body.path, cores, self._h)
        for name, who in news.items():
            for place in np.flatnonzero(who):
                table.followers[place].announce(name)

    def _look_for_changes(self) -> None:
        gravity = tuple(self._bullet.get_gravity())
        if gravity != self._gravity:
            self._gravity, due = gravity, list(self._sim.followers.values())
            for follower in self._sleepers.all:  # Bullet passes sleeping bodies over.
                follower.body.node.set_active(True)
                follower.body.node.set_gravity(self._bullet.get_gravity())
        else:
            due = in_turn(self._sim.followers.values(), self._sim.steps)
        for handle in due:
            handle._impl.refresh()
        for follower in self._sleepers.stirred():
            self.update(follower)

    def _let_sleep(self, table: Table, calm: Flags) -> None:
        for place in np.flatnonzero(calm != table.drowsy):
            node = table.nodes[place]
            table.drowsy[place] = drowsy = bool(calm[place]) and table.followers[place].may_sleep
            node.set_deactivation_enabled(drowsy)
            node.set_deactivation_time(HEAD_START)
        self._any_drowsy = bool(table.drowsy.any())
