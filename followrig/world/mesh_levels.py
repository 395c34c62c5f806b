"""Makes triangle meshes as good to slide and rest on as boxes. See `bullet/mesh_contacts.py`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, compress, repeat
from operator import gt
from typing import Any, TypeGuard, cast

from panda3d.bullet import (
    BulletConstraint,
    BulletHeightfieldShape,
    BulletRigidBodyNode,
    BulletTriangleMeshShape,
)
from panda3d.core import LVector3f

from followrig.base.saved import saved, saved_system
from followrig.bullet.impulses import Grip
from followrig.bullet.mesh_contacts import REACH, Footing, MeshStep
from followrig.bullet.queries import Hit, blocks, is_dynamic, is_solid, ray
from followrig.bullet.readback import mesh_geometry
from followrig.bullet.scene_graph import net_transform
from followrig.bullet.snags import free_if_snagged
from followrig.bullet.sunken import lift_if_sunk
from followrig.bullet.sweeps import MIN_THICKNESS, SAFE_SHARE, measure_outline
from followrig.world.simulation import Simulation
from followrig.world.sweeps import Sweeps
from followrig.world.system import Feature, System

HARD = 0.2
"""Metres a second. A trip that takes more than this off a body's speed is a hard one."""

Ends = tuple[BulletRigidBodyNode, BulletRigidBodyNode]


@saved("meshes")
@dataclass
class MeshState:
    newest: int = -1
    """The id of the last body that was looked at as it started."""
    footings: dict[BulletRigidBodyNode, Sequence[Footing]] = field(default_factory=dict)
    """Of each body that is awake on a mesh."""
    tripped: set[BulletRigidBodyNode] = field(default_factory=set)
    """Those that had a hard trip in the last step."""


