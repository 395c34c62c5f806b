"""VRMC_springBone and VRMC_springBone_extended_collider, checked, in glTF's axes."""

from dataclasses import dataclass
from itertools import pairwise

from followrig.formats.document import Document
from followrig.formats.fields import Fields, errors_in

SPRINGS, EXTENDED = "VRMC_springBone", "VRMC_springBone_extended_collider"


@dataclass(frozen=True)
class VrmCollider:
    node: int
    shape: str
    """"outside" or "inside" a capsule, which may be a sphere; or "plane"."""
    start: list[float]
    end: list[float]
    """Of a plane: its normal."""
    radius: float


@dataclass(frozen=True)
class VrmBone:
    """What the spec calls a pair of joints. The head turns, to point at the tail."""

    head: int
    tail: int
    radius: float
    stiffness: float
    gravity: list[float]
    drag: float
    centre: int
    """The node in whose space it has its inertia, or -1 for the world."""
    colliders: list[int]


@dataclass(frozen=True)
class VrmSprings:
    bones: list[VrmBone]
    colliders: list[VrmCollider]


def read_springs(document: Document) -> VrmSprings | None:
    """None if the file has no spring of two joints or more."""
    count = len(document.names)
    with errors_in(document.path.name):
        root = Fields(document.json).child("extensions").child(SPRINGS)
        colliders = [_collider(entry, count) for entry in root.children("colliders")]
        groups = [
            group.indices("colliders", len(colliders), "collider")
            for group in root.children("colliderGroups")
        ]
        bones: dict[int, VrmBone] = {}
        for spring in root.children("springs"):
            chosen = spring.indices("colliderGroups", len(groups), "collider group")
            own = sorted({collider for group in chosen for collider in groups[group]})
            centre = spring.index("center", count, "node") if "center" in spring else -1
            for head, tail in pairwise(spring.children("joints")):
                bone = _bone(document, head, tail, centre, own)
                if bones.setdefault(bone.head, bone) is not bone:
                    raise head.wrong("node", "in one spring only")
    return VrmSprings(list(bones.values()), colliders) if bones else None


def _bone(document: Document, head: Fields, tail: Fields, centre: int, own: list[int]) -> VrmBone:
    start, end = (joint.index("node", len(document.names), "node") for joint in (head, tail))
    above = document.parents[end]
    while above not in (start, -1):
        above = document.parents[above]
    if above != start:
        raise tail.wrong("node", f"below node {start}, the joint before it")
    power = _amount(head, "gravityPower", 0, low=-1e6)
    return VrmBone(
        head=start,
        tail=end,
        radius=_amount(head, "hitRadius", 0),
        stiffness=_amount(head, "stiffness", 1),
        gravity=[power * value for value in _vector(head, "gravityDir", [0, -1, 0])],
        drag=_amount(head, "dragForce", 0.5, high=1),
        centre=centre,
        colliders=own,
    )


def _collider(entry: Fields, count: int) -> VrmCollider:
    node, extended = entry.index("node", count, "node"), entry.child("extensions").child(EXTENDED)
    holder = extended if "shape" in extended else entry
    shapes = holder.child("shape")
    kind = next((kind for kind in ("sphere", "capsule", "plane") if kind in shapes), None)
    if kind is None:
        raise holder.wrong("shape", "a sphere, a capsule or a plane")
    shape = shapes.child(kind)
    start = _vector(shape, "offset", [0, 0, 0])
    if kind == "plane":
        if not any(normal := _vector(shape, "normal", [0, 0, 1])):
            raise shape.wrong("normal", "a direction")
        return VrmCollider(node, kind, start, normal, 0.0)
    end = _vector(shape, "tail", [0, 0, 0]) if kind == "capsule" else start
    side = "inside" if shape.flag("inside") else "outside"
    return VrmCollider(node, side, start, end, _amount(shape, "radius", 0))


def _vector(fields: Fields, key: str, default: list[float]) -> list[float]:
    return fields.numbers(key, 3) if key in fields else default


def _amount(fields: Fields, key: str, default: float, low: float = 0, high: float = 1e6) -> float:
    value = fields.data[key] if key in fields else default
    if type(value) not in (int, float) or not low <= value <= high:
        raise fields.wrong(key, f"a number from {low:g} to {high:g}")
    return float(value)
