"""`Trigger`: a volume that tells which bodies come and go."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletShape, BulletWorld
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.checks import flag
from followrig.base.errors import FollowRigError
from followrig.base.events import disconnect_all, event
from followrig.base.saved import saved
from followrig.base.spatial import TINY, Array
from followrig.bullet.contacts import TOUCH
from followrig.bullet.reading import is_dynamic
from followrig.bullet.scene_graph import Watched, checked_path, net_transform
from followrig.bullet.transfer import net_matrix, read_vectors
from followrig.bullet.volume import Volume, reach, rigid_pose
from followrig.world.belonging.system import Belonging
from followrig.world.jumps import Move, Pace
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System
from followrig.world.world import World, simulation_of

LONGEST_FRAME = 1 / 20
"""Seconds. A model that was still for longer is taken to have made its move in this time."""


class Trigger:
    """A volume that moves with a model, stops nothing, and tells which bodies come and go.

    goal = Trigger(world, net_model)
    goal.on_entered.connect(lambda trigger, body: print(body, "is in"))
    print(len(goal.bodies), "are inside now")
    """

    on_entered = event()
    """Callbacks also get the body, or with `by_owner` its owner if it has one."""
    on_exited = event()
    """Callbacks also get the body, which may have been removed."""

    def __init__(
        self,
        world: World,
        model: NodePath,
        *,
        shape: str | BulletShape = "auto",
        by_owner: bool = False,
    ) -> None:
        sim, by_owner = simulation_of(world), flag("by_owner", by_owner)
        if isinstance(checked_path("model", model).node(), BulletRigidBodyNode):
            raise FollowRigError(f"model must be a model, but {model} is a body: give its model")
        if shape == "mesh":
            raise FollowRigError("a trigger's shape cannot be 'mesh', which has no inside")
        self._impl = Sensor(sim, self, model, shape, by_owner=by_owner)
        self._system = sim.shared(Triggers)
        self._system.sensors[self._impl] = None
        sim.saved.add(self._impl)

    def __repr__(self) -> str:
        return f"<Trigger of {self._impl.model.path.get_name()!r}>"

    @property
    def bodies(self) -> tuple[Any, ...]:
        """Those inside as of the last step, in the order in which they entered."""
        return tuple(map(self._impl.public, self._impl.visitors))

    def remove(self) -> None:
        """Stop for good, with no events. The model stays."""
        self._system.discard(self._impl)


@saved("trigger.state")
@dataclass(slots=True)
class SensorState:
    pose: TransformState
    """Of the shape, in world space."""
    moved_at: float | None = None
    """None until its first step."""
    pace: Pace = field(default_factory=Pace)
    inside: dict[PandaNode, TransformState] = field(default_factory=dict)
    """Each with its pose in the shape's frame, as of when it was last found to overlap."""


@saved("trigger")
class SavedTrigger(NamedTuple):
    place: TransformState
    """Of the model, in its parent."""
    state: SensorState


