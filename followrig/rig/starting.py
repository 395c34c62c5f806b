"""How a simulation of a rig begins: at some time in its clips, and after a pre-roll."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.base.spatial import Array, displacement, rigid, to_matrices
from followrig.bullet.reading import is_dynamic
from followrig.bullet.scene_graph import net_transform
from followrig.rig.live.scene import RigScene
from followrig.rig.obstacles import ragdoll_parts

Progress = Callable[[list[float], str], Iterable[float]]
"""Given pieces of work and a word for them, yields each in turn."""

_SUPPORT = 0.3
"""The cosine between a contact's normal and up, above which it bears weight."""


class _Twist(NamedTuple):
    """The motion of a rigid thing."""

    point: Array
    velocity: Array
    """At that point."""
    spin: Array

    def give(self, node: BulletRigidBodyNode) -> None:
        arm = np.array(net_transform(node).get_pos()) - self.point
        velocity = (self.velocity + np.cross(self.spin, arm)) * np.array(node.get_linear_factor())
        node.set_linear_velocity(node.get_linear_velocity() + LVector3f(*velocity))
        spin = LVector3f(*self.spin * np.array(node.get_angular_factor()))
        node.set_angular_velocity(node.get_angular_velocity() + spin)
        node.set_active(True)


def start_at(scene: RigScene, seconds: float) -> None:
    """Seek, and put each free body where the clips then have it. Followers go by themselves."""
    scene.timeline.seek(seconds)
    matrices = to_matrices(scene.player.poses())
    for node, built in scene.bodies.items():
        if built.body.dynamic and not built.follower:
            scene.wiring.state.starts[node] = matrices[node]
            built.put(matrices[node] @ scene.wiring.placement)
    scene.jumped()


def pre_roll(scene: RigScene, seconds: float, progress: Progress = lambda work, _: work) -> None:
    """Let things settle while the clips hold their start, and then bring them up to speed.

    Whatever starts in motion waits in its place meanwhile, and takes along all that it carries.
    """
    sim, timeline = scene.sim, scene.timeline
    if not (steps := round(seconds * sim.rate)):
        return
    launched = [built for built in scene.bodies.values() if built.plan.launch is not None]
    factors = []
    for node in (built.body.node for built in launched):
        factors.append((LVector3f(node.get_linear_factor()), LVector3f(node.get_angular_factor())))
        for stop in (node.set_linear_factor, node.set_angular_factor):
            stop((0, 0, 0))
        node.set_linear_velocity((0, 0, 0))
        node.set_angular_velocity((0, 0, 0))
    paused = timeline.paused
    timeline.set_pace(timeline.speed, True)
    for _ in progress([1.0] * steps, "settling"):
        sim.frame(None)
    timeline.set_pace(timeline.speed, False)

    movers = dict(_keyed_twists(scene))
    for node, twist in movers.items():
        twist.give(node)
    for built, (linear, angular) in zip(launched, factors, strict=True):
        node = built.body.node
        node.set_linear_factor(linear)
        node.set_angular_factor(angular)
        node.set_gravity(node.get_gravity())
        built.launch(scene.wiring.placement)
        node.set_active(True)
        parts = net_transform(node).get_pos(), node.linear_velocity, node.angular_velocity
        movers[node] = _Twist(*map(np.array, parts))
    for node, twist in _loads(scene, movers):
        twist.give(node)
    timeline.set_pace(timeline.speed, paused)


def _keyed_twists(scene: RigScene) -> Iterator[tuple[Any, _Twist]]:
    """The bodies that keys move, each with the motion in which its keys begin."""
    sim, chased = scene.sim, dict[Any, int]()
    for node, built in scene.bodies.items():
        if built.follower and built.follower.active:
            chased[built.body.node] = built.plan.target
        elif built.plan.kinematic and not built.plan.static and built.plan.launch is None:
            chased[built.body.node] = node
    for ragdoll, _, parts in ragdoll_parts(scene):
        if ragdoll.enabled and ragdoll.pin:
            chased |= {path.node(): bone for bone, path in parts.items()}
    nodes, h = [*chased.values()], sim.step_size
    now, soon, later = (rigid(scene.player.poses(sim.time + n * h)[..., nodes]) for n in range(3))
    # The slower of two steps, as a jump in the keys is no speed.
    first, second = displacement(now, soon) / h, displacement(soon, later) / h
    rates = np.where(abs(first) < abs(second), first, second)
    for place, body in enumerate(chased):
        yield body, _Twist(now[3, :, place], *rates[..., place])


def _loads(scene: RigScene, movers: dict[Any, _Twist]) -> Iterator[tuple[Any, _Twist]]:
    """The bodies that rest on or hang from `movers`, and from nothing that stands still."""
    bearers, up = defaultdict[Any, list[Any]](list), scene.sim.up
    for load, other, sign, points in scene.sim.manifolds.of(scene.sim.bodies.attached):
        if any(sign * point.get_normal_world_on_b().dot(up) > _SUPPORT for point in points):
            bearers[load].append(other)
    pairs = [*scene.joined.values(), *scene.tied.values()]
    pairs += [
        (n, b.plan.welded_to) for n, b in scene.bodies.items() if b.plan.welded_to is not None
    ]
    groups: list[list[Any]] = [
        [None if end is None else scene.bodies[end].body.node for end in p] for p in pairs
    ]
    groups += [[path.node() for path in parts.values()] for *_, parts in ragdoll_parts(scene)]
    for group in groups:
        for member in filter(None, group):
            bearers[member] += group
    for load in [node for node in bearers if is_dynamic(node) and node not in movers]:
        below, ends = [load], []
        for node in below:  # It grows on the way.
            if node is None or node in movers or not is_dynamic(node):
                ends.append(node)
            else:
                below += [one for one in dict.fromkeys(bearers.get(node, ())) if one not in below]
        if ends and all(end in movers for end in ends):
            yield load, movers[ends[0]]
