"""Drives all of a world's followers in one pass: read the bodies, solve, set their velocities."""

from collections.abc import Collection

import numpy as np
from panda3d.core import PandaNode

from followrig.base.saved import saved_system
from followrig.base.spatial import Array, Flags, rigid
from followrig.bullet.bodies import Body
from followrig.bullet.scene_graph import in_turn
from followrig.bullet.transfer import read_motion, write_velocities
from followrig.follow import holders
from followrig.follow.drive import Drive
from followrig.follow.follower import Follower
from followrig.follow.grip import Grip
from followrig.follow.impulses import SteadyImpulses
from followrig.follow.in_hand import InHand
from followrig.follow.law import drive_law, drive_status
from followrig.follow.law.drive_table import LIMITS
from followrig.follow.loads import LoadGraph
from followrig.follow.passages import Passages
from followrig.follow.saving import FollowerSettings, SavedFollowers
from followrig.follow.sleep import Sleepers
from followrig.follow.step_motors import StepMotors
from followrig.follow.table import Table
from followrig.targets.system import Targets
from followrig.targets.target import Binding
from followrig.world.belonging.system import Belonging
from followrig.world.faults import MAX_SPEED
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

CALM_CHECK = 30
"""Steps between looks for followers that could sleep."""

HEAD_START = 1.5
"""Bullet waits two seconds before a calm body sleeps. A calm follower skips this many of them."""


