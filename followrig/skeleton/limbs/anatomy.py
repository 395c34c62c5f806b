"""A skeleton's legs, arms, spine and head, told by its build, whatever its joints are called.

Legs are pairs of like limbs that reach down to the ground. Arms are the stoutest pair above them.
Everything is in a survey's terms: the model's units and Blender's axes, at rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.skeleton.limbs.build import Branch, Build, unit
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.survey import Survey, surveyed

DOWNWARD = 0.5
"""The least cosine between a leg and straight down."""
GROUNDED = 0.1
"""Sizes within which the feet of all legs are level, and apart along the body."""
TELLING = 0.02
"""Sizes by which a knee or a toe must stick out, to show which way the figure faces."""
SHORTEST_ARM = 0.4
"""Of a leg's length."""
BENT = 0.1
"""The mean sine of a limb's bend over all poses, above which those show which way it bends."""
SOLE_PITCHES = np.radians([-80, -25, 25, 80])
"""A sole is the points that would touch the ground with the foot pitched by these angles."""

Pair = tuple[Branch, Branch]


@dataclass(frozen=True, eq=False)
class Limb:
    """Twist bones may lie between its joints."""

    upper: int
    """The hip or shoulder."""
    hinge: int
    """The knee or elbow."""
    end: int | None
    """The foot or hand, if it has a joint of its own."""
    hock: int | None
    """The joint between the knee and the paw of a leg that has three long bones."""
    tip: Array
    """Where `end` is, or else the far end of the lower bone."""
    length: float
    side: int
    """1 on the right, and -1 on the left."""
    axis: Array
    """Of the hinge, in the frame of `upper`. A positive turn about it bends the limb."""
    sole: tuple[tuple[int, Array], ...]
    """A leg's outermost points below, each with the joint that carries it."""

    @property
    def last(self) -> int:
        """The joint that the limb goes by."""
        return self.hinge if self.end is None else self.end


@dataclass(frozen=True, eq=False)
class Anatomy:
    legs: tuple[Limb, ...]
    """In pairs from the back to the front, the left one first. All four of an animal's are legs."""
    arms: tuple[Limb, ...]
    head: int | None
    spine: tuple[int, ...]
    """From above the hips to the chest."""
    neck: tuple[int, ...]
    """From above the chest to the head, which is the last."""
    face: Array
    """(count, 3) the points of the head that stick out in front."""
    up: Array
    forward: Array
    size: float
    """The longest side."""
    floor: float
    """The height of the soles, along `up`."""
    parents: tuple[int, ...]
    """As the body hangs together. A foot that the file hangs on the root has its shin here."""
    rest: Array
    """(4, 3, joints), rigid."""

    @property
    def upright(self) -> bool:
        return len(self.legs) == 2


@dataclass(frozen=True)
class Chosen:
    """The joints at the ends of limbs, where a user has named them."""

    legs: tuple[int, ...] | None = None
    arms: tuple[int, ...] | None = None
    head: int | None = None


AS_BUILT = Chosen()


def anatomy_of(skeleton: Skeleton, chosen: Chosen = AS_BUILT) -> Anatomy:
    """Actors that are alike share one. A rig with no limbs has an anatomy with none."""
    return surveyed(skeleton, read_anatomy, chosen)


def read_anatomy(measured: Survey, chosen: Chosen = AS_BUILT) -> Anatomy:
    build = Build(measured)
    pairs = sorted(build.pairs(), key=lambda pair: -pair[0].bulk)
    up, standing = _stance(build, pairs)
    legs = [leg for pair in standing for leg in pair]
    arms = _arms(build, [pair for pair in pairs if pair not in standing], legs, up)
    if chosen.legs is not None:
        legs = [_named(build, measured, legs + arms, joint) for joint in chosen.legs]
        arms = [arm for arm in arms if arm.upper not in [leg.upper for leg in legs]]
    if chosen.arms is not None:
        arms = [_named(build, measured, legs + arms, joint) for joint in chosen.arms]
        if chosen.legs is None:
            legs = [leg for leg in legs if leg.upper not in [arm.upper for arm in arms]]
    forward = _forward(build, legs, arms, up)
    right = np.cross(forward, up)
    if chosen.legs is None:
        standing = [pair for pair in standing if pair[0] in legs]
        standing.sort(key=lambda pair: build.places[pair[0].upper] @ forward)
        legs = [leg for pair in standing for leg in _left_first(build, pair, right)]
    if chosen.arms is None:
        arms = _left_first(build, arms, right)

    front = arms or legs[-2:]
    chest = build.fork(*(limb.upper for limb in front)) if len(front) > 1 else -1
    hips = build.fork(*(leg.upper for leg in legs[:2])) if len(legs) > 1 else chest
    onward = up if len(legs) < 3 or arms else unit(forward + up / 2)
    head = chosen.head
    if head is None and chest >= 0:
        head = _head(build, chest, legs + arms, onward)
    if head is not None:
        chest = build.fork(chest, head) if chest >= 0 else build.parents[head]
    neck = [] if head is None else [j for j in build.path(head) if j not in build.path(chest)]
    spine = [joint for joint in build.path(chest) if hips >= 0 and joint not in build.path(hips)]

    middle = np.mean([build.places[limb.upper] for limb in legs + arms] or [np.zeros(3)], axis=0)
    frame = np.array([right, forward, up])
    made = [_limb(build, limb, frame, middle, leg=limb in legs) for limb in legs + arms]
    soles = [point @ up for limb in made for _, point in limb.sole]
    return Anatomy(
        legs=tuple(made[: len(legs)]),
        arms=tuple(made[len(legs) :]),
        head=head,
        spine=tuple(reversed(spine)),
        neck=tuple(reversed(neck)),
        face=np.empty((0, 3)) if head is None else _face(build, head, frame),
        up=up,
        forward=forward,
        size=build.size,
        floor=float(min(soles, default=(build.points @ up).min())),
        parents=tuple(build.parents),
        rest=measured.poses[0].copy(),
    )


