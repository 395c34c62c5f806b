"""What is behind a `Rig`: one file's timeline, models and bodies, in a world."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from direct.actor.Actor import Actor

from followrig.animation.motion import Motion
from followrig.base.text import printable
from followrig.bullet.coordinates import game_axes
from followrig.formats.document import Document
from followrig.joints.joint import Joint
from followrig.meshes.loader import Meshes
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.rig.live.model_batch import ModelBatch
from followrig.rig.live.models import RigModels
from followrig.rig.live.shown_pose import ShownPose
from followrig.rig.live.wiring import Wiring
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rope.tether import Tether
from followrig.skeleton.joint_target import JointTarget
from followrig.skeleton.limbs.limbs import Limbs
from followrig.skeleton.springs.spring_bones import SpringBones
from followrig.targets.clip_player import ClipPlayer, ClipSource
from followrig.targets.system import Targets
from followrig.targets.target import Target
from followrig.world import ursina
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System
from followrig.world.trigger import Trigger


class Removable(Protocol):
    def remove(self) -> None: ...


R = TypeVar("R", bound=Removable)


@dataclass(frozen=True)
class Asset:
    """The part of a file that a rig keeps after loading."""

    path: Path
    clips: tuple[str, ...]
    nodes: tuple[str, ...]
    motion: Motion


class Assets(System):
    """A file that is loaded into a world many times keeps one copy of its keys."""

    feature = Feature.RIGS

    def __init__(self, sim: Simulation) -> None:
        self.drop_caches()

    def drop_caches(self) -> None:
        self._cache: WeakValueDictionary[bytes, Asset] = WeakValueDictionary()

    def of(self, document: Document) -> Asset:
        key, clips = document.digest(), tuple(clip.name for clip in document.clips)
        known = self._cache.get(key)
        asset = known or Asset(document.path, clips, document.names, Motion(document, game_axes()))
        return self._cache.setdefault(key, asset)


class RigScene(System):
    feature = Feature.RIGS

    def __init__(
        self,
        sim: Simulation,
        asset: Asset,
        meshes: Meshes,
        plans: list[BodyPlan],
        hidden: Iterable[int] = (),
    ) -> None:
        self.sim, self.asset, self.motion = sim, asset, asset.motion
        self.name = printable(asset.path.name)
        self.root = sim.root.attach_new_node(printable(asset.path.stem))
        ursina.keep_materials(self.root)
        feed = sim.shared(Targets).clips
        self.now: Callable[[], float] = lambda: sim.time
        self.player = ClipPlayer(self.name, self.motion, self.root, feed, self.now)
        self.player.close, self.timeline = self.remove, self.player.timeline
        feed.add(self.player)
        self.models = RigModels(self.player, meshes, asset.nodes)
        self._hide = self.models.hide  # Its targets, which may be thousands, share this object.
        for node in hidden:
            self.models.hide(node)
        self.wiring = Wiring(sim, self.player, asset.nodes)
        self.bodies = self.wiring.bodies
        self.shown = ShownPose(sim, self.player, self.models, self.bodies)
        # By node, as `bodies` is.
        self.joints: dict[int, Joint] = {}
        self.joined: dict[int, tuple[int | None, int | None]] = {}
        """The nodes of each joint's two bodies. None is the world."""
        self.triggers: dict[int, Trigger] = {}
        self.tethers: dict[int, Tether] = {}
        self.tied: dict[int, tuple[int | None, int | None]] = {}
        """The same as `joined`, for tethers."""
        self.ragdolls: dict[int, Ragdoll] = {}
        self.bones: dict[int, tuple[Actor, str]] = {}
        """The nodes that ragdolls move, each as a joint of a visible Actor."""
        self.limbs: dict[int, Limbs] = {}
        self.springs: dict[int, SpringBones] = {}
        self._owned: list[Removable] = [self.wiring, self.shown]
        sim.add(self)
        try:
            self.wiring.build(plans, self.models.paths, self.target)
        except BaseException:
            self.remove()
            raise
        sim.shared(ModelBatch).add(self.models)
        self.jumped()

    def own(self, part: R) -> R:
        """Remove this with the scene."""
        self._owned.append(part)
        return part

    def label(self, node: int) -> str:
        return self.asset.nodes[node] or f"node {node}"

    def target(self, node: int, visible: bool = False) -> Target:
        hide = None if visible else self._hide
        return Target(ClipSource(self.player, node, self.asset.nodes[node], hide))

    def simulated(self, node: int, visible: bool = False) -> Target:
        """What the file means by a node as a target: on a ragdoll, the bone that physics moves."""
        if bone := self.bones.get(node):
            return JointTarget(*bone)
        return self.target(node, visible)

    def jumped(self) -> None:
        """Bring bodies and models to the timeline's new time, after a `play` or a `seek`."""
        self.wiring.move_start()
        self.models.show(self.sim.display_time)
        self.wiring.pose()
        self.shown.refresh()

    def remove(self) -> None:
        if not self.player.closed:
            self.sim.discard(self)
            self.sim.shared(ModelBatch).discard(self.models)
            while self._owned:
                self._owned.pop().remove()
            self.player.leave()
            self.player.root.path.detach_node()
            self.player.root.path.get_children().detach()
            self.now = partial(float, self.now())
            # A closed rig keeps no world or mesh alive.
            del self.sim, self.models, self.wiring, self.shown, self._hide
