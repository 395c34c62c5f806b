"""The limbs that a rig's file asks for, their targets, and their keyed strengths."""

from collections.abc import Mapping
from typing import Any

from followrig.base.errors import FollowRigError
from followrig.rig.live.characters import RigCharacter
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey
from followrig.skeleton.limbs.limbs import Limbs

REACH = "follow_reach"


class RigLimbs:
    def __init__(self, scene: RigScene) -> None:
        self._scene = scene
        self._limbs = scene.limbs
        self._bones: dict[int, tuple[Limbs, int]] = {}
        """By each node that has a target: its limbs, and its joint in those."""

    def build(self, survey: FileSurvey, tops: list[int], found: Mapping[int, Properties]) -> None:
        scene = self._scene
        settings = {
            n: own for n in survey.top_down if n in found and (own := found[n].group("limbs"))
        }
        if tops:
            keyed = scene.own(
                KeyedSettings(scene.sim, scene.timeline, found, ["limbs"], self._apply)
            )
            self._make(survey, tops, settings)
            for node, own in settings.items():
                self._apply(node, own)
            keyed.update()
            scene.wiring.watch(self._restart)
            scene.shown.refresh()
        for node, own in settings.items():
            for key in own:
                reaching = key.startswith(REACH)
                if node not in (self._bones if reaching else self._limbs) and key != "follow_limbs":
                    lacking = REACH if reaching and REACH not in own else "follow_limbs"
                    survey.warn(node, f"has {key}, which does nothing without {lacking}")

    def remove(self) -> None:
        while self._limbs:
            self._limbs.popitem()[1].remove()
        self._bones = {}

    def _make(
        self, survey: FileSurvey, tops: list[int], settings: Mapping[int, Mapping[str, Any]]
    ) -> None:
        scene, characters = self._scene, list[RigCharacter]()
        for top in tops:
            node, character = top, scene.shown.character(survey.document, top)
            if character in characters:
                continue
            characters.append(character)
            try:
                limbs = self._limbs[top] = Limbs(scene.sim.world, character.actor)
                for node, own in settings.items():
                    if REACH in own and node in character.nodes:
                        self._aim(limbs, node, character.joint_name(node), own)
            except FollowRigError as error:
                raise FollowRigError(f"{scene.name}: {scene.label(node)}: {error}") from None

    def _aim(self, limbs: Limbs, node: int, joint: str, settings: Mapping[str, Any]) -> None:
        """A target that is a body is met where physics has it, not where it is keyed."""
        scene, goal = self._scene, settings[REACH]
        target = scene.bodies[goal].model if goal in scene.bodies else scene.target(goal, True)
        if joint == limbs.head:
            limbs.look_at(target)
        else:
            limbs.reach(joint, target, rotation=settings.get("follow_reach_rotation", 0) >= 0.5)
        self._bones[node] = limbs, limbs._impl.skeleton.index(joint)
        limbs._impl.goals_of(self._bones[node][1])[0].progress = 1.0

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        if limbs := self._limbs.get(node):
            limbs.strength = settings.get("follow_limbs_strength", limbs.strength)
            limbs.plant_feet = settings.get("follow_limbs_plant_feet", limbs.plant_feet) >= 0.5
        if node in self._bones:
            limbs, joint = self._bones[node]
            for goal in limbs._impl.goals_of(joint):
                goal.strength = settings.get("follow_reach_strength", goal.strength)

    def _restart(self) -> None:
        if not self._scene.wiring.state.started:
            for limbs in self._limbs.values():
                limbs._impl.restart()