def _stance(build: Build, pairs: list[Pair]) -> tuple[Array, list[Pair]]:
    """Up, and the legs. A model with two pairs of limbs may have been saved lying down."""
    z, y, x = np.eye(3)[::-1]
    for up in (z, y, -y, x, -x, -z) if len(pairs) > 1 else (z,):
        lowest, legs = (build.points @ up).min(), list[Pair]()
        for pair in pairs:
            drop = min(unit(build.places[leg.upper] - leg.tip) @ up for leg in pair)
            sole = min((build.flesh(leg.hinge) @ up).min() for leg in pair)
            hips = _between(build, pair)
            apart = [np.linalg.norm(np.cross(hips - _between(build, own), up)) for own in legs]
            if (
                drop > DOWNWARD
                and sole - lowest < GROUNDED * build.size * (1 if legs else 2)
                and min(apart, default=np.inf) > GROUNDED * build.size
            ):
                legs.append(pair)
                lowest = sole
        if legs:
            return up, legs
    return z, []


def _arms(build: Build, pairs: list[Pair], legs: list[Branch], up: Array) -> list[Branch]:
    """Shoulders are wider apart than plaits or ears are, and higher than a skirt."""
    if legs:
        leg = legs[0]
        waist = build.places[leg.upper] @ up + 0.2 * leg.length
        shortest = SHORTEST_ARM * leg.length * len(legs) / 2
        pairs = [p for p in pairs if _between(build, p) @ up > waist and p[0].length > shortest]
    return list(max(pairs, key=lambda pair: pair[0].bulk * build.gap(*pair) ** 2, default=()))


def _named(build: Build, measured: Survey, found: list[Branch], joint: int) -> Branch:
    known = [limb for limb in found if joint in (limb.end, _paw(build, limb))]
    branch = known[0] if known else build.branch_to(joint)
    if branch is None:
        raise FollowRigError(
            f"{measured.names[joint]!r} cannot end a limb, which needs two bones above it:"
            " name a hand or a foot"
        )
    return branch


def _between(build: Build, limbs: Sequence[Branch]) -> Array:
    middle: Array = build.places[[limb.upper for limb in limbs]].mean(0)
    return middle


def _left_first(build: Build, limbs: Sequence[Branch], right: Array) -> list[Branch]:
    return sorted(limbs, key=lambda limb: build.places[limb.upper] @ right)


def _forward(build: Build, legs: list[Branch], arms: list[Branch], up: Array) -> Array:
    usual = -np.array(BLENDER.forward)  # as glTF has characters face
    pair = (legs if len(legs) > 1 else arms)[:2]
    if len(pair) < 2:
        return usual
    forward = unit(np.cross(up, build.places[pair[0].upper] - build.places[pair[1].upper]))
    if not forward.any():
        return usual
    if len(legs) > 3:
        signs = [_head_end(build, legs, forward, up, usual)]
    else:
        signs = _toes_and_knee(build, legs[0], forward) if legs else []
    sign = next((s for s in signs if abs(s) > TELLING * build.size), forward @ usual or 1.0)
    return forward * float(np.sign(sign))


def _toes_and_knee(build: Build, leg: Branch, forward: Array) -> list[float]:
    """How far the toes stick out along `forward`, and how far the knee does in the clips."""
    shin = leg.tip - build.places[leg.hinge]
    axes, thigh = build.poses[:, :3, :, leg.hinge], build.poses[:, :3, :, leg.upper]
    # The shin in each pose, as it would point with the thigh at rest.
    ahead = (shin @ axes[0].T @ axes @ thigh.swapaxes(1, 2) @ thigh[0] - shin) @ forward
    toes = (np.vstack([build.flesh(leg.end or leg.hinge), leg.tip]) - leg.tip) @ forward
    return [toes.max() + toes.min(), -(ahead.max() + ahead.min())]


