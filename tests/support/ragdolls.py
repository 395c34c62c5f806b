"""One ragdoll in a world, with the measures that its tests share."""

import numpy as np
from support.actors import joint_matrices
from support.scenes import floor, mesh, position, velocity
from support.skinning import drawn_vertices

from followrig import Ragdoll, World, load_actor, model_path

DT = 1 / 60


def astronaut():
    return load_actor(model_path("astronaut.glb"))


class Trial:
    def __init__(self, tick, actor, clip=None, setup=None, **world_options):
        self.tick, self.actor, self.world = tick, actor, World(**world_options)
        actor.reparent_to(self.world.root)
        if clip:
            actor.loop(clip)
        actor.update(force=True)
        self.size = np.ptp(drawn_vertices(actor), axis=0).max(initial=0) if self._meshed() else 1
        self.names = sorted(joint.name for joint in actor.getJoints())
        self.ragdoll = Ragdoll(self.world, actor, setup)
        self.events = []
        self.ragdoll.on_knocked_down.connect(lambda _: self.events.append("down"))
        self.ragdoll.on_recovered.connect(lambda _: self.events.append("up"))

    def _meshed(self):
        return not self.actor.find("**/+GeomNode").is_empty()

    def run(self, seconds, each=None):
        seen = []
        for _ in range(round(seconds / DT)):
            self.tick(DT)
            self.world.advance(DT)
            if each:
                seen.append(each())
        return np.array(seen)

    def shown(self, names=None):
        return joint_matrices(self.ragdoll.visible, names or self.names)[:, 3, :3]

    def acted(self, names=None):
        return joint_matrices(self.actor, names or self.names)[:, 3, :3]

    def gaps(self, names=None):
        """Of each joint from the driver's, as a share of the rig's size."""
        return np.linalg.norm(self.shown(names) - self.acted(names), axis=1) / self.size

    def top_speed(self):
        bodies = self.ragdoll.bodies.values()
        return max(body.node().get_linear_velocity().length() for body in bodies)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def ground(world, kind):
    """At z = 0: a "box", or a "mesh" with no thickness."""
    if kind == "box":
        return floor(world)
    model = mesh([(-50, -50, 0), (50, -50, 0), (50, 50, 0), (-50, 50, 0)], [(0, 1, 2), (0, 2, 3)])
    model.reparent_to(world.root)
    return world.add_body(model, mass=0, shape="mesh")


def play(world, seconds, each=lambda: None, fps=60):
    return np.array([world.advance(1 / fps) or each() for _ in range(round(seconds * fps))])


def _mean(ragdoll, measure):
    bodies = ragdoll.bodies.values()
    return np.average([*map(measure, bodies)], 0, [body.node().get_mass() for body in bodies])


def centre_of_mass(ragdoll):
    return _mean(ragdoll, position)


def mean_velocity(ragdoll):
    return _mean(ragdoll, velocity)


def worst_gap(ragdoll):
    """Metres from a joint, as it is drawn, to the driver's."""
    pair = ragdoll.visible, ragdoll.actor
    shown, acted = (joint_matrices(actor, list(ragdoll.bodies))[:, 3, :3] for actor in pair)
    return np.linalg.norm(shown - acted, axis=1).max()