@saved_system("meshes")
class MeshLevels(System):
    feature = Feature.MESH_CONTACTS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._sweeps = sim.shared(Sweeps)
        self.state = MeshState()
        self._meshes: dict[BulletRigidBodyNode, float] = {}
        """Each with the contact processing threshold that it came with."""
        self._changes = -1
        self._arrivals = False
        """Whether bodies begin in this step, and so may be in a mesh already."""
        self._velocities: dict[BulletRigidBodyNode, tuple[LVector3f, LVector3f]] = {}
        """Of the bodies that constraints hold, as this step began."""
        self._joined: list[Ends] = []
        self._grips: dict[BulletRigidBodyNode, Grip] = {}
        self._safe_speeds: dict[BulletRigidBodyNode, float] = {}
        """At which each body's centre cannot cross a mesh unnoticed. Measured once it moves."""

    def note_grips(self, grips: Iterable[tuple[BulletRigidBodyNode, Grip]]) -> None:
        """Of the motors in this step. They are only read if some body may need them."""
        self._grips = dict(grips if self._velocities else ())

    def prepare(self) -> None:
        sim, attached = self._sim, self._sim.bodies.attached
        self._arrivals = False
        if self._changes == sim.bodies.changes:
            return
        self._changes = sim.bodies.changes
        self._take(list(filter(_is_mesh, attached)))
        self._safe_speeds = {n: speed for n, speed in self._safe_speeds.items() if n in attached}
        new = [node for node, id in attached.items() if id > self.state.newest and is_dynamic(node)]
        self.state.newest = max(self.state.newest, *attached.values(), -1)
        self._arrivals = bool(self._meshes and new)
        if self._arrivals:
            # A joined body lifted alone would be torn from the rest.
            joined = set(chain.from_iterable(_ends(sim.bullet.get_constraints())))
            geometry_of = cache(mesh_geometry)
            for node in new:
                if node not in joined and is_solid(node):
                    lift_if_sunk(sim.bullet, node, self._meshes, sim.up, geometry_of)

    def constrain(self) -> None:
        if not (self.state.footings or self._arrivals):
            self._joined, self._velocities = [], {}
            return
        self._joined = self._joints()
        self._velocities = {
            node: (node.get_linear_velocity(), node.get_angular_velocity())
            for node in filter(_moves, set(chain.from_iterable(self._joined)))
        }

    def collect(self) -> None:
        if not (self._meshes or self.state.footings):
            return
        sim, ids, h = self._sim, self._sim.bodies.attached, self._sim.step_size
        before, self.state.footings = self.state.footings, {}
        steps: dict[BulletRigidBodyNode, MeshStep] = {}

        def step_of(node: BulletRigidBodyNode) -> MeshStep:
            if node not in steps:
                steps[node] = MeshStep(sim.bullet, self._meshes, node, h, before.get(node, ()))
            return steps[node]

        for known in before:
            if known in ids and _moves(known):
                step_of(known)
        for mesh, node, sign, points in sim.manifolds.of(self._meshes) if self._meshes else ():
            if _moves(node) and is_solid(mesh):
                for point in points:
                    step_of(node).add(cast(BulletRigidBodyNode, mesh), -sign, point)
        for node, hit in self._crossings():
            step_of(node).meet(hit)
        # Joints have spread a hard trip over other bodies, so all of them lose this step's forces.
        # One that goes on is a body pressed into the mesh, and must not rob them of all forces.
        tripped = [node for node, step in steps.items() if step.jolt > HARD]
        fresh = [node for node in tripped if node not in self.state.tripped]
        for node in self._joined_to(fresh, self._joined):
            step_of(node).coast(*self._velocities[node])
        self.state.tripped = set(tripped)
        # The motors have been taken off by now, so the constraints that are left are joints.
        linked = self._joined_to([*self._grips], self._joints()) if steps and self._grips else {}
        for node, step in steps.items():
            held, grip = self._velocities.get(node), self._grips.get(node)
            if footings := step.mend(held, grip, node in linked):
                self.state.footings[node] = footings
        self._sweeps.sweep_again(node for node, step in steps.items() if step.moved)
        for node in self._sweeps.wedged:
            free_if_snagged(sim.bullet, node, self._meshes)

    def save(self) -> MeshState:
        return self.state

    def load(self, state: MeshState | None) -> None:
        self.state = state or MeshState()
        self.drop_caches()

    def drop_caches(self) -> None:
        self._changes, self._velocities, self._joined, self._arrivals = -1, {}, [], False
        self._grips, self._safe_speeds = {}, {}

    def remove(self) -> None:
        self._take([])
        self.state = MeshState()
        self.drop_caches()

    def _crossings(self) -> Iterator[tuple[BulletRigidBodyNode, Hit]]:
        """The bodies whose centres this step took through a mesh, or nearly, and where.
        A box would push them back out, but a triangle has no inside."""
        sim, safe, h = self._sim, self._safe_speeds, self._sim.step_size
        awake, least = sim.waking.awake, SAFE_SHARE * MIN_THICKNESS / h
        speeds = map(LVector3f.length, map(BulletRigidBodyNode.get_linear_velocity, awake))
        fast = compress(awake, map(gt, speeds, map(safe.get, awake, repeat(least))))
        for node in filter(_moves, fast):
            if node not in safe:
                safe[node] = SAFE_SHARE * measure_outline(node).thickness / h
            velocity, end = node.get_linear_velocity(), net_transform(node).get_pos()
            if safe[node] < velocity.length() < math.inf:
                start, ahead = end - velocity * h, end + velocity.normalized() * (safe[node] * h)
                hit = ray(sim.bullet, start, ahead, accept=self._meshes.__contains__)
                if hit and blocks(sim.bullet, node)(hit.node) and not self._sweeps.swept(node):
                    yield node, hit

    def _joints(self) -> list[Ends]:
        return _ends(filter(BulletConstraint.is_enabled, self._sim.bullet.get_constraints()))

    def _joined_to(
        self, nodes: list[BulletRigidBodyNode], joints: list[Ends]
    ) -> dict[BulletRigidBodyNode, None]:
        """Those of some bodies that are joined to others that move, and those others."""
        partners = defaultdict(list)
        for a, b in joints if nodes else ():
            if a in self._velocities and b in self._velocities:
                partners[a].append(b)
                partners[b].append(a)
        group: dict[BulletRigidBodyNode, None] = {}
        while nodes:
            found = partners.pop(nodes.pop(), [])
            group.update(dict.fromkeys(found))
            nodes += found
        return group

    def _take(self, meshes: list[BulletRigidBodyNode]) -> None:
        for mesh, threshold in self._meshes.items():
            mesh.set_contact_processing_threshold(threshold)
        self._meshes = {mesh: mesh.get_contact_processing_threshold() for mesh in meshes}
        for mesh, threshold in self._meshes.items():
            mesh.set_contact_processing_threshold(min(threshold, REACH))


def _ends(constraints: Iterable[BulletConstraint]) -> list[Ends]:
    return [(one.get_rigid_body_a(), one.get_rigid_body_b()) for one in constraints]


def _moves(node: Any) -> TypeGuard[BulletRigidBodyNode]:
    return is_dynamic(node) and node.is_active() and is_solid(node)


def _is_mesh(node: BulletRigidBodyNode) -> bool:
    kinds = BulletTriangleMeshShape, BulletHeightfieldShape
    return not is_dynamic(node) and any(isinstance(shape, kinds) for shape in node.get_shapes())