def _head_end(build: Build, legs: list[Branch], forward: Array, up: Array, usual: Array) -> float:
    """Positive if an animal's head is toward `forward`. Three signs vote: a head is higher than a
    tail, a skeleton is rooted at the hips, and glTF has characters face one way."""
    back, *_, front = sorted(legs, key=lambda leg: build.places[leg.upper] @ forward)
    along, heights = build.points @ forward, build.points @ up
    ahead = heights[along >= build.places[front.upper] @ forward].max(initial=-np.inf)
    behind = heights[along <= build.places[back.upper] @ forward].max(initial=-np.inf)
    deeper = len(build.path(front.upper)) - len(build.path(back.upper))
    votes = (1.5 if ahead > behind else -1.5) + np.sign(deeper) + np.round(forward @ usual)
    return float(votes * build.size)


def _head(build: Build, chest: int, limbs: list[Branch], onward: Array) -> int | None:
    """Follows the bulk of what grows onward from the chest, until a joint keeps most of it."""
    in_limbs = {joint for limb in limbs for joint in build.path(limb.upper)}

    def bulk(joint: int) -> float:
        return build.bulk(chest, build.flesh(joint))

    def leads_on(joint: int, start: int) -> bool:
        return bool((build.flesh(joint).mean(0) - build.places[start]) @ onward > 0)

    head = chest
    while True:
        children = [j for j in build.children[head] if j not in in_limbs and leads_on(j, head)]
        child = max(children, key=bulk, default=None)
        if child is None:
            break
        if head != chest:
            own = build.bulk(chest, build.clouds[head])
            is_end = not build.children[child] and build.parents[head] != chest
            if own > 2 * bulk(child) if build.meshed else is_end:
                break
        head = child
    return None if head == chest else head


def _face(build: Build, head: int, frame: Array) -> Array:
    points = build.flesh(head)
    ways = np.array([(0, 1, -1), (0, 2, -1), (0, 1, 0)]) @ frame
    face: Array = points[np.unique((points @ ways.T).argmax(0))] if len(points) else points
    return face


def _paw(build: Build, limb: Branch) -> int | None:
    """The joint below `end`, if a third long bone goes on down the leg to it."""
    if limb.end is None or len(chain := build.chain(limb.end)) < 2:
        return None
    bone = build.places[chain[1]] - limb.tip
    long = np.linalg.norm(bone) > 0.25 * limb.length
    downward = unit(bone) @ unit(build.places[chain[1]] - build.places[limb.upper]) > 0.85
    return chain[1] if long and downward and (build.meshed or len(chain) > 2) else None


def _limb(build: Build, branch: Branch, frame: Array, middle: Array, *, leg: bool) -> Limb:
    """`frame` is the rows right, forward and up."""
    places, (right, forward, _) = build.places, frame
    paw = _paw(build, branch) if leg else None
    end, hock = (branch.end, None) if paw is None else (paw, branch.end)
    tip = branch.tip if paw is None else places[paw]
    return Limb(
        upper=branch.upper,
        hinge=branch.hinge,
        end=end,
        hock=hock,
        tip=tip,
        length=branch.length + float(np.linalg.norm(tip - branch.tip)),
        side=1 if (places[branch.upper] - middle) @ right >= 0 else -1,
        axis=_hinge_axis(build, branch, -forward if leg else forward),
        sole=_sole(build, branch.hinge if end is None else end, tip, frame) if leg else (),
    )


def _hinge_axis(build: Build, limb: Branch, usual: Array) -> Array:
    """As the clips bend it. If they hardly do, the lower bone swings the `usual` way."""
    upper, hinge = build.poses[..., limb.upper], build.poses[..., limb.hinge]
    bone = unit(build.places[limb.hinge] - build.places[limb.upper])
    lower = unit(limb.tip - build.places[limb.hinge]) @ hinge[0, :3].T
    lowers = np.einsum("nj,nij->ni", lower @ hinge[:, :3], upper[:, :3])
    acted: Array = np.cross(bone @ upper[0, :3].T, lowers).mean(0)
    by_rule: Array = np.cross(bone, usual) @ upper[0, :3].T
    return unit(acted if np.linalg.norm(acted) > BENT else by_rule + 1e-3 * acted)


def _sole(build: Build, foot: int, tip: Array, frame: Array) -> tuple[tuple[int, Array], ...]:
    """Of the foot and of its toes apart, since the ball of a foot is lowest when they bend."""
    ways = np.array([(side, np.sin(a), -np.cos(a)) for a in SOLE_PITCHES for side in (-0.2, 0.2)])
    ways = np.vstack([ways, (0, 1, 0.5)])  # The top of the toe leads as the foot rolls off.
    sole = []
    for joints in ([foot], build.below(foot)[1:]):
        clouds = [build.clouds[j] if build.meshed else build.places[[j]] for j in joints]
        if owners := np.repeat(joints, [len(cloud) for cloud in clouds]).tolist():
            points = np.vstack(clouds)
            outermost = np.unique((points @ (ways @ frame).T).argmax(0))
            sole += [(owners[n], points[n]) for n in outermost]
    return tuple(sole) or ((foot, tip),)
