"""Finds the pairs of a rig's bodies that its file says must pass through each other."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, product

from followrig.base.errors import FollowRigError
from followrig.formats.physics import Filter, Physics
from followrig.rig.plan.body_plan import MAX_PAIRS, BodyPlan, whole_bodies
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

MAX_FILTERS = 500


def excluded_pairs(
    survey: FileSurvey, plans: list[BodyPlan], physics: Physics, found: Mapping[int, Properties]
) -> list[tuple[int, int]]:
    """A joint's own two bodies are not among these. The joint keeps them from colliding, so that
    they collide again if it breaks. The pairs of their welded parts are."""
    owners, parts = whole_bodies(survey, plans), dict[int | None, list[int]]()
    for plan in plans:
        parts.setdefault(owners[plan.node], []).append(plan.node)
    pairs: list[Iterable[tuple[int, ...]]] = [_filtered(survey, plans)]
    pairs += [product(own[1:], repeat=2) for own in parts.values()]
    pairs += [product(parts[a], parts[b]) for a, b in _ignored(survey, found, owners)]
    for joint in physics.joints.values():
        ends = [parts.get(owners.get(end), []) for end in joint.ends if end is not None]
        if len(ends) == 2 and not joint.collide:
            pairs.append(islice(product(*ends), 1, None))
    moving, excluded = {plan.node for plan in plans if not plan.static}, set()
    for a, b in chain(*pairs):
        if a != b and (a in moving or b in moving):
            excluded.add((min(a, b), max(a, b)))
        if len(excluded) > MAX_PAIRS:
            raise FollowRigError(
                f"{survey.document.path.name}: more than {MAX_PAIRS:,} pairs of bodies pass through"
                " each other, which is the limit"
            )
    return sorted(excluded)


def _filtered(survey: FileSurvey, plans: list[BodyPlan]) -> Iterator[tuple[int, int]]:
    groups: dict[Filter, list[BodyPlan]] = {}
    for plan in plans:
        groups.setdefault(plan.filter, []).append(plan)
        if len(groups) > MAX_FILTERS:
            raise survey.error(plan.node, f"takes the file past {MAX_FILTERS} collision filters")
    for first, group in groups.items():
        moving = [plan.node for plan in group if not plan.static]
        for second in (other for other in groups if moving and not first.meets(other)):
            yield from product(moving, [plan.node for plan in groups[second]])


def _ignored(
    survey: FileSurvey, found: Mapping[int, Properties], owners: Mapping[int, int]
) -> Iterator[tuple[int, int]]:
    for node, properties in found.items():
        for other in properties.settings.get("follow_ignore", ()):
            if node in owners and other in owners:
                yield owners[node], owners[other]
            else:
                which = "it" if node not in owners else repr(survey.document.names[other])
                survey.warn(node, f"has follow_ignore, but {which} is not a body")
