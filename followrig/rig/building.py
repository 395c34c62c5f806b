"""From a checked file to a live scene: all is planned first, and then built."""

import warnings
from collections.abc import Mapping

from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.formats.document import Document
from followrig.formats.physics_reader import read_physics
from followrig.formats.vrm_springs import read_springs
from followrig.meshes.loader import Meshes, load_meshes
from followrig.rig.live.joints import RigJoints
from followrig.rig.live.limbs import RigLimbs
from followrig.rig.live.modifiers import RigModifiers
from followrig.rig.live.scene import Assets, RigScene
from followrig.rig.live.tethers import RigTethers
from followrig.rig.live.triggers import RigTriggers
from followrig.rig.plan.characters import plan_characters
from followrig.rig.plan.duplicates import warn_of_duplicates
from followrig.rig.plan.exclusions import excluded_pairs
from followrig.rig.plan.links import plan_joints, plan_tethers
from followrig.rig.plan.origins import warn_of_moved_origins
from followrig.rig.plan.planner import Planner
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey
from followrig.world.simulation import Simulation


def asks_for_physics(document: Document, found: Mapping[int, Properties]) -> bool:
    """Whether a file itself says what is to be simulated."""
    flags = ("follow_trigger", "follow_limbs", "follow_ragdoll", "follow_spring")
    asked = any(own.wired or any(map(own.flag, flags)) for own in found.values())
    return asked or bool(read_physics(document) or read_springs(document))


def build_scene(
    sim: Simulation,
    document: Document,
    found: dict[int, Properties],
    visuals: bool,
    physical: bool,
    ragdoll: bool,
) -> RigScene:
    asset, physics = sim.shared(Assets).of(document), read_physics(document)
    if not (found or physics or physical or ragdoll or read_springs(document)):
        return RigScene(sim, asset, _meshes(document, visuals), [])
    survey = FileSurvey(document, asset.motion)
    characters = plan_characters(survey, found, ragdoll)
    planner = Planner(survey, physics, found, physical, characters.taken)
    bodies, triggers = planner.bodies(), planner.triggers()
    excluded = excluded_pairs(survey, bodies, physics, found)
    joints = plan_joints(survey, bodies, physics.joints)
    tethers = plan_tethers(survey, bodies, found)
    warn_of_duplicates(survey, found)
    warn_of_moved_origins(document, asset.motion, found)

    hidden = [node for plan in triggers.values() for node in plan.hidden]
    scene = RigScene(sim, asset, _meshes(document, visuals), bodies, hidden)
    try:
        for pair in excluded:
            scene.wiring.ignore(*pair)
        scene.own(RigJoints(scene)).build(joints, physics.joints, found)
        scene.own(RigModifiers(scene)).build(survey, characters, found)
        scene.own(RigTethers(scene, drawn=visuals)).build(tethers, found)
        scene.own(RigTriggers(scene)).build(survey, triggers)
        scene.own(RigLimbs(scene)).build(survey, characters.limbs, found)
    except BaseException:
        scene.remove()
        raise
    return scene


def _meshes(document: Document, visuals: bool) -> Meshes:
    try:
        return load_meshes(document) if visuals else Meshes()
    except FollowRigError as error:
        warnings.warn(f"{error}. Its targets still work.", FollowRigWarning, stacklevel=5)
        return Meshes()
