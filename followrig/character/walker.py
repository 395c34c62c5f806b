"""`Walker`: a character that runs and jumps. It takes intents, and reads no keyboard."""

from panda3d.core import LPoint3f, LVecBase2f, LVector3f, NodePath

from followrig.base import checks
from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import ZERO, Vector, across, as_vector, capped, dot, norm, unit
from followrig.bullet.scene_graph import checked_path
from followrig.character.capsule import Capsule
from followrig.character.character import Character
from followrig.character.settings import BODY_SETTINGS, WalkerSettings
from followrig.character.stepper import Ride
from followrig.rope.attachments import Point
from followrig.world.world import World, simulation_of

FARTHEST = 1e6
"""Metres, or m/s. Bullet's single precision is of no use long before this."""


class Walker:
    """Runs, jumps, takes slopes and steps, and rides platforms, on a dynamic capsule.

    `position` is where the feet start. `model` stands on its origin and faces forward. With
    `plane`, a level normal such as (0, 1, 0), the walker stays in that plane through `position`.

        player = Walker(world, (0, 0, 1), model=hero)
        player.move((0, 1), base.cam)
        player.jump()
    """

    on_jumped = event()
    on_landed = event()
    """Callbacks also get the speed of the impact, in m/s."""
    on_crashed = event()
    """It hit something at `crash_speed` or more. Callbacks also get that speed."""

    _kind_of_settings: type[WalkerSettings] = WalkerSettings
    _system: type[Character] = Character

    def __init__(
        self,
        world: World,
        position: Point = (0, 0, 0),
        settings: WalkerSettings | None = None,
        *,
        model: NodePath | None = None,
        plane: Point | None = None,
    ) -> None:
        sim, feet = simulation_of(world), checked_point("position", position)
        settings = self._checked(settings)
        normal = ZERO if plane is None else unit(checked_point("plane", plane))
        if plane is not None and (not normal.any() or abs(dot(normal, as_vector(sim.up))) >= 1e-3):
            raise FollowRigError(f"plane must be a normal square to up, {world.up}, not {plane!r}")
        if model is not None and checked_path("model", model).is_ancestor_of(world.root):
            raise FollowRigError(f"the model {model} holds the world's root")
        self._impl = self._system(self, Capsule(sim, feet, settings, normal), settings, model)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    @property
    def body(self) -> NodePath:
        return self._impl.capsule.body.given

    @property
    def settings(self) -> WalkerSettings:
        return self._impl.settings

    @settings.setter
    def settings(self, settings: WalkerSettings) -> None:
        self._change_settings(settings)

    @property
    def position(self) -> LPoint3f:
        """Of the feet."""
        return LPoint3f(*self._impl.capsule.feet)

    @property
    def velocity(self) -> LVector3f:
        return LVector3f(*self._impl.capsule.velocity)

    @velocity.setter
    def velocity(self, velocity: Point) -> None:
        self._present().launch(checked_point("velocity", velocity))

    @property
    def facing(self) -> LVector3f:
        """The level unit vector that the model looks along."""
        return LVector3f(*self._impl.state.facing.forward)

    @property
    def wish(self) -> LVector3f:
        """What `move` last asked for, as a level vector no longer than 1."""
        return LVector3f(*self._impl.state.wish)

    @property
    def grounded(self) -> bool:
        return self._impl.grounded

    @property
    def ground(self) -> NodePath | None:
        """The body that it stands on."""
        body = self._impl.state.ground
        return body.given if body and body.alive and self._impl.grounded else None

    @property
    def crouching(self) -> bool:
        """True from `crouch(True)` until it is told to stand, and has the room."""
        return self._impl.state.crouching

    @property
    def action(self) -> str:
        """What it is doing, to pick a clip by: "idle", "run", "jump", "fall", "land", "hang",
        "climb", "dash" or "ledge"; or "stumble" or "down", while a ragdoll has taken over."""
        return self._impl.state.action.name

    @property
    def action_time(self) -> float:
        """Seconds since `action` last changed."""
        return self._impl.state.action.time

    @property
    def pace(self) -> float:
        """m/s relative to the ground, to set a clip's rate by. In a climb, up the rope."""
        return self._impl.state.action.pace

    @property
    def riding(self) -> Ride | None:
        """The `PendulumRope` that it hangs on, which sets this. It then gets the intents."""
        return self._impl.ride

    @riding.setter
    def riding(self, ride: Ride | None) -> None:
        if not (ride is None or isinstance(ride, Ride)):
            raise FollowRigError(f"riding must be a PendulumRope or None, not {ride!r}")
        self._impl.mount(ride)

    def move(self, direction: Point | LVecBase2f, camera: NodePath | None = None) -> None:
        """Run along a world vector until told otherwise; a length of 1 is full speed.

        With a camera, `direction` is (right, forward), as a stick gives it.
        """
        up = self._present().capsule.up
        if camera is None:
            wish = checked_point("direction", direction)
        else:
            x, y = (min(max(v, -1), 1) for v in vector("direction, with a camera,", direction, 2))
            view = checked_path("camera", camera).get_quat(NodePath())
            right = unit(across(as_vector(view.get_right()), up))
            wish = right * x + self._impl.capsule.ahead_of(right) * y
        self._impl.steer(capped(across(across(wish, up), self._impl.capsule.plane), 1.0))

    def face(self, direction: Point | None) -> None:
        """Turn to a world vector and stay so, however it moves. With None it faces its travel."""
        state, aim = self._present().state, ZERO
        if direction is not None:
            aim = unit(across(checked_point("direction", direction), self._impl.capsule.up))
            aim = aim if aim.any() else state.facing.heading  # It aims straight up or down.
        state.aim = aim

    def crouch(self, flag: bool = True) -> None:
        """Go down to `crouch_height`, or stand up as soon as there is room."""
        self._present().crouch(checks.flag("flag", flag))

    def jump(self) -> None:
        """Jump now, or on landing within `jump_buffer`. On a rope, let go."""
        if not self._present().paused:
            self._impl.jump()

    def end_jump(self) -> None:
        """Cut a rising jump short, as when its key comes up."""
        self._present().state.locomotion.jump_cut = True

    def climb(self, rate: float) -> None:
        """On a rope, go up (1) or down (-1) until told otherwise."""
        self._present().state.climb = min(max(number("rate", rate), -1.0), 1.0)

    def teleport(self, position: Point) -> None:
        """Put the feet at a point, at rest, with all that it holds or wears. It lets go of any
        rope or joint to what cannot come."""
        self._present().teleport(checked_point("position", position))

    def remove(self) -> None:
        """Take it out of the world and the scene. Closing the world does this too."""
        self._impl.remove()

    def _present(self) -> Character:
        if not self._impl.capsule.body.alive:
            raise FollowRigError(f"{self!r} has been removed")
        return self._impl

    def _checked(self, settings: object) -> WalkerSettings:
        kind = self._kind_of_settings
        if settings is not None and not isinstance(settings, kind):
            raise FollowRigError(f"settings must be {kind.__name__}, not {settings!r}")
        return settings or kind()

    def _change_settings(self, given: object) -> None:
        settings = self._checked(given)
        for name in BODY_SETTINGS:
            old, new = getattr(self.settings, name), getattr(settings, name)
            if old != new:
                raise FollowRigError(f"{name} is built into the body: it is {old:g}, not {new:g}")
        self._present().settings = settings
        self._impl.fit_capsule()


def checked_point(name: str, value: object) -> Vector:
    point = as_vector(vector(name, value))
    if norm(point) > FARTHEST:
        raise FollowRigError(f"{name} must be no longer than {FARTHEST:g}, not {value!r}")
    return point
