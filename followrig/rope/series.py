"""Tethers in series, with each other or with joints.

Bullet passes a heavy load through a light link by only a small share in each iteration, so such
ropes would stretch. Their pulls are solved together beforehand, and applied as its first guess. Its
rows then find only what contacts add or take away, and for that it sees the links as heavier.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from panda3d.core import LVector3f

from followrig.bullet.bodies import Body
from followrig.bullet.reading import mass_of
from followrig.joints.coupling import Coupling
from followrig.joints.system import Joints
from followrig.rope.hoist import Hoist
from followrig.rope.pulls import Pulls
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

UNEVEN = 10.0
"""Bullet's iterations are enough while the heaviest mass, over each link's, adds up to less."""

MAX_JOINTS = 16
"""The nearest ones to the ropes that are solved with them. The cost grows with the cube of this."""

Bond = Hoist | Coupling
Bonds = dict[Body, list[Bond]]
"""By each dynamic body that they hold."""


class Series(System):
    feature = Feature.TETHERS
    _networks: "list[Network] | None"

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._ropes: dict[Hoist, None] = {}
        self._guessed: list[tuple[Network, list[float]]] = []
        """In this step, with the impulses of their joints' locks."""
        self._heavier: list[tuple[Body, float]] = []
        """The bodies that are heavier for this step, with their own masses."""
        self.drop_caches()

    def add(self, rope: Hoist) -> None:
        self._ropes[rope] = None
        self._networks = None

    def discard(self, rope: Hoist) -> None:
        self._ropes.pop(rope, None)
        self._networks = None

    def drop_caches(self) -> None:
        self._networks = None
        self._joints: list[Coupling] = []
        self._credited: list[Coupling] = []
        """The joints that were told of an impulse in the last step."""

    def drive(self) -> None:
        """Before the joints make their own guess, which then has only the rest to find."""
        while self._credited:
            if (joint := self._credited.pop()).warm_start is not None:
                joint.start_locks([0.0] * len(joint.locks))
        shared = self._sim.find_shared(Joints)
        joints = list(shared.joints) if shared and self._ropes else []
        if self._networks is None or joints != self._joints:
            systems: list[Any] = self._sim.in_order()  # A restore mends ropes in another order.
            ropes = list(filter(self._ropes.__contains__, systems))
            self._networks, self._joints = _find_networks(ropes, joints), joints
        for network in self._networks:
            if network.needs_help() and (ropes := network.plan()):
                pulls = Pulls(ropes, network.joints, self._sim.step_size)
                if pulls.solve():
                    self._guessed.append((network, pulls.lock_impulses))

    def constrain(self) -> None:
        while self._guessed:
            network, impulses = self._guessed.pop()
            shares = iter(impulses)
            for joint in network.joints:  # So that they know what they bear.
                own = joint.warm_start or [0.0] * len(joint.locks)
                joint.start_locks([impulse + next(shares) for impulse in own])
            self._credited += network.joints
            for body in network.links:
                if body.dynamic and mass_of(body.node) < network.link_mass:
                    self._make_heavier(body, network.link_mass)

    def collect(self) -> None:
        while self._heavier:
            body, mass = self._heavier.pop()
            body.restore_inertia()
            _set_mass(body.node, mass)

    def _make_heavier(self, body: Body, mass: float) -> None:
        """Gravity and applied forces still give it the acceleration that was reckoned on."""
        node, own = body.node, mass_of(body.node)
        self._heavier.append((body, own))
        body.raise_inertia(node.get_inertia() * (mass / own))
        _set_mass(node, mass)
        node.apply_central_force(node.get_total_force() * (mass / own - 1))
        node.apply_torque(node.get_total_torque() * (mass / own - 1))


class Network:
    """Ropes and joints that share dynamic bodies. A *link* is a rope's end that has another."""

    def __init__(self, members: list[Bond], bonds: Bonds) -> None:
        self.ropes = [one for one in members if isinstance(one, Hoist)]
        self.joints = [one for one in members if isinstance(one, Coupling)][:MAX_JOINTS]
        tied = dict.fromkeys(body for rope in self.ropes for body in _ends(rope))
        self.links = [body for body in tied if len(bonds[body]) > 1]
        self._nodes = list({body.node: None for one in members for body in _ends(one)})
        self._bonds, self._masses = bonds, list[float]()

    def needs_help(self) -> bool:
        """An elastic rope does too, since it is as stiff as all that hangs on it needs."""
        if (masses := list(map(mass_of, self._nodes))) != self._masses:
            self._masses, self._loads = masses, list(map(self._load, self.ropes))
            links = [mass_of(body.node) for body in self.links if body.dynamic]
            self._uneven = sum(max(masses) / mass for mass in links) > UNEVEN
            self.link_mass = max(masses) * min(len(links) / UNEVEN, 1.0)
            """kg. With links of this mass, it would need no help."""
        return self._uneven or any(rope.bounce() and not rope.tuned for rope in self.ropes)

    def plan(self) -> list[Hoist]:
        """Returns the ropes that can pull."""
        for rope, load in zip(self.ropes, self._loads, strict=True):
            rope.plan(*load)
        return [rope for rope in self.ropes if rope.pulling]

    def _load(self, rope: Hoist) -> tuple[float, float]:
        """See `Hoist.plan`."""
        sides = [_reach(body, self._bonds, rope) for body in _ends(rope)]
        masses = [sum(mass_of(body.node) for body in bodies) for bodies, _ in sides]
        # A side that is also held by something fixed does not give, unless both are.
        loose = [all(len(_ends(one)) == 2 for one in held) for _, held in sides]
        giving = [m for m, gives in zip(masses, loose, strict=True) if gives or not any(loose)]
        inverse = sum(1 / mass for mass in giving if mass)
        return masses[0], 1 / inverse if inverse else 0.0


def _set_mass(node: Any, mass: float) -> None:
    """Panda3D would work the inertia out anew, and leave the weight as it was."""
    inertia, gravity = LVector3f(node.get_inertia()), LVector3f(node.get_gravity())
    node.set_mass(mass)
    node.set_inertia(inertia)
    node.set_gravity(gravity)


def _ends(bond: Bond) -> list[Body]:
    """Those that are dynamic bodies, or were when they were tied."""
    if isinstance(bond, Coupling):
        return [body for body in bond.bodies if body and body.dynamic]
    return [end.body for end in (bond.body.end, bond.anchor.end) if end.body]


def _reach(start: Body, bonds: Bonds, cut: Hoist | None) -> tuple[Iterable[Body], list[Bond]]:
    """The bodies and the bonds that hang together with a body if a rope is cut, nearest first."""
    bodies, found = [start], dict[Bond, None]()
    for body in bodies:
        for bond in bonds[body]:
            if bond is not cut and bond not in found:
                found[bond] = None
                bodies += [end for end in _ends(bond) if end not in bodies]
    return bodies, list(found)


def _find_networks(ropes: list[Hoist], joints: list[Coupling]) -> list[Network]:
    """Those that have a rope, and that pass a pull from one body to another."""
    bonds: Bonds = defaultdict(list)
    for bond in list[Bond]([*ropes, *joints]):
        for body in _ends(bond):
            bonds[body].append(bond)
    networks, seen = [], set[Bond]()
    for rope in ropes:
        if rope not in seen:
            bodies, members = _reach(rope.body.body, bonds, None)
            seen.update(members)
            if len(members) > 1 and len(list(bodies)) > 1:
                networks.append(Network(members, bonds))
    return networks
