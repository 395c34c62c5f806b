"""Characters to shove, and what is measured of them as they stumble and fall."""

import math
from dataclasses import dataclass, field

import numpy as np
from support.ragdolls import centre_of_mass, play
from support.scenes import box, floor, position

from followrig import Ragdoll, load_actor, model_path

# The scale to metres, a standing clip, and the joint that is shoved.
RIGS = {
    "astronaut": (1, "Idle", "Chest"),
    "hero": (1, "idle", "Chest"),
    "Knight": (1, "Idle", "chest"),
    "Fox": (0.01, "Survey", "b_Spine02_03"),
    "RiggedFigure": (1, None, "node12"),
}
SIDES = range(0, 360, 45)
EVENTS = ("stumbled", "steadied", "knocked_down", "recovered")


def record(ragdoll):
    """A list that gains the name of each of its events."""
    events = []
    for name in EVENTS:
        getattr(ragdoll, f"on_{name}").connect(lambda _, name=name: events.append(name))
    return events


def slope(world, degrees=20):
    """Through the origin, rising toward +Y."""
    angle = math.radians(degrees)
    box(world, (0, math.sin(angle) / 2, -math.cos(angle) / 2), (60, 60, 1), mass=0).set_p(degrees)


def stairs(world):
    """Five steps that rise toward +Y. The origin is on the middle one."""
    floor(world, -0.45)
    for step in range(-2, 3):
        box(world, (0, 0.35 * step + 9.78, 0.15 * step - 1), (20, 20, 2), mass=0)


@dataclass
class Outcome:
    events: list
    seconds: float = 0.0
    slide: float = 0.0
    """Metres that feet moved over the ground while they bore a fifth of the weight or more."""
    loads: list = field(default_factory=list)
    """The share of its weight that the level bore, at each step."""
    head_speed: float = 0.0
    """The greatest at which the head met the level."""
    overturned: float = -math.inf
    """The most metres by which the hips were above the head."""

    @property
    def caught(self):
        return self.events == ["stumbled", "steadied"]


class Subject:
    """A standing character, which each `shove` puts back as it was."""

    def __init__(self, world, name="astronaut", file=None, scale=1):
        metres, clip, self.chest = RIGS[name]
        self.world, self.actor = world, world.sync(load_actor(file or model_path(f"{name}.glb")))
        self.actor.reparent_to(world.root)
        self.actor.set_scale(metres * scale)
        if clip:
            self.actor.loop(clip)
        self.ragdoll = Ragdoll(world, self.actor)
        self.events = record(self.ragdoll)
        play(world, 0.1)
        self._start = world.snapshot()

    def push(self, speed, side=0):
        """At side 0, toward -Y: the astronaut's forward."""
        way = np.array([math.sin(math.radians(side)), -math.cos(math.radians(side)), 0])
        self.ragdoll.hit(self.chest, way * speed * 70)

    def shove(self, speed, side=0, assist=None, seconds=None):
        """Runs until it has stopped stumbling, or for so many seconds."""
        world, ragdoll = self.world, self.ragdoll
        world.restore(self._start)
        self.events.clear()
        if assist is not None:
            ragdoll.assist = assist
        self.push(speed, side)
        outcome, bodies = Outcome([]), ragdoll.bodies
        nodes = {body.node(): body for body in bodies.values()}
        hips, head = next(iter(bodies.values())), bodies.get("Head")
        while outcome.seconds < (seconds or 5):
            falling = -head.node().get_linear_velocity().z if head else 0
            world.step()
            outcome.seconds += world.step_size
            if not (seconds or ragdoll.stumbling):
                break
            pressed = self._measure_feet(nodes, outcome)
            if head:
                outcome.overturned = max(outcome.overturned, hips.get_z() - head.get_z())
                outcome.head_speed = max(outcome.head_speed, falling * (head.node() in pressed))
        outcome.events = list(self.events)
        return outcome

    def _measure_feet(self, nodes, outcome):
        """Gives the parts that press on the level."""
        weight, loads, slips = 70 * 9.81 * self.world.step_size, {}, {}
        for node, other, _, points in self.world._impl.manifolds.of(nodes):
            for point in points if other not in nodes else ():
                if (impulse := point.get_applied_impulse()) > 0:
                    arm = point.get_position_world_on_a() - nodes[node].get_pos()
                    slip = node.get_linear_velocity() + node.get_angular_velocity().cross(arm)
                    loads[node] = loads.get(node, 0) + impulse / weight
                    slips[node] = min(slips.get(node, math.inf), slip.xy.length())
        outcome.loads.append(sum(loads.values()))
        outcome.slide += self.world.step_size * sum(slips[n] for n in loads if loads[n] > 0.2)
        return loads

    @property
    def centre(self):
        return centre_of_mass(self.ragdoll)

    def place_of(self, joint):
        return position(self.ragdoll.bodies[joint])