class Sensor:
    kind = "trigger"

    def __init__(
        self,
        sim: Simulation,
        handle: Trigger,
        model: NodePath,
        shape: str | BulletShape,
        *,
        by_owner: bool,
    ) -> None:
        self._belonging = sim.shared(Belonging) if by_owner else None
        self.visitors: dict[Any, None] = {}
        """Those that it has reported to be inside: bodies' nodes, and owners."""
        self.sim, self.handle, self.model, self._shape = sim, handle, Watched(model), shape
        self.accept: Callable[[PandaNode], bool] = lambda node: True
        self.volume, self._scale = Volume(model, shape), model.get_net_transform().get_scale()
        self.state = SensorState(self._read_pose())

    @property
    def label(self) -> str:
        return f"the trigger of {self.model.path.get_name()!r}"

    def save(self) -> SavedTrigger:
        return SavedTrigger(self.model.path.get_transform(), self.state)

    def load(self, record: SavedTrigger) -> None:
        self.state = record.state
        self.model.path.set_transform(record.place)
        self._refit()
        self.sim.saved.afterwards.append(self._count_visitors)

    def skip_time(self, seconds: float) -> None:
        if self.state.moved_at is not None:
            self.state.moved_at += seconds

    def remove(self) -> None:
        self.sim.shared(Triggers).discard(self)

    def move(self) -> TransformState:
        """Take up the model's pose. Returns where the shape came from, which a teleport hides."""
        state, start, volume, time = self.state, self.state.pose, self.volume, self.sim.time
        if math.isfinite(sum(net_matrix(self.model.path).xform((1, 1, 1, 1)))):
            self._refit()
            state.pose = self._read_pose()
        if state.moved_at is None or volume is not self.volume:
            state.moved_at = time
            return state.pose
        if state.pose == start:
            return start
        dt, state.moved_at = min(time - state.moved_at, LONGEST_FRAME), time
        return state.pose if state.pace.jumped(Move.between(start, state.pose), dt) else start

    def notices(self, node: PandaNode) -> bool:
        """A trigger does not notice the body that carries it."""
        path = self.model.path
        carrier = node in map(path.get_node, range(path.get_num_nodes()))
        return not (carrier or node.get_into_collide_mask().is_zero()) and self.accept(node)

    def visitors_of(self, nodes: Iterable[PandaNode]) -> dict[Any, None]:
        """By owner, it leaves out the character that carries it."""
        if (belonging := self._belonging) is None:
            return dict.fromkeys(nodes)
        host = next(filter(None, map(belonging.owner, self.model.path.get_nodes())), None)
        owners = ((belonging.owner(node), node) for node in nodes)
        return {one.handle if one else node: None for one, node in owners if not one or one != host}

    def public(self, visitor: Any) -> Any:
        return self.sim.bodies.path_of(visitor) if isinstance(visitor, PandaNode) else visitor

    def _count_visitors(self) -> None:
        self.visitors = self.visitors_of(self.state.inside)

    def _refit(self) -> None:
        scale = self.model.path.get_net_transform().get_scale()
        resized = (scale - self._scale).length() > 1e-3 * self._scale.length()
        if resized and isinstance(self._shape, str) and all(scale):
            self.volume, self._scale = Volume(self.model.path, self._shape), scale

    def _read_pose(self) -> TransformState:
        return rigid_pose(self.sim.smoothing.true_pose(self.model.path)).compose(self.volume.offset)


