"""`Walker`: a character that runs and jumps. It takes intents, and reads no keyboard."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from panda3d.core import (
    LPoint3f,
    LVecBase2f,
    LVecBase3f,
    LVector3f,
    NodePath,
)

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    as_vector,
    capped,
    cross,
    dot,
    norm,
    unit,
)
from followrig.bullet.scene_graph import checked_path
from followrig.character.capsule import Capsule
from followrig.character.facing import Figure
from followrig.character.ground import Legs
from followrig.character.locomotion import Gait, Ground, Moment
from followrig.character.settings import BODY_SETTINGS, WalkerSettings, closing
from followrig.world.world import World, checked_world

Point = Sequence[float] | LVecBase3f

FARTHEST = 1e6
"""Metres, or m/s. Bullet's single precision is of no use long before this."""


@runtime_checkable
class Ride(Protocol):
    """What a walker hangs on, and passes its intents to."""

    @property
    def pivot(self) -> LPoint3f: ...
    def pump(self, direction: LVector3f, /) -> None: ...
    def climb(self, rate: float, /) -> None: ...
    def jump(self) -> None: ...
    def release(self) -> None: ...


class Walker:
    """Runs, jumps, takes slopes and steps, and rides platforms, on a dynamic capsule.

    `position` is where the feet start. `model` stands on its origin and faces +Y. With `plane`, a
    level normal such as (0, 1, 0), the walker stays in that plane through `position`.
    """

    on_jumped = event()
    on_landed = event()
    """Callbacks also get the speed of the impact, in m/s."""

    _kind_of_settings = WalkerSettings

    def __init__(
        self,
        world: World,
        position: Point = (0, 0, 0),
        settings: WalkerSettings | None = None,
        *,
        model: NodePath | None = None,
        plane: Point | None = None,
    ) -> None:
        self._world = checked_world(world)
        feet, settings = checked_point("position", position), self._checked(settings)
        normal = ZERO if plane is None else unit(checked_point("plane", plane))
        if plane is not None and not (
            normal.any() and abs(dot(normal, as_vector(world.up))) < 1e-3
        ):
            raise FollowRigError(f"plane must be a normal square to up, {world.up}, not {plane!r}")
        if model is not None and checked_path("model", model).is_ancestor_of(world.root):
            raise FollowRigError(f"the model {model} holds the world's root")

        self._capsule = Capsule(world, feet, settings, normal, solve=self._solve, gone=self._gone)
        self._legs, self._gait = Legs(self._capsule), Gait(settings)
        self._wish, self._climb = ZERO, 0.0
        self._ride: Ride | None = None
        self._figure = Figure(self._capsule, model)
        world.before_step.connect(self._before_step)
        world.on_step.connect(self._after_step)
        world.on_frame.connect(self._show)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    @property
    def body(self) -> NodePath:
        return self._capsule.body

    @property
    def settings(self) -> WalkerSettings:
        return self._gait.settings

    @settings.setter
    def settings(self, settings: WalkerSettings) -> None:
        self._change_settings(settings)

    @property
    def position(self) -> LPoint3f:
        """Of the feet."""
        return LPoint3f(*self._capsule.feet)

    @property
    def velocity(self) -> LVector3f:
        return LVector3f(*self._capsule.velocity)

    @velocity.setter
    def velocity(self, velocity: Point) -> None:
        self._check_present()
        self._launch(checked_point("velocity", velocity))

    @property
    def facing(self) -> LVector3f:
        """The level unit vector that the model looks along."""
        return LVector3f(*self._figure.facing)

    @property
    def wish(self) -> LVector3f:
        """What `move` last asked for, as a level vector no longer than 1."""
        return LVector3f(*self._wish)

    @property
    def grounded(self) -> bool:
        return self._gait.grounded

    @property
    def riding(self) -> Ride | None:
        """The `PendulumRope` that it hangs on, which sets this. It then gets the intents."""
        return self._ride

    @riding.setter
    def riding(self, ride: Ride | None) -> None:
        if not (ride is None or isinstance(ride, Ride)):
            raise FollowRigError(f"riding must be a PendulumRope or None, not {ride!r}")
        if ride is None:
            self._gait.launch(self._capsule.velocity)
        elif ride is not self._ride:
            self._drop_ropes()
            self._gait = Gait(self.settings)
        self._ride = ride

    def move(self, direction: Point | LVecBase2f, camera: NodePath | None = None) -> None:
        """Run along a world vector until told otherwise; a length of 1 is full speed.

        With a camera, `direction` is (right, forward), as a stick gives it.
        """
        self._check_present()
        up = self._capsule.up
        if camera is None:
            wish = checked_point("direction", direction)
        else:
            x, y = np.clip(vector("direction, with a camera,", direction, 2), -1, 1)
            view = checked_path("camera", camera).get_quat(NodePath())
            right = unit(across(as_vector(view.get_right()), up))
            wish = right * x + cross(up, right) * y
        self._wish = capped(across(across(wish, up), self._capsule.plane), 1.0)

    def jump(self) -> None:
        """Jump now, or on landing within `jump_buffer`. On a rope, let go."""
        self._check_present()
        if self._ride:
            self._ride.jump()
        else:
            self._gait.ask_jump()

    def end_jump(self) -> None:
        """Cut a rising jump short, as when its key comes up."""
        self._check_present()
        self._gait.cut_jump()

    def climb(self, rate: float) -> None:
        """On a rope, go up (1) or down (-1) until told otherwise."""
        self._check_present()
        self._climb = min(max(number("rate", rate), -1.0), 1.0)

    def teleport(self, position: Point) -> None:
        """Let go of any rope, and put the feet at a point, at rest."""
        self._check_present()
        feet = checked_point("position", position)
        self._drop_ropes()
        self._capsule.place(feet)
        self._capsule.velocity = ZERO
        self._legs.carry(None)
        self._gait = Gait(self.settings)

    def remove(self) -> None:
        """Take it out of the world and the scene. Closing the world does this too."""
        self._capsule.remove()

    def _drop_ropes(self) -> None:
        if self._ride:
            self._ride.release()

    def _before_step(self, world: World) -> None:
        if self._ride:
            self._ride.pump(self.wish)
            self._ride.climb(self._climb)

    def _launch(self, velocity: Vector) -> None:
        self._capsule.velocity = velocity
        self._gait.launch(self._capsule.velocity)

    def _solve(self) -> None:
        capsule, gait, settings = self._capsule, self._gait, self.settings
        capsule.stand_up()
        velocity, h = capsule.velocity, self._world.step_size
        above = settings.step_height + gait.sunk + 0.01
        below = settings.step_height + 0.01 + (norm(velocity) + norm(capsule.gravity) * h) * h
        footing = self._legs.find(above, below, settings.max_slope)
        carry = self._legs.carry(footing)
        ground = Ground(footing.gap, footing.normal, carry) if footing else None
        walls = [as_vector(hit.normal) for hit in capsule.touching()]
        if footing and footing.bank is not None:
            walls.append(footing.bank)
        walls = [unit(across(wall, capsule.plane)) for wall in walls]
        now = Moment(h, capsule.up, capsule.gravity, ground, walls, self._wish, *self._control())
        velocity = gait.step(velocity, now)
        if not self.riding:
            velocity = gait.cap(self._swing(velocity, now), now)
        capsule.velocity = velocity
        capsule.guard()
        if footing and gait.grounded:
            self._legs.press(footing)

    def _control(self) -> tuple[bool, bool, bool]:
        """Whether it runs, steers and clings in this step: see `Moment`."""
        return (not self.riding,) * 3

    def _swing(self, velocity: Vector, now: Moment) -> Vector:
        """A subclass's say in the velocity."""
        return velocity

    def _after_step(self, world: World) -> None:
        capsule, gait = self._capsule, self._gait
        if gait.lift.any():
            capsule.velocity = gait.unlifted(capsule.velocity, capsule.up)
        capsule.keep_in_plane()
        travel = capsule.velocity - (gait.carry if gait.grounded else ZERO)
        share = closing(world.step_size, self.settings.turn_time)
        if gait.grounded and self._legs.yaw and not capsule.plane.any():
            self._figure.swivel(self._legs.yaw)
        self._figure.turn(travel, self._wish, self._lean(), share)
        if gait.landed is not None:
            world._impl.events.post(self.on_landed, self, gait.landed)
        if gait.jumped:
            world._impl.events.post(self.on_jumped, self)

    def _lean(self) -> Vector:
        """The way that the model's head should point: up any rope that it hangs on."""
        if self._ride is None:
            return self._capsule.up
        return unit(as_vector(self._ride.pivot) - self._capsule.centre)

    def _show(self, world: World) -> None:
        self._figure.show()

    def _gone(self) -> None:
        self._drop_ropes()
        self._world.before_step.disconnect(self._before_step)
        self._world.on_step.disconnect(self._after_step)
        self._world.on_frame.disconnect(self._show)

    def _check_present(self) -> None:
        if not self._capsule.alive:
            raise FollowRigError(f"{self!r} has been removed")

    def _checked(self, settings: object) -> WalkerSettings:
        kind = self._kind_of_settings
        if settings is not None and not isinstance(settings, kind):
            raise FollowRigError(f"settings must be {kind.__name__}, not {settings!r}")
        return settings or kind()

    def _change_settings(self, given: object) -> None:
        self._check_present()
        settings = self._checked(given)
        for name in BODY_SETTINGS:
            old, new = getattr(self.settings, name), getattr(settings, name)
            if old != new:
                raise FollowRigError(f"{name} is built into the body: it is {old:g}, not {new:g}")
        self._gait.settings = settings


def checked_point(name: str, value: object) -> Vector:
    point = as_vector(vector(name, value))
    if norm(point) > FARTHEST:
        raise FollowRigError(f"{name} must be no longer than {FARTHEST:g}, not {value!r}")
    return point
