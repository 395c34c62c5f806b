"""The springs of a VRM file, checked, in glTF's axes.

VRM 1.0 has them in VRMC_springBone and its extended colliders, and 0.x in VRM.secondaryAnimation.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

from followrig.formats.document import Document
from followrig.formats.extensions import VRM_0
from followrig.formats.fields import JsonObject, errors_in

SPRINGS, EXTENDED = "VRMC_springBone", "VRMC_springBone_extended_collider"

LEAF_LENGTH = 0.07
"""Metres. In VRM 0.x the last joint of a chain swings too, as a bone of this length."""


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
    """Or -1, if the bone goes on for `LEAF_LENGTH`, away from the head's parent."""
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
    """None if the file has no bone that swings. A file that has both versions is read as 1.0."""
    with errors_in(document.path.name):
        extensions = JsonObject(document.json).child("extensions")
        if SPRINGS in extensions:
            springs = _version_1(document, extensions.child(SPRINGS))
        else:
            springs = _version_0(document, extensions.child(VRM_0).child("secondaryAnimation"))
    return springs if springs.bones else None


def _version_1(document: Document, root: JsonObject) -> VrmSprings:
    count = len(document.names)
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
    return VrmSprings(list(bones.values()), colliders)


def _version_0(document: Document, root: JsonObject) -> VrmSprings:
    """A group names only its roots. Every node from there down swings, and points at its first
    child. Where groups overlap the later one holds, as it runs last in Unity."""
    count, colliders, groups = len(document.names), list[VrmCollider](), []
    for group in root.children("colliderGroups"):
        first, node = len(colliders), _node_or_none(group, "node", count)
        for ball in group.children("colliders") if node >= 0 else ():
            at = _unity_vector(ball.child("offset"))
            colliders.append(VrmCollider(node, "outside", at, at, _amount(ball, "radius", 0)))
        groups.append(range(first, len(colliders)))
    bones: dict[int, VrmBone] = {}
    for group in reversed(root.children("boneGroups")):
        chosen = _surviving(group, "colliderGroups", len(groups), "collider group")
        down = _unity_vector(group.child("gravityDir")) if "gravityDir" in group else [0, -1, 0]
        settings = VrmBone(
            head=-1,
            tail=-1,
            radius=_amount(group, "hitRadius", 0),
            stiffness=_amount(group, "stiffiness", 1),  # The specification spells it so.
            gravity=[_amount(group, "gravityPower", 0, low=-1e6) * value for value in down],
            drag=_amount(group, "dragForce", 0.4, high=1),
            centre=_node_or_none(group, "center", count),
            colliders=sorted({collider for index in chosen for collider in groups[index]}),
        )
        heads = _surviving(group, "bones", count, "node")
        for head in heads:
            if head not in bones:
                children = document.json["nodes"][head].get("children") or []
                bones[head] = replace(settings, head=head, tail=children[0] if children else -1)
                heads += children
    return VrmSprings(list(bones.values()), colliders)


def _node_or_none(fields: JsonObject, key: str, count: int) -> int:
    return -1 if fields.data.get(key) in (None, -1) else fields.index(key, count, "node")


def _surviving(fields: JsonObject, key: str, count: int, kind: str) -> list[int]:
    """A list of indices, less the -1 that Unity writes for an object that has been deleted."""
    kept = [index for index in fields.array(key) if index != -1]
    return JsonObject({key: kept}, fields.place).indices(key, count, kind)


def _unity_vector(fields: JsonObject) -> list[float]:
    """VRM 0.x leaves these in Unity's axes, whose Z is opposite to that of the file's nodes."""
    x, y, z = (_amount(fields, key, 0, low=-1e6) for key in "xyz")
    return [x, y, -z]


def _bone(
    document: Document, head: JsonObject, tail: JsonObject, centre: int, own: list[int]
) -> VrmBone:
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


def _collider(entry: JsonObject, count: int) -> VrmCollider:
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


def _vector(fields: JsonObject, key: str, default: list[float]) -> list[float]:
    return fields.numbers(key, 3) if key in fields else default


def _amount(
    fields: JsonObject, key: str, default: float, low: float = 0, high: float = 1e6
) -> float:
    value = fields.data[key] if key in fields else default
    if type(value) not in (int, float) or not low <= value <= high:
        raise fields.wrong(key, f"a number from {low:g} to {high:g}")
    return float(value)
