"""The followers that are awake, each with its place in the law's table and in parallel lists."""

from collections.abc import Container, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import PandaNode

from followrig.base.saved import join_rows, saved, split_rows
from followrig.base.spatial import Array, Flags, Indices
from followrig.bullet.pose_reader import PoseReader
from followrig.bullet.transfer import read_velocities, reordered
from followrig.follow.follower import Follower
from followrig.follow.law.drive_law import start
from followrig.follow.law.drive_table import CONSTANTS, HEIGHT, RUNNING_ROWS, Features, Rows
from followrig.follow.offsets import carried
from followrig.targets.system import Targets


@saved("followers.awake")
class SavedTable(NamedTuple):
    nodes: list[BulletRigidBodyNode]
    running: dict[str, Array]
    drowsy: Flags
    joining: dict[BulletRigidBodyNode, dict[str, Array] | None]
    """Those about to join, each with any running state that it kept."""


class Table:
    """Followers join and leave only in `arrange`, so that many at once cost no more than one."""

    def __init__(self, targets: Targets, h: float) -> None:
        self._targets, self._h = targets, h
        self.followers: list[Follower] = []
        self.nodes: list[BulletRigidBodyNode] = []
        self.reader = PoseReader(simulated=True)
        self.rows = Rows(np.empty((HEIGHT, 0)))
        self.uses = Features(self.rows)
        self.columns: Indices = np.empty(0, np.intp)
        """Where each one's target is in the targets' motion."""
        self.drowsy: Flags = np.empty(0, np.bool_)
        """Which ones Bullet may put to sleep. By its own rule, any that moves at under 0.8 m/s
        would sleep."""
        self.places: dict[Follower, int] = {}
        self.by_node: dict[PandaNode, int] = {}
        self.held: list[int] = []
        """The places of those that were given a holder."""
        self._offsets: tuple[list[int], Array] | None = None
        """Of those that keep one: their places, and the offsets side by side."""
        self._joining: dict[Follower, Array | None] = {}
        self._changed: dict[Follower, None] = {}
        self._vacant: list[int] = []
        self._layout = targets.layout

    @property
    def current(self) -> bool:
        """Whether `arrange` has nothing to do."""
        waiting = self._joining or self._changed or self._vacant
        return not waiting and self._layout == self._targets.layout

    def goals(self) -> Array:
        """The motion of what each one chases in this step: see `Feed.motion`."""
        return self._goals(self.columns, self._offsets)

    def drop_caches(self) -> None:
        self.reader, self._layout = PoseReader(self.reader.paths, simulated=True), -1
        self.columns, self._offsets = np.zeros_like(self.columns), None

    def put(self, follower: Follower, state: Array | None = None) -> None:
        """Add a follower, with any running state that it kept, or note that it has changed."""
        if follower in self.places:
            self._changed[follower] = None
        elif state is not None or follower not in self._joining:
            self._joining[follower] = state

    def take(self, follower: Follower) -> Array | None:
        """Take a follower out, if it is in. Returns its running state."""
        self._changed.pop(follower, None)
        place = self.places.pop(follower, None)
        if place is None:
            return self._joining.pop(follower, None)
        self._vacant.append(place)
        del self.by_node[follower.body.node]
        return self.rows.table[CONSTANTS:, place].copy()

    def save(self) -> SavedTable:
        kept = [place for place, f in enumerate(self.followers) if self.places.get(f) == place]
        drowsy = self.drowsy & np.array([f not in self._changed for f in self.followers], np.bool_)
        joining = {
            follower.body.node: None if state is None else split_rows(state, RUNNING_ROWS)
            for follower, state in self._joining.items()
        }
        running = split_rows(self.rows.table[CONSTANTS:].take(kept, 1), RUNNING_ROWS)
        return SavedTable([self.nodes[place] for place in kept], running, drowsy[kept], joining)

    def load(self, state: SavedTable, present: dict[PandaNode, Follower]) -> None:
        """For the followers in `present`, which are all out of the sleepers."""
        nodes, running, drowsy, joining = state
        kept = [node in present for node in nodes]
        saved = [present[node] for node in compress(nodes, kept)]
        others = [f for f in self.places if f.body.node not in present]
        followers, table = saved + others, self.rows.table
        old = [self.places.get(follower, -1) for follower in followers]
        new = np.concatenate([table, np.zeros((HEIGHT, 1))], 1).take(old, 1)
        new[CONSTANTS:, : len(saved)] = join_rows(running, RUNNING_ROWS)[:, kept]
        for place, follower in enumerate(followers):
            if old[place] < 0 or follower in self._changed:
                new[:CONSTANTS, place] = follower.constants()
        self._joining = {f: s for f, s in self._joining.items() if f.body.node not in present}
        for node, own in joining.items():
            if node in present:
                self._joining[present[node]] = None if own is None else join_rows(own, RUNNING_ROWS)
        if followers != self.followers:
            self.reader = PoseReader([follower.body.path for follower in followers], simulated=True)
        self.followers, self.nodes = followers, [follower.body.node for follower in followers]
        self.places = dict(zip(followers, range(len(followers)), strict=True))
        self.by_node = dict(zip(self.nodes, range(len(followers)), strict=True))
        self.held = [place for place, follower in enumerate(followers) if follower.holder]
        self.drowsy = np.append(drowsy[kept], np.zeros(len(others), np.bool_))
        self.rows, self.columns = Rows(new), np.zeros(len(followers), np.intp)
        self.uses, self._changed, self._vacant, self._layout = Features(self.rows), {}, [], -1

    def arrange(self) -> Container[Follower]:
        """Returns those that have joined."""
        joining = self._joining
        for follower in list(joining):
            follower.refresh()  # Its body may have been set up after it was.
        changed, self._changed = list(self._changed), {}
        for follower in changed:
            self.rows.table[:CONSTANTS, self.places[follower]] = follower.constants()
            self.drowsy[self.places[follower]] = False
        shuffled = bool(self._joining or self._vacant)
        if shuffled:
            changed += self._move_in()
        if changed or shuffled:
            self.uses = Features(self.rows)
        if self._layout != self._targets.layout:
            self._layout, changed = self._targets.layout, self.followers
        bindings = [follower.binding for follower in changed if follower.binding]
        self.columns[[self.places[f] for f in changed]] = self._targets.columns(bindings)
        if self._offsets or _offsets_of(changed):  # Most tables have none, and need no search.
            self._offsets = _offsets_of(self.followers)
        return joining

    def _goals(self, columns: Indices, offsets: tuple[list[int], Array] | None) -> Array:
        motion = self._targets.motion.take(columns, -1)
        if offsets is not None:
            motion[..., offsets[0]] = carried(offsets[1], motion.take(offsets[0], -1), self._h)
        return motion

    def _move_in(self) -> list[Follower]:
        """Fill the vacant places with newcomers, then from the end. Returns those who moved."""
        joining, self._joining = self._joining, {}
        nodes = [follower.body.node for follower in joining]
        new = np.zeros((HEIGHT, len(nodes)))
        for place, (follower, state) in enumerate(joining.items()):
            new[:CONSTANTS, place] = follower.constants()
            new[CONSTANTS:, place] = 0 if state is None else state
        if nodes:
            columns = self._targets.columns([f.binding for f in joining if f.binding])
            start(Rows(new), read_velocities(nodes), self._goals(columns, _offsets_of(joining)))

        old, vacant, self._vacant = len(self.followers), sorted(self._vacant), []
        size = old + len(nodes) - len(vacant)
        gaps = [place for place in vacant if place < size]
        order = np.arange(size)
        order[gaps] = sorted(set(range(size, old + len(nodes))).difference(vacant))
        if size == old:
            self.rows.table[:, gaps] = new
        else:
            table = np.concatenate([self.rows.table, new], 1) if nodes else self.rows.table
            table[:, gaps] = table[:, order[gaps]]
            self.rows = Rows(np.ascontiguousarray(table[:, :size]))
        self.drowsy = np.append(self.drowsy, np.zeros(len(nodes), np.bool_))[order]
        self.columns = np.append(self.columns, np.zeros(len(nodes), np.intp))[order]
        self.followers = reordered([*self.followers, *joining], order)
        self.nodes = reordered(self.nodes + nodes, order)
        self.reader.rearrange([follower.body.path for follower in joining], order)
        moved = {self.followers[place]: place for place in (*gaps, *range(old, size))}
        self.places.update(moved)
        self.by_node.update((follower.body.node, place) for follower, place in moved.items())
        self.held = sorted({*(p for p in self.held if p < size), *moved.values()})
        self.held = [place for place in self.held if self.followers[place].holder]
        return list(moved)


def _offsets_of(followers: Iterable[Follower]) -> tuple[list[int], Array] | None:
    frames = enumerate(map(Follower.pulled_frame, followers))
    kept = {place: frame for place, frame in frames if frame is not None}
    return (list(kept), np.concatenate(list(kept.values()), -1)) if kept else None
