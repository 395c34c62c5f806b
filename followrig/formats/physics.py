"""The physics that a file can carry, whichever extension spelled it. All is in glTF's axes."""

import math
from dataclasses import dataclass, field
from typing import Literal

Vector = tuple[float, ...]

COMBINE_RULES = ("average", "minimum", "maximum", "multiply")
"""Of two materials' rules, the earlier one holds."""


@dataclass(frozen=True)
class Shape:
    kind: Literal["box", "sphere", "capsule", "cylinder", "plane", "hull", "mesh"]
    size: Vector = ()
    """A box's three edges; a sphere's radius; a plane's edges along X and Z, which may be infinite;
    or along Y, a cylinder's or capsule's height between its ends' centres, and their two radii."""
    mesh: int | None = None
    node: int | None = None
    """In place of `mesh`: the meshes at and under this node."""
    double_sided: bool = False


@dataclass(frozen=True)
class Coefficient:
    """One side's friction or restitution."""

    value: float
    rule: str | None = None
    """With None the other side's rule holds, or else the average."""

    def against(self, other: "Coefficient") -> float:
        a, b, rules = self.value, other.value, (self.rule, other.rule)
        results = ((a + b) / 2, min(a, b), max(a, b), a * b)
        pairs = zip(COMBINE_RULES, results, strict=True)
        return next((result for rule, result in pairs if rule in rules), results[0])


@dataclass(frozen=True)
class Material:
    friction: Coefficient = Coefficient(0.6)
    restitution: Coefficient = Coefficient(0.0)
    static_friction: float = field(default=0.6, compare=False)


@dataclass(frozen=True)
class Filter:
    systems: frozenset[str] = frozenset()
    only: frozenset[str] | None = None
    never: frozenset[str] = frozenset()

    def meets(self, other: "Filter") -> bool:
        return self.accepts(other.systems) and other.accepts(self.systems)

    def accepts(self, systems: frozenset[str]) -> bool:
        """One system in common is enough, as with Blender's collision collections."""
        wanted = systems if self.only is None else systems & self.only
        return not systems or bool(wanted - self.never)


@dataclass(frozen=True)
class Collider:
    """Also a trigger's volume."""

    shape: Shape
    material: Material = Material()
    filter: Filter = Filter()


@dataclass(frozen=True)
class BodyMotion:
    kind: Literal["static", "kinematic", "dynamic"] = "static"
    mass: float | None = None
    """What is None is worked out from the colliders. A mass or a moment may be infinite."""
    centre: Vector | None = None
    moments: Vector | None = None
    """A single one that is NaN is worked out too."""
    principal_axes: Vector = (0.0, 0.0, 0.0, 1.0)
    """A unit quaternion, xyzw."""
    velocity: Vector = (0.0, 0.0, 0.0)
    spin: Vector = (0.0, 0.0, 0.0)
    local: bool = True
    """Whether those two are along the node's axes, or the file's."""
    gravity_factor: float = 1.0


@dataclass(frozen=True)
class JointLimit:
    axes: tuple[int, ...]
    """0 to 2 along X, Y and Z; 3 to 5 about them."""
    low: float
    high: float
    stiffness: float = math.inf
    damping: float = 0.0


@dataclass(frozen=True)
class JointDrive:
    axis: int
    position: float
    speed: float
    stiffness: float
    damping: float
    max_force: float
    per_mass: bool


@dataclass(frozen=True)
class FileJoint:
    ends: tuple[int | None, int | None]
    """It holds the nearest body at or above each of these nodes. None is the world."""
    frames: tuple[int, int]
    """The second of these nodes is measured from the first."""
    limits: tuple[JointLimit, ...]
    drives: tuple[JointDrive, ...]
    collide: bool


@dataclass
class Physics:
    """Each is by node, for the nodes of the default scene."""

    motions: dict[int, BodyMotion] = field(default_factory=dict)
    colliders: dict[int, Collider] = field(default_factory=dict)
    volumes: dict[int, Collider] = field(default_factory=dict)
    """What triggers are made of."""
    triggers: dict[int, list[int]] = field(default_factory=dict)
    """Each trigger's `volumes`."""
    joints: dict[int, FileJoint] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.motions or self.colliders or self.triggers or self.joints)
