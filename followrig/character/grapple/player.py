"""`GrapplePlayer`: a walker with a hook and a dash."""

from collections.abc import Iterable, Sequence
from typing import cast

from panda3d.core import BitMask32, LPoint3f, LVecBase2f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import Vector, across, as_vector, first_direction, unit
from followrig.bullet.filters import checked_mask
from followrig.bullet.queries import ALL
from followrig.bullet.scene_graph import checked_path
from followrig.character.grapple.aiming import Aim, line_of_sight
from followrig.character.grapple.grappler import Grappler
from followrig.character.grapple.picture import draw_debug
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.walker import Walker, checked_point
from followrig.debug.debug_view import DebugView
from followrig.rope.attachments import Point
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.tether import Tether
from followrig.world.world import World


class GrapplePlayer(Walker):
    """Runs, jumps, dashes, and swings on a hook, in 3D or in a `plane`.

    The hook holds on bodies whose collide mask shares a bit with `holds`. It bounces off others
    that share one with `blocks`, and passes through the rest.

        player = GrapplePlayer(world, (0, 0, 1), model=hero)
        player.fire(player.pick(base.cam, cursor))
        player.reel(1)
    """

    on_fired = event()
    on_attached = event()
    """Callbacks also get the body that the hook holds."""
    on_missed = event()
    """The hook reached its range, or hit something that does not hold it."""
    on_released = event()
    """Callbacks also get why: "released", "anchor gone" or "broken"."""
    on_dashed = event()

    _kind_of_settings, _system = GrappleSettings, Grappler
    _impl: Grappler

    def __init__(
        self,
        world: World,
        position: Point = (0, 0, 0),
        settings: GrappleSettings | None = None,
        *,
        model: NodePath | None = None,
        plane: Point | None = None,
        holds: BitMask32 | int = ALL,
        blocks: BitMask32 | int = ALL,
        anchors: Iterable[NodePath] = (),
    ) -> None:
        masks = checked_mask("holds", holds), checked_mask("blocks", blocks)
        self.anchors = anchors
        super().__init__(world, position, settings, model=model, plane=plane)
        self._impl.aimer.holds, self._impl.aimer.blocks = masks

    @property  # type: ignore[override]
    def settings(self) -> GrappleSettings:
        return self._impl.settings

    @settings.setter
    def settings(self, settings: GrappleSettings) -> None:
        self._change_settings(settings)
        if self._impl.swing:
            self._impl.swing.configure(self.settings)

    @property
    def anchors(self) -> tuple[NodePath, ...]:
        """What aim assist chooses from: bodies, or nodes under them."""
        return self._anchors

    @anchors.setter
    def anchors(self, anchors: Iterable[NodePath]) -> None:
        if not isinstance(anchors, Iterable):
            raise FollowRigError(f"anchors must be a list of NodePaths, not {anchors!r}")
        self._anchors = tuple(checked_path("an anchor", anchor) for anchor in anchors)

    @property
    def hook_state(self) -> str:
        """One of "ready", "flying", "attached" and "retracting"."""
        return self._impl.hook_stage

    @property
    def hook_point(self) -> LPoint3f | None:
        """Where the tip is, unless the hook is ready."""
        hook, swing = self._impl.grapple.hook, self._impl.swing
        if hook is None or hook.stage == "ready":
            return None
        return LPoint3f(*(swing.state.anchor.position if swing else hook.tip))

    @property
    def tether(self) -> Tether | None:
        """The rope, while the hook holds. The player works its winch."""
        return self._impl.swing.tether if self._impl.swing else None

    @property
    def rope(self) -> DrawnRope:
        return self._impl.picture.rope

    @property
    def marker(self) -> NodePath:
        """The ring that `aim` places: green if a shot would hold, and red if not."""
        return self._impl.picture.marker

    @property
    def can_dash(self) -> bool:
        return self._impl.can_dash

    def pick(
        self,
        camera: NodePath | None = None,
        cursor: Sequence[float] | LVecBase2f | None = None,
        *,
        assist: bool = True,
    ) -> LPoint3f:
        """The world point under a cursor, which runs from (-1, -1) to (1, 1).

        With no cursor it is ahead and up. Aim assist may put an anchor in its place.
        """
        player, settings = self._present(), self.settings
        capsule, state = player.capsule, player.state
        heading = unit(state.wish + across(capsule.velocity, capsule.up) / 4, 0.25)
        if cursor is None:
            line, heading = None, first_direction(heading, state.facing.forward)
            point = capsule.centre + unit(heading + capsule.up) * settings.hook_range
        else:
            line, parallel = line_of_sight(camera, cursor)
            point = player.aimer.pick(line, settings.hook_range, parallel=parallel)
        if assist and settings.aim_assist:
            slack, reach = settings.aim_assist, settings.hook_range
            anchor = player.aimer.assist(self._anchors, line, slack, heading, reach)
            point = point if anchor is None else anchor
        return LPoint3f(*point)

    def aim(self, point: Point | None) -> Aim | None:
        """Say what a shot toward a point would do, and put the marker there. None hides it."""
        player, reach = self._present(), self.settings.hook_range
        aim = None if point is None else player.aimer.aim(self._toward(point), reach)
        player.picture.mark(aim)
        return aim

    def fire(self, point: Point) -> bool:
        """Shoot toward a point, letting go of any hold. False if the hook is still in flight.

        If it is coming back, it goes as soon as it is home, unless `release` comes first.
        """
        target = checked_point("point", point)
        return not self._present().paused and self._impl.fire(target)

    def release(self) -> None:
        """Let go, keeping the swing's momentum; or call back a hook that is in flight."""
        self._present().release()

    def reel(self, rate: float) -> None:
        """Reel in (1) or out (-1) until told otherwise. It is the same intent as `climb`."""
        self.climb(rate)

    def dash(self, point: Point) -> bool:
        """Dash toward a point. False if there is no dash to be had yet."""
        direction = self._toward(point)
        return not self._present().paused and self._impl.dash(direction)

    def draw_debug(self, view: DebugView) -> None:
        """For `view.on_draw`: the rope's direction, the tangent, the planes and the velocity."""
        if self._impl.capsule.body.alive:
            centre = as_vector(self._impl.pivot.get_pos(NodePath()))
            draw_debug(view, centre, self._impl.capsule.velocity, self._impl.swing)

    def _present(self) -> Grappler:
        return cast(Grappler, super()._present())

    def _toward(self, point: Point) -> Vector:
        return self._impl.toward(checked_point("point", point))
