"""`GrapplePlayer`: a walker with a hook and a dash."""

import math
from collections.abc import Iterable, Sequence

from panda3d.core import BitMask32, LPoint3f, LVecBase2f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import Vector, across, as_vector, cross, dot, level_axes, unit
from followrig.bullet.queries import ALL
from followrig.bullet.scene_graph import checked_path
from followrig.character.grapple import swing_law as laws
from followrig.character.grapple.aiming import Aim, Sight, line_of_sight
from followrig.character.grapple.hook import Hook
from followrig.character.grapple.picture import WHIP, Picture, draw_debug
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.grapple.swing import Swing
from followrig.character.locomotion import Moment
from followrig.character.walker import Point, Walker, checked_point
from followrig.draw.debug_view import DebugView
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.tether import Tether
from followrig.world.world import World


class GrapplePlayer(Walker):
    """Runs, jumps, dashes, and swings on a hook, in 3D or in a `plane`.

    The hook holds on bodies whose collide mask shares a bit with `holds`. It bounces off others
    that share one with `blocks`, and passes through the rest.
    """

    on_fired = event()
    on_attached = event()
    """Callbacks also get the body that the hook holds."""
    on_missed = event()
    """The hook reached its range, or hit something that does not hold it."""
    on_released = event()
    """Callbacks also get why: "released", "anchor gone" or "broken"."""
    on_dashed = event()

    _kind_of_settings = GrappleSettings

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
        masks = _checked_mask("holds", holds), _checked_mask("blocks", blocks)
        self.anchors = anchors
        self._hold: Swing | None = None
        super().__init__(world, position, settings, model=model, plane=plane)
        self._sight = Sight(self._capsule, *masks)
        self._hook = Hook(self._sight)
        hand = self._figure.pivot.find("**/Hand")
        self._picture = Picture(world, hand or self._figure.pivot.attach_new_node("Hand"))
        self._dashed_at, self._dashes = -math.inf, 0

    @property  # type: ignore[override]
    def settings(self) -> GrappleSettings:
        assert isinstance(self._gait.settings, GrappleSettings)
        return self._gait.settings

    @settings.setter
    def settings(self, settings: GrappleSettings) -> None:
        self._change_settings(settings)
        if self._hold:
            self._hold.configure(self.settings)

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
        return self._hook.state

    @property
    def hook_point(self) -> LPoint3f | None:
        """Where the tip is, unless the hook is ready."""
        if self._hook.state == "ready":
            return None
        return LPoint3f(*(self._hold.anchor if self._hold else self._hook.tip))

    @property
    def tether(self) -> Tether | None:
        """The rope, while the hook holds. The player works its winch."""
        return self._hold.tether if self._hold else None

    @property
    def rope(self) -> DrawnRope:
        return self._picture.rope

    @property
    def marker(self) -> NodePath:
        """The ring that `aim` places: green if a shot would hold, and red if not."""
        return self._picture.marker

    @property
    def can_dash(self) -> bool:
        rested = self._world.time - self._dashed_at >= self.settings.dash_cooldown - 1e-9
        return rested and (self._supported or self._dashes + 1 <= self.settings.air_dashes)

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
        self._check_present()
        settings, capsule = self.settings, self._capsule
        heading = unit(self._wish + across(capsule.velocity, capsule.up) / 4, 0.25)
        if cursor is None:
            line, heading = None, heading if heading.any() else self._figure.facing
            point = capsule.centre + unit(heading + capsule.up) * settings.hook_range
        else:
            line, parallel = line_of_sight(camera, cursor)
            point = self._sight.pick(line, settings.hook_range, parallel=parallel)
        if assist and settings.aim_assist:
            slack, reach = settings.aim_assist, settings.hook_range
            anchor = self._sight.assist(self._anchors, line, slack, heading, reach)
            point = point if anchor is None else anchor
        return LPoint3f(*point)

    def aim(self, point: Point | None) -> Aim | None:
        """Say what a shot toward a point would do, and put the marker there. None hides it."""
        self._check_present()
        aim = (
            None
            if point is None
            else self._sight.aim(self._toward(point), self.settings.hook_range)
        )
        self._picture.mark(aim)
        return aim

    def fire(self, point: Point) -> bool:
        """Shoot toward a point, letting go of any hold. False if the hook is still in flight."""
        self._check_present()
        way = self._toward(point)
        if self._hook.state in ("flying", "retracting"):
            return False
        self._let_go("released")
        self._hook.fire(self._capsule.centre, way, self._sight.aim(way, self.settings.hook_range))
        self._picture.rope.whip(WHIP)
        self._world._impl.events.post(self.on_fired, self)
        return True

    def release(self) -> None:
        """Let go, keeping the swing's momentum; or call back a hook that is in flight."""
        self._check_present()
        if self._hook.state == "flying":
            self._hook.recall()
        elif self._hold:
            self._let_go("released")
            if not self.grounded:
                velocity = self._capsule.velocity
                way = unit(velocity, laws.LEAST_SWING)
                self._launch(velocity + way * self.settings.release_boost)

    def reel(self, rate: float) -> None:
        """Reel in (1) or out (-1) until told otherwise. It is the same intent as `climb`."""
        self.climb(rate)

    def jump(self) -> None:
        """As a walker does. In a swing, let go."""
        if self._hold and not self._gait.can_jump:
            self.release()
        else:
            super().jump()

    def dash(self, point: Point) -> bool:
        """Dash toward a point. False if there is no dash to be had yet."""
        self._check_present()
        way, capsule = self._toward(point), self._capsule
        if not self.can_dash:
            return False
        up, plane = capsule.up, capsule.plane
        if self.grounded and dot(way, up) < 0:
            way = unit(across(way, up), 0.05)
            way = way if way.any() else self._figure.facing
        self._dashed_at, self._dashes = self._world.time, self._dashes + 1
        super()._drop_ropes()
        axes = (cross(plane, up), up) if plane.any() else (*level_axes(up), up)
        self._launch(laws.dash(capsule.velocity, way * self.settings.dash_speed, axes))
        self._world._impl.events.post(self.on_dashed, self)
        return True

    def draw_debug(self, view: DebugView) -> None:
        """For `view.on_draw`: the rope's direction, the tangent, the planes and the velocity."""
        if self._capsule.alive:
            centre = as_vector(self._figure.pivot.get_pos(NodePath()))
            draw_debug(view, centre, self._capsule.velocity, self._hold)

    @property
    def _supported(self) -> bool:
        return self.grounded or self._hold is not None or self.riding is not None

    def _toward(self, point: Point) -> Vector:
        way = self._sight.toward(checked_point("point", point))
        return way if way.any() else self._figure.facing

    def _control(self) -> tuple[bool, bool, bool]:
        runs, steers, clings = super()._control()
        if self._world.time - self._dashed_at < self.settings.dash_time - 1e-9:
            runs = steers = False
        return (runs, False, False) if self._hold else (runs, steers, clings)

    def _swing(self, velocity: Vector, now: Moment) -> Vector:
        if self._hold is None or not self._hold.tether.attached:
            return velocity
        aboard = self.grounded and self._legs.carrier == self._hold.body.node()
        return self._hold.step(velocity, now, self._climb, grounded=self.grounded, aboard=aboard)

    def _lean(self) -> Vector:
        return self._hold.lean if self._hold and not self.grounded else super()._lean()

    def _after_step(self, world: World) -> None:
        super()._after_step(world)
        hook, settings, h = self._hook, self.settings, world.step_size
        if self._hold and not self._hold.tether.attached:
            self._let_go("released")
        if hook.state == "flying":
            self._fly(settings.hook_speed * h)
        elif hook.out and not self._hold:
            hook.retract(self._capsule.centre, settings.retract_speed * h)
        if self._supported:
            self._dashes = 0

    def _fly(self, distance: float) -> None:
        hit = self._hook.fly(distance, self.settings.hook_range, self._capsule.plane)
        if self._hook.state == "retracting":
            self._world._impl.events.post(self.on_missed, self)
        elif hit is not None:
            super()._drop_ropes()
            self._hold = Swing(self._capsule, hit, self.settings)
            self._legs.held = hit.node
            self._hold.tether.on_released.connect(self._tether_lost)
            self._world._impl.events.post(self.on_attached, self, hit.body)

    def _tether_lost(self, tether: Tether, why: str) -> None:
        if tether is self.tether:
            self._let_go(why)

    def _let_go(self, why: str) -> None:
        hold, self._hold, self._legs.held = self._hold, None, None
        if hold:
            self._hook.let_go(hold.anchor)
            hold.tether.remove()
            self._world._impl.events.post(self.on_released, self, why)

    def _drop_ropes(self) -> None:
        super()._drop_ropes()
        self._let_go("released")
        self._hook.stow()

    def _show(self, world: World) -> None:
        super()._show(world)
        self._picture.show(self._hook, self._hold)

    def _gone(self) -> None:
        super()._gone()
        self._picture.remove()


def _checked_mask(name: str, mask: object) -> BitMask32:
    if isinstance(mask, BitMask32) or (type(mask) is int and 0 <= mask < 2**32):
        return BitMask32(mask)
    raise FollowRigError(f"{name} must be a BitMask32 or a 32-bit number, not {mask!r}")
