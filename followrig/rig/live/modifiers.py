"""The ragdolls and spring bones that a rig's file asks for, and their keyed strengths."""

import math
from collections.abc import Mapping
from typing import Any

from followrig.base.errors import FollowRigError
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.rig.live.characters import RigCharacter
from followrig.rig.live.colliders import scale_of
from followrig.rig.live.keyed_settings import KeyedSettings
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.characters import CharacterPlan
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import KEYS
from followrig.rig.plan.survey import FileSurvey
from followrig.skeleton.springs.spring_bones import SpringBones
from followrig.targets.target import Target

RAGDOLL, SPRING = "follow_ragdoll_strength", "follow_spring_strength"


class RigModifiers:
    def __init__(self, scene: RigScene) -> None:
        self._scene, self._sim = scene, scene.sim
        self._ragdolls: dict[int, RigCharacter] = {}
        self._springs: dict[int, RigCharacter] = {}
        self._settings: dict[int, dict[str, Any]] = {}
        self._above: dict[int, int | None] = {}
        """For each chain, the nearest node above it whose strength applies to all chains."""
        self._limbs: dict[int, list[int]] = {}
        """For each ragdoll, the nodes that have a strength of their own, from the top down."""
        self._scale = 1.0
        self._vrm: int | None = None
        """The node that stands for all of the VRM chains."""
        self._keyed: KeyedSettings | None = None

    def build(
        self, survey: FileSurvey, plan: CharacterPlan, found: Mapping[int, Properties]
    ) -> None:
        scene = self._scene
        found = {n: found[n] for n in survey.top_down if n in found}
        self._settings = {n: own for n, p in found.items() if (own := p.group("ragdoll", "spring"))}
        if plan.vrm:
            # This goes first, because VRM's chains and colliders must all be in one character.
            self._vrm = plan.vrm[0]
            self._springs[self._vrm] = scene.shown.character(
                survey.document, *plan.vrm, *plan.ragdolls[:1]
            )
        for node in (*plan.ragdolls, *plan.springs):
            character = scene.shown.character(survey.document, node)
            if node in plan.ragdolls and character not in self._ragdolls.values():
                self._ragdolls[node] = character
            if node in plan.springs:
                self._springs[node] = character
        for top, character in self._ragdolls.items():
            members = {*character.nodes.tolist()} - {top}
            self._limbs[top] = [n for n in found if n in members and found[n].has(RAGDOLL)]
        wholes = survey.owners({n for n in found if found[n].has(SPRING)} - self._springs.keys())
        self._above = {root: wholes.get(root) for root in self._springs}
        self._warn_of_idle(survey, plan)
        if self._ragdolls or self._springs:
            groups: Any = ("ragdoll", "spring")
            self._keyed = KeyedSettings(self._sim, scene.timeline, found, groups, self._apply)
            scene.own(self._keyed).update()
            self._make()
            scene.wiring.watch(self._restart)

    def remove(self) -> None:
        self._scene.bones = {}
        for made in (self._scene.springs, self._scene.ragdolls):
            while made:
                made.popitem()[1].remove()

    def _warn_of_idle(self, survey: FileSurvey, plan: CharacterPlan) -> None:
        used: dict[str, set[Any]] = {
            "ragdoll": {
                *plan.ragdolls,
                *(limb for limbs in self._limbs.values() for limb in limbs),
            },
            "spring": {*self._springs, *self._above.values()},
        }
        for node, settings in self._settings.items():
            for key in settings:
                flag = f"follow_{KEYS[key].group}"
                if flag not in settings and node not in used[KEYS[key].group]:
                    survey.warn(node, f"has {key}, which does nothing without {flag}")

    def _restart(self) -> None:
        """Before the first step, move ragdolls and chains to the rig's place, size and pose."""
        scene = self._scene
        if scene.wiring.state.started:
            return
        if self._keyed:
            self._keyed.update()
        if not math.isclose(self._scale, scale_of(scene.wiring.placement), rel_tol=1e-4):
            self._make()
        for ragdoll in scene.ragdolls.values():
            ragdoll._impl.go_to_driver()
        for springs in scene.springs.values():
            springs._impl.cut(self._sim.time + self._sim.step_size)

    def _make(self) -> None:
        scene, world = self._scene, self._sim.world
        self._scale = scale_of(scene.wiring.placement)
        setups = {node: ragdoll.setup for node, ragdoll in scene.ragdolls.items()}
        self.remove()
        try:
            for node, character in self._ragdolls.items():
                mass = self._settings.get(node, {}).get("follow_ragdoll_mass")
                scene.ragdolls[node] = Ragdoll(world, character.actor, setups.get(node), mass=mass)
            for node, character in self._springs.items():
                scene.springs[node] = self._spring_bones(node, character)
        except FollowRigError as error:
            raise FollowRigError(f"{scene.name}: {scene.label(node)}: {error}") from None
        self._set_strengths()
        self._hand_over_targets()
        scene.shown.refresh()

    def _hand_over_targets(self) -> None:
        """Followers were made first, and chase the keyed bones."""
        scene = self._scene
        for top, character in self._ragdolls.items():
            visible = scene.ragdolls[top].visible
            scene.bones |= {n: (visible, character.joint_name(n)) for n in character.moved.tolist()}
        for built in scene.bodies.values():
            follower = built.follower
            if (
                follower
                and isinstance(follower.target, Target)
                and built.plan.target in scene.bones
            ):
                follower.target = scene.simulated(built.plan.target)

    def _spring_bones(self, root: int, character: RigCharacter) -> SpringBones:
        if root == self._vrm:
            return SpringBones(self._sim.world, character.actor)
        given = {
            key.removeprefix("follow_spring_"): value
            for key, value in self._settings[root].items()
            if KEYS[key].on == ("bone",) and KEYS[key].kind == "number"
        }
        given["radius"] = given.get("radius") or None
        return SpringBones(self._sim.world, character.actor, character.joint_name(root), **given)

    def _apply(self, node: int, settings: Mapping[str, Any]) -> None:
        self._settings.setdefault(node, {}).update(settings)
        self._set_strengths()

    def _set_strengths(self) -> None:
        """A limb's or a chain's strength is multiplied by that of its whole character."""

        def strength(node: int | None, key: str) -> float:
            return float(self._settings.get(-1 if node is None else node, {}).get(key, 1))

        for top, ragdoll in self._scene.ragdolls.items():
            ragdoll.strength = whole = strength(top, RAGDOLL)
            for limb in self._limbs[top]:
                name = self._ragdolls[top].joint_name(limb)
                ragdoll.set_strength(name, whole * strength(limb, RAGDOLL))
        for root, springs in self._scene.springs.items():
            springs.strength = strength(root, SPRING) * strength(self._above[root], SPRING)