class Triggers(System):
    feature = Feature.TRIGGERS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.sensors: dict[Sensor, None] = {}
        self._starts: dict[PandaNode, TransformState] = {}
        """Of all that can move, as this step began."""
        self._empty: BulletWorld | None = None

    def discard(self, sensor: Sensor) -> None:
        if sensor in self.sensors:
            del self.sensors[sensor]
            self._sim.saved.discard(sensor)
            sensor.state.inside, sensor.visitors = {}, {}
            disconnect_all(sensor.handle)
            del sensor.handle, sensor.accept

    def constrain(self) -> None:
        if not self.sensors:
            return
        sim = self._sim
        nodes = *filter(is_dynamic, sim.waking.awake), *sim.bullet.get_characters()
        self._starts = {node: net_transform(node) for node in nodes}
        for node in sim.kinematics.states:  # These already stand where the step ends.
            velocity = Move(node.get_linear_velocity(), node.get_angular_velocity())
            self._starts[node] = velocity.times(-sim.step_size).applied(net_transform(node))

    def audit(self) -> None:
        for sensor in [s for s in self.sensors if s.model.gone(self._sim.root)]:
            self.discard(sensor)

    def finish(self) -> None:
        self.audit()
        starts, self._starts = self._starts, {}
        if not self.sensors:
            return
        sensors = list(self.sensors)
        origins = [sensor.move() for sensor in sensors]
        # What sleeps stays in or out, unless a trigger has moved.
        everything = any(sensor.state.moved_at == self._sim.time for sensor in sensors)
        attached = self._sim.bodies.attached
        due = attached if everything else filter(BulletRigidBodyNode.is_active, attached)
        ends: dict[PandaNode, TransformState] = {
            n: net_transform(n) for n in filter(is_dynamic, due)
        }
        present = {*self._sim.bullet.get_characters()}
        ends |= {
            n: net_transform(n) for n in starts if n not in ends and (n in attached or n in present)
        }
        paths = [(node, starts.get(node, end), end) for node, end in ends.items()]
        routes = [(origin, s.state.pose) for origin, s in zip(origins, sensors, strict=True)]
        gaps = _nearest_approach(
            _places([w[1:] for w in paths])[:, :, None] - _places(routes)[..., None]
        )
        outlines = self._sim.shared(Belonging).outlines()
        reaches = [reach(outlines.get(node, node)) for node in ends]
        radii = np.add.outer([s.volume.radius for s in sensors], reaches)
        for sensor, origin, near in zip(sensors, origins, (gaps < radii).tolist(), strict=True):
            asleep = [n for n in sensor.state.inside if n not in ends and n in attached]
            self._update(sensor, origin, list(compress(paths, near)), asleep, outlines)

    def drop_caches(self) -> None:
        self._empty = None

    def remove(self) -> None:
        for sensor in list(self.sensors):
            self.discard(sensor)

    def _update(
        self,
        sensor: Sensor,
        origin: TransformState,
        paths: list[tuple[PandaNode, TransformState, TransformState]],
        asleep: Sequence[PandaNode],
        outlines: Mapping[PandaNode, PandaNode],
    ) -> None:
        """`paths` has the start and the end of this step, for the bodies that came near."""
        sim, state, volume = self._sim, sensor.state, sensor.volume
        inside = {node: state.inside[node] for node in asleep if sensor.notices(node)}
        crossed = []
        for node, start, end in paths:
            if not sensor.notices(node):
                continue
            now, known = state.pose.invert_compose(rigid_pose(end)), state.inside.get(node)
            if (shape := outlines.get(node, node)) is not node:
                shape.set_transform(end)
            if known is not None and _travel(known, now, reach(node)) < TOUCH:
                inside[node] = known  # so that one at rest on the boundary does not flicker
            elif volume.overlaps(sim.bullet, state.pose, shape):
                inside[node] = now
            elif known is None:
                before = origin.invert_compose(rigid_pose(start))
                if _travel(before, now, reach(node)) > TOUCH:
                    self._empty = self._empty or BulletWorld()
                    crossed += [node] * volume.crossed(self._empty, shape, before, now)
        state.inside = {n: inside[n] for n in (*state.inside, *inside) if n in inside}
        old, new = sensor.visitors, sensor.visitors_of(state.inside)
        left, came = [one for one in old if one not in new], [one for one in new if one not in old]
        passed = [one for one in sensor.visitors_of(crossed) if not (one in old or one in new)]
        sensor.visitors = {one: None for one in (*old, *came) if one in new}
        handle = sensor.handle
        news = [(handle.on_exited, left), (handle.on_entered, came + passed)]
        for what, who in [*news, (handle.on_exited, passed)]:
            for visitor in who:
                sim.events.post(what, handle, sensor.public(visitor))


def _travel(start: TransformState, end: TransformState, radius: float) -> float:
    """At most how far any point of a body goes."""
    move = Move.between(start, end)
    return move.shift.length() + move.turn.length() * radius


def _places(paths: Sequence[Sequence[TransformState]]) -> Array:
    """(2, 3, n): where each begins and ends."""
    if not paths:
        return np.empty((2, 3, 0))
    return read_vectors(*(map(TransformState.get_pos, poses) for poses in zip(*paths, strict=True)))


def _nearest_approach(paths: Array) -> Array:
    """How near each of some (2, 3, ...) segments comes to the origin."""
    start, along = paths[0], paths[1] - paths[0]
    share = np.clip(-(start * along).sum(0) / ((along**2).sum(0) + TINY), 0, 1)
    distances: Array = np.linalg.norm(start + along * share, axis=0)
    return distances
