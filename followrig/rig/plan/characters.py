"""Finds the limbs, ragdolls and spring bones that a file asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from followrig.base.errors import FollowRigError
from followrig.formats.fields import JsonObject
from followrig.formats.vrm_springs import read_springs
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey


@dataclass
class CharacterPlan:
    """Each list is of nodes, from the top of the hierarchy down."""

    limbs: list[int] = field(default_factory=list)
    ragdolls: list[int] = field(default_factory=list)
    springs: list[int] = field(default_factory=list)
    vrm: list[int] = field(default_factory=list)
    """The bones of a VRM file's chains, and then the nodes of their colliders and centres."""
    taken: set[int] = field(default_factory=set)
    """All the nodes that limbs, ragdolls and spring bones move."""


def plan_characters(
    survey: FileSurvey, found: Mapping[int, Properties], every: bool
) -> CharacterPlan:
    """With `every`, each skin is a ragdoll unless a property above it says otherwise."""
    plan, root = CharacterPlan(), JsonObject(survey.document.json)
    flags = {
        n: p.flag("follow_ragdoll") for n, p in found.items() if "follow_ragdoll" in p.settings
    }
    tops = {node for node, flag in flags.items() if flag}
    plan.springs = [n for n in survey.top_down if n in found and found[n].flag("follow_spring")]
    bones, flagged_above = set(), survey.owners(flags) if flags else {}
    for node in survey.top_down if every or tops else ():
        if (skin := root.data["nodes"][node].get("skin")) is not None:
            joints = root.children("skins")[skin].array("joints")
            top = min(joints, key=survey.document.depths.__getitem__, default=node)
            if every and node not in flagged_above and top not in flagged_above:
                tops.add(top)
            if not tops.isdisjoint((top, flagged_above.get(node), flagged_above.get(top))):
                bones.update(joints)
    if every and not flags and not tops:
        raise FollowRigError(
            f"{survey.document.path.name} has no skinned mesh to make a ragdoll of"
        )
    plan.limbs = [n for n in survey.top_down if n in found and found[n].flag("follow_limbs")]
    plan.ragdolls = [node for node in survey.top_down if node in tops]
    if vrm := read_springs(survey.document):
        heads = {bone.head for bone in vrm.bones}
        named = {c.node for c in vrm.colliders} | {bone.centre for bone in vrm.bones}
        plan.vrm = [n for group in (heads, named) for n in survey.top_down if n in group]
        bones |= heads
        for head in heads.intersection(plan.springs):
            survey.warn(head, "has follow_spring, but the file's VRM springs set its chain up")
            plan.springs.remove(head)
    if plan.limbs or plan.ragdolls or plan.springs or plan.vrm:
        plan.taken = set(survey.owners({*tops, *bones, *plan.limbs, *plan.springs}))
    return plan
