"""A follower, as a tie from its body to whatever its target and its holder are on."""

from collections.abc import Sequence
from dataclasses import dataclass

from panda3d.core import LMatrix4f, NodePath, PandaNode, invert

from followrig.bullet.bodies import Body
from followrig.follow.follower import Follower
from followrig.targets.mounted_feed import MountedFeed
from followrig.targets.system import Targets
from followrig.world.belonging.ties import Bond, Tie


@dataclass(frozen=True)
class Grip(Tie):
    follower: Follower
    bond = Bond.GRIP

    @property
    def body(self) -> Body:
        return self.follower.body

    @property
    def base(self) -> Body | None:
        return self.follower.holder

    @property
    def above(self) -> Sequence[PandaNode]:
        return self.follower.binding.ancestors if self.follower.binding else ()

    @property
    def mount(self) -> Body | None:
        binding = self.follower.binding
        if binding and isinstance(binding.feed, MountedFeed):
            return binding.feed.seats[binding].mount.body
        return None

    def move_to_target(self, *, turning: bool) -> LMatrix4f:
        now, point = self.body.path.get_mat(NodePath()), self.follower.control_point
        if (pose := self.follower.pose_on_target()) is None:
            return LMatrix4f(LMatrix4f.ident_mat())
        goal = pose.set_scale(self.body.path.get_net_transform().get_scale()).get_mat() * 1
        if turning and self.follower.turns:
            return invert(now) * goal
        return LMatrix4f.translate_mat(goal.xform_point(point) - now.xform_point(point))

    def restart(self) -> None:
        if binding := self.follower.binding:
            self.follower.sim.shared(Targets).restart(binding)
            self.follower.owner.update(self.follower, restart=True)

    def let_go(self) -> None:
        self.follower.release("teleported")
