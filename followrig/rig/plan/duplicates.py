"""Notices a duplicate that still names what its original does, as Blender copies text unchanged."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

_COPY = re.compile(r"\.[0-9]{3,}$")
_NEARER = 1e-3
"""Metres."""
_MOST_CHECKED = 1000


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
    for node in [node for node in named if stems[node] != names[node]][:_MOST_CHECKED]:
        other = named[node]
        gap = np.linalg.norm(places[node] - places[other]) - _NEARER
        copies, alike = spares[stems[other]], twins[stems[node], other]
        offs = np.linalg.norm(places[copies] - places[node], axis=1)
        start = f"has {key} = {names[other]!r}, as if copied from its original"
        if copies and offs.min() < gap:
            survey.warn(node, f"{start}; {names[copies[offs.argmin()]]!r} is nearer, and unused")
        elif (
            key == "follow_target"
            and np.linalg.norm(places[alike] - places[other], axis=1).min() < gap
        ):
            survey.warn(node, f"{start}, so both will head for one place")
