"""A skeleton's build: which branches carry flesh, and which of those are pairs of like limbs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from followrig.base.spatial import TINY, Array
from followrig.skeleton.survey import Survey

SHORTEST_LIMB = 0.12
"""Of the rig's size."""
ALIKE = 0.15
"""The share by which the lengths of a pair of limbs may differ."""
GIRDLE = 0.7
"""A limb's first bone is a collar or hip bone if it is under this share of the next one."""
LOWER_BONE = 0.9
"""A shin's or a forearm's usual length, as a share of the bone above it."""
STIFF = 0.35
"""Radians. A joint that bends by more is unlikely to be a twist bone in the middle of a limb."""


@dataclass(frozen=True, eq=False)
class Branch:
    """A line of joints that could be a limb."""

    upper: int
    hinge: int
    end: int | None
    tip: Array
    """Where `end` is at rest. With no such joint, where the lower bone's skin ends."""
    length: float
    bulk: float


class Build:
    """Helper bones, which move no skin, are left out. With no mesh, every joint counts."""

    def __init__(self, survey: Survey) -> None:
        self.poses, self.clouds = survey.poses, survey.clouds
        self.places: Array = survey.poses[0, 3].T
        self.meshed = any(len(cloud) for cloud in self.clouds)
        self.points = np.vstack(self.clouds) if self.meshed else self.places
        self.size = float(np.ptp(self.points, axis=0).max())
        self.parents = list(survey.parents)
        """A foot or hand that the file hangs on the root has the rest of its limb as parent."""
        self._link()
        if self.meshed:
            self._adopt_strays()

    def path(self, joint: int) -> list[int]:
        """From this joint up to the top."""
        path = []
        while joint >= 0:
            path.append(joint)
            joint = self.parents[joint]
        return path

    def below(self, joint: int) -> list[int]:
        """This joint, and all under it that carry flesh."""
        found = [joint]
        for own in found:  # grows as it goes
            found += self.children[own]
        return found

    def fork(self, *joints: int) -> int:
        """The lowest joint that all of these hang from, or -1."""
        paths = [self.path(joint) for joint in joints]
        return next((joint for joint in paths[0] if all(joint in path for path in paths)), -1)

    def flesh(self, joint: int) -> Array:
        """(count, 3) the vertices that a joint carries with it, or with no mesh the joints."""
        below = self.below(joint)
        return np.vstack([self.clouds[own] for own in below]) if self.meshed else self.places[below]

    def bulk(self, joint: int, points: Array) -> float:
        """The volume of a box round some points, along a joint's axes."""
        sides = np.ptp(points @ self.poses[0, :3, :, joint].T, axis=0) if len(points) else 0.0
        return float((np.zeros(3) + sides + 0.01 * self.size).prod())

    def chain(self, joint: int) -> list[int]:
        """The longest line of joints from this one down. It stops where fingers or toes fan out."""
        chain = [joint]
        while children := self.children[chain[-1]]:
            if len(chain) > 2 and sum(bool(self.children[child]) for child in children) > 2:
                break
            chain.append(max(children, key=self._reach.__getitem__))
        return chain

    def pairs(self) -> list[tuple[Branch, Branch]]:
        """Like branches that grow from one joint. The most alike pair off first, then the near."""
        found = list(self._like_branches())
        found.sort(key=lambda pair: (round(4 * self._mismatch(*pair) / ALIKE), self.gap(*pair)))
        pairs, taken = [], set[int]()
        for a, b in found:
            if taken.isdisjoint(joints := (a.upper, a.hinge, b.upper, b.hinge)):
                taken.update(joints)
                pairs.append((a, b))
        return pairs

    def gap(self, a: Branch, b: Branch) -> float:
        return self._distance(a.upper, b.upper)

    def branch_to(self, end: int) -> Branch | None:
        """The limb that ends at a given joint."""
        line = [end]
        for joint in self.path(end)[1:]:
            if sum(bool(self.children[child]) for child in self.children[joint]) > 1 < len(line):
                break
            line.insert(0, joint)
        line = line if len(line) > 2 else self.path(end)[2::-1]
        choices = [(line, *pair, len(line) - 1) for pair in combinations(range(len(line) - 1), 2)]
        best = max(choices, key=lambda choice: self._likelihood(*choice), default=None)
        if best is None or not self._likelihood(*best):
            return None
        return self._measured(line[best[1]], line[best[2]], end, self.places[end])

    def _link(self) -> None:
        count = len(self.parents)
        self.children: list[list[int]] = [[] for _ in range(count + 1)]
        """The last entry, at -1, has the top joints."""
        self._reach = [0.0] * count
        for joint in sorted(range(count), key=lambda joint: -len(self.path(joint))):
            children, parent = self.children[joint], self.parents[joint]
            if children or len(self.clouds[joint]) or not self.meshed:
                self.children[parent].append(joint)
                own = self._distance(joint, parent) if parent >= 0 else 0.0
                self._reach[joint] = own + max((self._reach[c] for c in children), default=0.0)

    def _adopt_strays(self) -> None:
        """A rig that was made for inverse kinematics may hang its feet on the root."""
        skinned = {joint for joint, cloud in enumerate(self.clouds) if len(cloud)}
        tops = [joint for joint in skinned if skinned.isdisjoint(self.path(joint)[1:])]
        for top in tops:
            own = self.below(top)
            others = sorted(skinned.difference(own))
            if others and np.ptp(self.flesh(top), axis=0).max() < 2 * SHORTEST_LIMB * self.size:
                gaps = [
                    np.linalg.norm(self.clouds[joint] - self.places[top], axis=1).min()
                    for joint in others
                ]
                nearest = others[int(np.argmin(gaps))]
                if not self.children[nearest] and self.fork(top, nearest) != nearest:
                    self.parents[top] = nearest
                    self._link()

    def _like_branches(self) -> Iterator[tuple[Branch, Branch]]:
        for children in self.children:
            chains = [chain for chain in map(self.chain, children) if len(chain) > 1]
            chains = [c for c in chains if self._reach[c[0]] > SHORTEST_LIMB * self.size / 2]
            known: dict[int, Branch | None] = {}
            for pair in combinations(chains, 2):
                lines = [line[1:] for line in pair] if self._has_girdle(*pair) else pair
                for line in lines:
                    if line[0] not in known:
                        known[line[0]] = self._branch(line)
                a, b = (known[line[0]] for line in lines)
                alike = a and b and self._mismatch(a, b) < ALIKE
                if a and b and alike and 0.5 < a.bulk / b.bulk < 2 and self.gap(a, b) > 0:
                    yield a, b

    def _mismatch(self, a: Branch, b: Branch) -> float:
        """How unlike mirror images two branches are, as a share of their length."""
        fork = self.fork(a.upper, b.upper)
        spans = [
            (own.length, self._distance(own.upper, own.hinge), self._distance(own.upper, fork))
            for own in (a, b)
        ]
        return float(
            np.abs(np.subtract(spans[0], spans[1]))[: 2 if fork < 0 else 3].sum() / a.length
        )

    def _has_girdle(self, a: list[int], b: list[int]) -> bool:
        """A collar or hip bone is short, or leads out from the middle of the body."""
        if min(len(a), len(b)) < 3:
            return False
        first, second = self._distance(a[0], a[1]), self._distance(a[1], a[2])
        gap, rest = self._distance(a[0], b[0]), self._distance(a[1], a[-1])
        leads_out = gap / 1.5 < first < 0.55 * rest and self._distance(a[1], b[1]) > 2 * gap
        return first < GIRDLE * second or leads_out

    def _branch(self, line: list[int]) -> Branch | None:
        choices = [(line, 0, *pair) for pair in combinations(range(1, len(line)), 2)]
        if choices:
            _, _, hinge, end = max(choices, key=lambda choice: self._likelihood(*choice))
            branch = self._measured(line[0], line[hinge], line[end], self.places[line[end]])
        elif len(cloud := self.clouds[line[1]]):
            along = unit(cloud.mean(0) - self.places[line[1]])
            tip = self.places[line[1]] + along * ((cloud - self.places[line[1]]) @ along).max()
            branch = self._measured(line[0], line[1], None, tip)
        else:
            return None
        return branch if branch.length > SHORTEST_LIMB * self.size else None

    def _measured(self, upper: int, hinge: int, end: int | None, tip: Array) -> Branch:
        length = self._distance(upper, hinge) + float(np.linalg.norm(tip - self.places[hinge]))
        bulk = self.bulk(upper, np.vstack([self.clouds[upper], self.places[[upper, hinge]]]))
        bulk += self.bulk(hinge, np.vstack([self.clouds[hinge], self.places[hinge], tip]))
        return Branch(upper, hinge, end, tip, length, bulk)

    def _likelihood(self, line: list[int], upper: int, hinge: int, end: int) -> float:
        """A limb is long, has two bones of much the same length, and bends only between them."""
        above = self._distance(line[upper], line[hinge])
        lower = self._distance(line[hinge], line[end])
        lengths = sorted((above * LOWER_BONE, lower))
        skipped = sum(self._bend(*line[n - 1 : n + 2]) for n in range(upper + 1, end) if n != hinge)
        balance = lengths[0] / (lengths[1] + TINY)
        return float((above + lower) * balance**2 * np.exp(-skipped / STIFF))

    def _bend(self, above: int, joint: int, below: int) -> float:
        """The most radians by which a line of three joints is bent, in any pose."""
        first, second, third = (self.poses[:, 3, :, own] for own in (above, joint, below))
        a, b = second - first, third - second
        return float(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(1)).max())

    def _distance(self, a: int, b: int) -> float:
        return float(np.linalg.norm(self.places[a] - self.places[b]))


def unit(vector: Array) -> Array:
    return vector / (float(np.linalg.norm(vector)) + TINY)
