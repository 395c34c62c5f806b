"""Finds the bodies at the two ends of each joint and tether."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import Array
from followrig.formats.physics import FileJoint
from followrig.rig.plan.body_plan import BodyPlan, whole_bodies
from followrig.rig.plan.pieces import FARTHEST
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey


@dataclass(frozen=True)
class LinkEnd:
    node: int
    body: int | None
    """The node of the body that carries it, or None if it is fixed to the rig."""
    matrix: Array
    """Its 4x4 at rest, in the rig's space."""


LinkEnds = tuple[LinkEnd, ...]


def plan_joints(
    survey: FileSurvey, bodies: list[BodyPlan], joints: Mapping[int, FileJoint]
) -> dict[int, LinkEnds]:
    """By the joint's node. One that could move nothing is left out, with a warning."""
    owners = whole_bodies(survey, bodies) if joints else {}
    links: dict[int, LinkEnds] = {}
    moving = {plan.node for plan in bodies if not plan.static}
    for node, joint in joints.items():
        a, b = (
            LinkEnd(frame, None if end is None else owners.get(end), survey.matrices[frame])
            for end, frame in zip(joint.ends, joint.frames, strict=True)
        )
        if moving.isdisjoint((a.body, b.body)):
            survey.warn(node, "has a joint that has no moving body at either end, and is left out")
        elif a.body == b.body:
            survey.warn(node, "has a joint that joins a body to itself, and is left out")
        elif not np.abs([a.matrix, b.matrix]).max() < FARTHEST:
            raise survey.error(node, f"has a joint beyond {FARTHEST:g} m from the origin")
        else:
            links[node] = a, b
    return links


def plan_tethers(
    survey: FileSurvey, bodies: list[BodyPlan], found: Mapping[int, Properties]
) -> dict[int, LinkEnds]:
    """By the node that has the property. The first end of each is on a body that can move."""
    anchors = {n: p.settings["follow_tether"] for n, p in found.items() if p.has("follow_tether")}
    owners = whole_bodies(survey, [plan for plan in bodies if not plan.static]) if anchors else {}
    links: dict[int, LinkEnds] = {}
    for node, anchor in anchors.items():
        a, b = (LinkEnd(end, owners.get(end), survey.matrices[end]) for end in (node, anchor))
        if a.body == b.body:
            fault = "one body" if node in owners else "things that have no mass, and cannot move"
            raise survey.error(node, f"has a follow_tether whose ends are both on {fault}")
        # The property may be on the load and name the hook, or on the hook and name the load.
        links[node] = (a, b) if node in owners else (b, a)
    return links