@saved_system("followers")
class Followers(System):
    """Each follower is awake (in the table), asleep, or idle (see its `active`)."""

    feature = Feature.FOLLOWERS

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._bullet, self._h = sim, sim.bullet, sim.step_size
        self._targets = sim.shared(Targets)
        self._table, self._sleepers = Table(self._targets, self._h), Sleepers(self._targets)
        self._sweeps = sim.sweeps
        self._belonging, self._in_hand = sim.shared(Belonging), sim.shared(InHand)
        self.loads, self.passages = LoadGraph(sim), Passages(sim)
        self._impulses = SteadyImpulses(self._h)
        self._ridden: list[Binding] = []
        self._motors = StepMotors(sim.bullet, self.loads, self._h)
        self._gravity, self._disturbances = sim.gravity, -1
        self._dangling: Collection[Body] = ()
        """Their followers are active, but apply nothing."""
        self._any_drowsy = False
        self._scales = np.empty((3, 2, 0))

    def update(self, follower: Follower, *, restart: bool = False) -> None:
        """Take up a change to a follower's target, settings or body, waking it if need be."""
        self._tie(follower)
        self._in_hand.update(follower, restart=restart)
        self.passages.update(follower)
        if restart:
            self._table.take(follower)
            self._sleepers.take(follower)
        if restart or not follower.active:
            self._impulses.forget(follower.body.node)
        node, state = follower.body.node, self._sleepers.take(follower)
        if follower.binding and isinstance(follower.drive, Drive):
            follower.binding.surge = follower.drive.jump_speed
        if follower.active and follower.body not in self._dangling:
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
        return {} if place is None else dict(zip(LIMITS, self._scales[..., place], strict=True))

    def drive(self) -> None:
        """Set the velocities for the step that the targets have just sampled."""
        table = self._table
        if self._motors.attached:  # after a step that raised
            self._motors.detach()
        if self._sim.followers or table.followers:
            self._look_for_changes()
            if (dangling := self._belonging.dangling()) != self._dangling:
                self._let_dangle(dangling)
            if not table.current:
                holders.take_hold(table, table.arrange())
        self._sweeps.driven = table.by_node
        self.loads.update()
        self._scales = self._solve(table) if table.followers else self._scales[..., :0]

    def constrain(self) -> None:
        if self._table.held:
            holders.pass_on_changes(self._table)

    def collect(self) -> None:
        """Set aside those that Bullet put to sleep."""
        self._motors.detach()
        self._impulses.after_step()
        table = self._table
        if table.held:
            holders.note_changes(table)
        for place in table.drowsy.nonzero()[0].tolist() if self._any_drowsy else ():
            follower = table.followers[place]
            if not table.nodes[place].is_active() and (state := table.take(follower)) is not None:
                goal = self._targets.motion[:4, :, table.columns[place]]
                self._sleepers.add(follower, state, goal)
                self._impulses.forget(follower.body.node)

    def save(self) -> SavedFollowers:
        followers, table = list(self._by_node().values()), self._table
        limited = np.flatnonzero((self._scales < 1).any((0, 1)))
        return SavedFollowers(
            FollowerSettings.read(self._sim, followers),
            self._targets.save_bindings([follower.binding for follower in followers]),
            table.save(),
            self._sleepers.save(),
            {table.nodes[place]: self._scales[..., place] for place in limited},
            [f.body.node for f in followers if f.binding and f.binding.down is not None],
            self.loads.save(follower.body.node for follower in followers),
            self.passages.save(),
            impulses=self._impulses.save(),
        )

    def differences(self, state: SavedFollowers | None) -> list[str]:
        return state.settings.differences(self._sim, self._by_node()) if state else []

    def arrange(self, state: SavedFollowers | None) -> None:
        settings = state.settings if state else FollowerSettings.read(self._sim, [])
        settings.make_and_remove(self._sim, self._by_node())

    def load(self, state: SavedFollowers | None) -> None:
        if state is not None:
            # Last, since other features lend followers, and make their own.
            self._sim.saved.afterwards.insert(0, lambda: self._load(state))

    def drop_caches(self) -> None:
        for follower in self._by_node().values():
            follower.drop_caches()
        self.loads.drop_caches()
        self._motors.detach()
        self._motors = StepMotors(self._bullet, self.loads, self._h)
        self.passages.drop_caches()
        self._table.drop_caches()
        self._sleepers.drop_caches()

    def remove(self) -> None:
        for follower in list(self._sim.followers.values()):
            follower.remove()
        self._table, self._sleepers = Table(self._targets, self._h), Sleepers(self._targets)
        self.loads.load([])
        self.loads.drop_caches()
        self._ridden = []

    def _tie(self, follower: Follower) -> None:
        binding, holder = follower.binding, follower.holder
        if binding:
            binding.holder = holder if holder and holder.dynamic else None
        if binding and follower.active and (holder or binding.feed is not self._targets.clips):
            self._belonging.add_tie(Grip(follower))
        else:
            self._belonging.discard_tie(Grip(follower))
        self._belonging.note_driven(follower.body)

    def _let_dangle(self, bodies: Collection[Body]) -> None:
        old, self._dangling = self._dangling, bodies
        for body in (*old, *bodies):
            if (handle := self._sim.followers.get(body)) and (body in old) != (body in bodies):
                self.update(handle._impl)

    def _by_node(self) -> dict[PandaNode, Follower]:
        return {body.node: handle._impl for body, handle in self._sim.followers.items()}

    def _load(self, state: SavedFollowers) -> None:
        sim, everyone, table = self._sim, self._by_node(), self._table
        followers = [everyone.get(node) if node else None for node in state.settings.bodies]
        # In the saved order, as that decides whose turn it is to be looked at in each step.
        sim.followers = {f.body: f.handle for f in followers if f} | sim.followers
        for follower in state.settings.apply(sim, followers):
            self.update(follower)
        self._targets.load_bindings([f.binding if f else None for f in followers], state.bindings)
        present: dict[PandaNode, Follower] = {f.body.node: f for f in followers if f and f.active}
        self._sleepers.load(state.asleep, present)
        table.load(state.awake, present)
        self.loads.load(state.ties)
        self._impulses.load(state.impulses, present)
        self.passages.load(state.passages, {f.body.node: f for f in followers if f})
        self._scales = np.ones((3, 2, len(table.nodes)))
        for node in state.scales.keys() & table.by_node.keys():
            self._scales[..., table.by_node[node]] = state.scales[node]
        self._note_riders([table.by_node[node] for node in state.ridden if node in table.by_node])
        self._any_drowsy = bool(table.drowsy.any())
        placed = {*state.awake.nodes, *state.awake.joining, *state.asleep.nodes}
        # Any that dangled join the table here, and leave it again before they drive.
        self._dangling = ()
        for node in present.keys() - placed:
            self.update(present[node])

    def _solve(self, table: Table) -> Array:
        nodes, rows, reader = table.nodes, table.rows, table.reader
        poses, (velocity, forces, size) = reader.read(), read_motion(nodes)
        if not size < MAX_SPEED**2 and self._sim.faults.check(nodes):
            table.arrange()
            return self._solve(table) if table.followers else self._scales[..., :0]
        poses = poses if reader.rigid else rigid(poses)
        target, motors, loads = table.goals(), self._motors, self.loads
        motors.choose(table, poses)
        unpushed, forces = self._impulses.before_law(table, poses, velocity, forces)
        out = drive_law.solve(
            rows, table.uses, poses, unpushed, target, forces, loads.loads, self._h
        )
        if loads.ridden or self._ridden:
            self._note_riders(loads.ridden)
        motors.attach(table, out, poses, unpushed)
        self._impulses.after_law(table, out)
        write_velocities(nodes, out.velocity)
        fast = drive_status.fast(rows)
        guarded = sorted({*fast, *motors.touching}) if fast else motors.touching
        self._sweeps.guard_all(map(nodes.__getitem__, guarded))
        for name, place in drive_status.update(rows, out, self._h):
            table.followers[place].announce(name)
        if self._any_drowsy or self._sim.steps % CALM_CHECK == 0:
            self._let_sleep(table, drive_status.calm(out, velocity, target))
        return out.scales

    def _note_riders(self, places: list[int]) -> None:
        followers, down = self._table.followers, self._sim.step_down
        for binding in self._ridden:
            binding.down = None
        self._ridden = []
        for place in places:
            if ridden := followers[place].binding:
                ridden.down = down
                self._ridden.append(ridden)

    def _look_for_changes(self) -> None:
        sim, table = self._sim, self._table
        due = in_turn(sim.followers.values(), sim.steps)
        if self._disturbances != sim.disturbances:
            self._disturbances = sim.disturbances
            due += [table.followers[place].handle for place in table.reader.rehomed()]
            if (gravity := self._bullet.get_gravity()) != self._gravity:
                self._gravity, due = gravity, list(sim.followers.values())
        for handle in filter(None, due):
            handle._impl.refresh()
        for follower in self._sleepers.stirred():
            self.update(follower)

    def _let_sleep(self, table: Table, calm: Flags) -> None:
        if calm.tobytes() != table.drowsy.tobytes():
            for place in np.flatnonzero(calm != table.drowsy):
                node, may_sleep = table.nodes[place], table.followers[place].may_sleep
                table.drowsy[place] = drowsy = bool(calm[place]) and may_sleep
                node.set_deactivation_enabled(drowsy)
                node.set_deactivation_time(HEAD_START)
        self._any_drowsy = True in table.drowsy.tobytes()
