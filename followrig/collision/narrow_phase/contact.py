"""A point of contact with the level, and the choice of the few that the solver gets."""

from __future__ import annotations

from followrig.base.vectors import Vector, along, cross, distance, dot, xyz
from followrig.collision.tolerances import NEAR

MAX_CONTACTS = 12
"""Between one body and one level: four on each face of a corner."""

PER_SURFACE, ALIKE = 4, 0.95
"""So many are enough to rest on a surface. Normals with this dot product belong to one. A body
that hits a surface gets more, since the hit may turn any of its corners into it."""

RELAXED = 0.003
"""Of a body's size. A contact that would stay this much wider than another is half as urgent."""

SAME = 1e-4
"""Two contacts whose effects on a body differ by less than this share are one."""


class ContactPoint:
    """In world space, as the step begins."""

    __slots__ = ("closing", "gap", "impulse", "normal", "point", "restitution")

    def __init__(self, point: Vector, normal: Vector, gap: float, closing: float) -> None:
        self.point = point
        """On the body."""
        self.normal = normal
        """Unit, from the level toward the body."""
        self.gap = gap
        """Metres, and below 0 in an overlap."""
        self.closing = closing
        """Metres by which the gap would shrink in this step if nothing stopped the body."""
        self.impulse = 0.0
        """The solver's first guess, in N s."""
        self.restitution = 0.0

    def excess(self) -> float:
        """Metres by which it would go in too far in this step. Above `NEAR`, that is a hit."""
        return self.closing - max(self.gap, 0.0)


class _Candidate:
    __slots__ = ("contact", "lever", "novelty", "surface", "urgency")

    def __init__(self, contact: ContactPoint, lever: Vector, surface: _Surface) -> None:
        self.contact, self.surface = contact, surface
        self.lever = lever
        """The moment of a unit push at it, over the body's size."""
        self.novelty = 10.0
        """How much its effect on the body differs from that of the nearest chosen contact."""
        self.urgency = 1.0


class _Surface:
    """The contacts that have about one normal."""

    __slots__ = ("chosen", "is_hit", "least_gap", "normal")

    def __init__(self, normal: Vector) -> None:
        self.normal, self.chosen, self.is_hit = normal, 0, False
        self.least_gap = 0.0
        """That any of them would have at the end of the step, or 0 if none would overlap."""


def reduce_contacts(
    contacts: list[ContactPoint], centre: Vector, size: float
) -> list[ContactPoint]:
    """A few contacts that hold a body as well as all would. The most needed come first.

    Each is chosen for how soon it would close, and for how little it is like those before it.
    """
    if len(contacts) <= PER_SURFACE:
        return contacts
    surfaces: list[_Surface] = []
    candidates: list[_Candidate] = []
    for contact in contacts:
        surface = _surface_of(contact.normal, surfaces)
        surface.least_gap = min(surface.least_gap, contact.gap - contact.closing)
        surface.is_hit = surface.is_hit or contact.excess() > NEAR
        moment = cross(along(contact.point, centre, -1.0), contact.normal)
        lever = xyz(moment.x / size, moment.y / size, moment.z / size)
        candidates.append(_Candidate(contact, lever, surface))
    for candidate in candidates:
        spare = candidate.contact.gap - candidate.contact.closing - candidate.surface.least_gap
        candidate.urgency = 1 / (1 + spare / (RELAXED * size))
    chosen: list[ContactPoint] = []
    best = _best(candidates)
    while best is not None and len(chosen) < MAX_CONTACTS:
        chosen.append(best.contact)
        best.surface.chosen += 1
        for candidate in candidates:
            turning = distance(candidate.lever, best.lever)
            if turning < candidate.novelty:
                pushing = distance(candidate.contact.normal, best.contact.normal)
                candidate.novelty = min(candidate.novelty, turning + pushing)
        best = _best(candidates)
    return chosen


def _surface_of(normal: Vector, surfaces: list[_Surface]) -> _Surface:
    for surface in surfaces:
        if dot(surface.normal, normal) > ALIKE:
            return surface
    surfaces.append(_Surface(normal))
    return surfaces[-1]


def _best(candidates: list[_Candidate]) -> _Candidate | None:
    best: _Candidate | None = None
    best_worth = 0.0
    for candidate in candidates:
        worth, surface = candidate.novelty * candidate.urgency, candidate.surface
        has_room = surface.chosen < PER_SURFACE or surface.is_hit
        if worth > best_worth and candidate.novelty > SAME and has_room:
            best, best_worth = candidate, worth
    return best
