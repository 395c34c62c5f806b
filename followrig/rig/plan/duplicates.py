"""Warns of a duplicated object that still names its original's target, as Blender leaves it."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

_COPY = re.compile(r"\.[0-9]{3,}$")
_NEARER = 1e-3
"""Metres by which another node must be nearer, to be a better guess at what was meant."""
_MAX_CHECKED = 1000


def warn_of_duplicates(survey: FileSurvey, found: Mapping[int, Properties]) -> None:
    targets = {node: p.target for node, p in found.items() if p.target not in (None, node)}
    anchors = {node: p.settings.get("follow_tether") for node, p in found.items()}
    for key, links in (("follow_target", targets), ("follow_tether", anchors)):
        if named := {node: other for node, other in links.items() if other is not None}:
            _check(survey, key, named)


def _check(survey: FileSurvey, key: str, named: dict[int, int]) -> None:
    names, places = survey.document.names, survey.matrices[:, 3, :3]
    stems, used = [_COPY.sub("", name) for name in names], set(named.values())
    spares, twins = defaultdict(list), defaultdict(list)
    for node in survey.top_down:
        if node in named:
            twins[stems[node], named[node]].append(node)
        elif node not in used:
            spares[stems[node]].append(node)
    for node in [node for node in named if stems[node] != names[node]][:_MAX_CHECKED]:
        other = named[node]
        gap = np.linalg.norm(places[node] - places[other]) - _NEARER
        copies, alike = spares[stems[other]], twins[stems[node], other]
        distances = np.linalg.norm(places[copies] - places[node], axis=1)
        start = f"has {key} = {names[other]!r}, as if copied from its original"
        if copies and distances.min() < gap:
            survey.warn(
                node, f"{start}; {names[copies[distances.argmin()]]!r} is nearer, and unused"
            )
        elif (
            key == "follow_target"
            and np.linalg.norm(places[alike] - places[other], axis=1).min() < gap
        ):
            survey.warn(node, f"{start}, so both will head for one place")
