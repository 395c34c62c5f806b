"""`PlayerControls`: maps keyboard, mouse and gamepad onto a player's intents."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from direct.showbase.DirectObject import DirectObject
from panda3d.core import (
    ButtonHandle,
    ButtonRegistry,
    ButtonThrower,
    InputDevice,
    LPoint2f,
    LPoint3f,
    NodePath,
)

from followrig.base.checks import choice, number
from followrig.base.errors import FollowRigError
from followrig.character.grapple.aiming import find_lens
from followrig.character.grapple.player import GrapplePlayer
from followrig.character.walker import Walker
from followrig.world.world import TASK_SORT

PAD = "gamepad-"

BINDINGS: dict[str, tuple[str, ...]] = {
    "left": ("a", "arrow_left", "gamepad-left_x-"),
    "right": ("d", "arrow_right", "gamepad-left_x+"),
    "forward": ("w", "arrow_up", "gamepad-left_y+"),
    "back": ("s", "arrow_down", "gamepad-left_y-"),
    "jump": ("space", "gamepad-face_a"),
    "crouch": (),
    "fire": ("mouse1", "gamepad-right_trigger+"),
    "dash": ("mouse3", "gamepad-face_x"),
    "reel_in": ("e", "shift", "gamepad-rshoulder"),
    "reel_out": ("q", "gamepad-lshoulder"),
    "aim_left": ("gamepad-right_x-",),
    "aim_right": ("gamepad-right_x+",),
    "aim_up": ("gamepad-right_y+",),
    "aim_down": ("gamepad-right_y-",),
}

STICK_REACH = 0.6
"""Of half the window's height: how far from the player a stick puts the cursor."""

_numbers = itertools.count()


class PlayerControls:
    """Plays a `Walker` or a `GrapplePlayer` from a ShowBase's input, once a frame.

    The hook holds for as long as "fire" is held. `bindings` replaces the inputs of some actions.

        controls = PlayerControls(player, base)
        controls.bind("jump", "space", "gamepad-face_b")
        world.start()
    """

    def __init__(
        self,
        player: Walker,
        base: Any,
        bindings: Mapping[str, str | Iterable[str]] | None = None,
        *,
        camera: NodePath | None = None,
        dead_zone: float = 0.2,
    ) -> None:
        if not isinstance(player, Walker):
            raise FollowRigError(f"player must be a Walker or a GrapplePlayer, not {player!r}")
        if not hasattr(base, "taskMgr"):
            raise FollowRigError(f"base must be a ShowBase, not {base!r}")
        if not isinstance(bindings, Mapping | None):
            raise FollowRigError(f"bindings must map actions to inputs, not {bindings!r}")
        self._player, self._base = player, base
        self.camera: NodePath = base.cam if camera is None else camera
        if not isinstance(self.camera, NodePath):
            raise FollowRigError(f"camera must be a NodePath, not {self.camera!r}")
        self._dead_zone = number("dead_zone", dead_zone, 0, 0.9)
        self._bindings = dict(BINDINGS)
        for action, inputs in (bindings or {}).items():
            self.bind(action, *(inputs if isinstance(inputs, list | tuple | set) else [inputs]))
        self.enabled = True
        self.gamepad: InputDevice | None = None
        """The one to read. With None, it is the first that is plugged in."""
        self._down: set[str] = set()
        self._tapped: set[str] = set()
        self._held: set[str] = set()
        self._was_enabled, self._was_paused, self._on_pad = True, False, False
        self._mouse: LPoint2f | None = None

        name = f"followrig-controls-{next(_numbers)}"
        self._listener, self._thrower = DirectObject(), NodePath()
        if base.mouseWatcherNode is not None:
            # A thrower of our own, since ShowBase's renames "w" to "shift-w" while Shift is down.
            thrower = ButtonThrower(name)
            thrower.set_specific_flag(False)
            thrower.set_button_down_event(f"{name}-down")
            thrower.set_button_up_event(f"{name}-up")
            self._thrower = base.mouseWatcher.attach_new_node(thrower)
            self._listener.accept(f"{name}-down", self._press)
            self._listener.accept(f"{name}-up", self._down.discard)
        self._task = base.taskMgr.add(self._run, name, sort=TASK_SORT - 1)

    @property
    def bindings(self) -> dict[str, tuple[str, ...]]:
        """A copy of every action's inputs."""
        return dict(self._bindings)

    def bind(self, action: str, *inputs: str) -> None:
        """Give an action these inputs in place of its old ones, and take them from any other."""
        action = choice("an action", action, BINDINGS)
        for name in inputs:
            _check_input(name)
        for other, names in self._bindings.items():
            self._bindings[other] = tuple(name for name in names if name not in inputs)
        self._bindings[action] = inputs

    def remove(self) -> None:
        """Stop for good. Removing the player does this too."""
        self._task.remove()
        self._listener.ignore_all()
        self._thrower.remove_node()
        self.enabled = False
        self._update()

    def _press(self, button: str) -> None:
        self._down.add(button)
        self._tapped.add(button)

    def _run(self, task: Any) -> Any:
        if not self._player._impl.capsule.body.alive:
            self.remove()
            return task.done
        paused = self._player._impl.paused
        if self._was_paused or paused:
            self._tapped.clear()
        if not paused:
            self._update()
        self._was_paused = paused
        return task.cont

    def _update(self) -> None:
        player, was_enabled, self._was_enabled = self._player, self._was_enabled, self.enabled
        amounts = self._read()
        if not (player._impl.capsule.body.alive and (self.enabled or was_enabled)):
            return
        held = {action for action, amount in amounts.items() if amount > 0.5}
        # A button that came up and went down again between two frames counts as pressed anew.
        again = {a for a in held if self._tapped.intersection(self._bindings[a])}
        pressed, lifted = held - self._held | again, self._held - held
        self._held, self._tapped = held, set()
        if "crouch" in pressed | lifted:
            player.crouch("crouch" in held)
        if self._was_paused:
            pressed = set()  # These were for a menu.

        def axis(less: str, more: str) -> float:
            return amounts[more] - amounts[less]

        player.move((axis("left", "right"), axis("back", "forward")), self.camera)
        player.climb(axis("reel_out", "reel_in"))
        if "jump" in pressed:
            player.jump()
        elif "jump" in lifted:
            player.end_jump()
        if not isinstance(player, GrapplePlayer):
            return
        cursor = self._cursor(axis("aim_left", "aim_right"), axis("aim_down", "aim_up"))
        point = player.pick(self.camera, cursor)
        player.aim(point if self.enabled else None)
        if "fire" in pressed:
            player.fire(point)
        elif "fire" in lifted:
            player.release()
        if "dash" in pressed and cursor is None:
            ahead = player.wish if player.wish.length() else player.facing
            player.dash(player.body.get_pos(NodePath()) + ahead)
        elif "dash" in pressed:
            player.dash(player.pick(self.camera, cursor, assist=False))

    def _read(self) -> dict[str, float]:
        """How far each action is pressed, from 0 to 1."""
        if not self.enabled:
            self._tapped.clear()
            return dict.fromkeys(self._bindings, 0.0)
        pads = self._base.devices.get_devices(InputDevice.DeviceClass.gamepad)
        pad = self.gamepad or next(iter(pads), None)
        if pad is not None:
            pad.poll()

        def amount(name: str) -> float:
            if not name.startswith(PAD):
                return float(name in self._down or name in self._tapped)
            if pad is None or not pad.connected:
                return 0.0
            value = max(_pad_value(pad, name) - self._dead_zone, 0.0) / (1 - self._dead_zone)
            self._on_pad |= value > 0
            return min(value, 1.0)

        return {a: max(map(amount, names), default=0.0) for a, names in self._bindings.items()}

    def _cursor(self, x: float, y: float) -> LPoint2f | None:
        """A stick points from the player. The mouse counts unless a gamepad was used after it."""
        watcher = self._base.mouseWatcherNode
        mouse = LPoint2f(watcher.get_mouse()) if watcher and watcher.has_mouse() else None
        if mouse is not None and self._mouse is not None and mouse != self._mouse:
            self._on_pad = False
        self._mouse = mouse
        if not (x or y):
            return None if self._on_pad else mouse
        eye = find_lens(self.camera)
        lens, seen = eye.node().get_lens(), LPoint3f()
        lens.project(self._player.body.get_pos(eye), seen)
        return LPoint2f(
            seen.x + STICK_REACH * x / lens.get_aspect_ratio(), seen.y + STICK_REACH * y
        )


def _pad_value(pad: InputDevice, name: str) -> float:
    name = name.removeprefix(PAD)
    if name[-1] in "+-":
        value: float = pad.find_axis(InputDevice.Axis[name[:-1]]).value
        return value if name[-1] == "+" else -value
    return float(pad.find_button(ButtonRegistry.ptr().find_button(name)).pressed)


def _check_input(name: object) -> None:
    if isinstance(name, str):
        short = name.removeprefix(PAD)
        if (
            short != name
            and short[-1:] in ("+", "-")
            and short[:-1] in InputDevice.Axis.__members__
        ):
            return
        button = ButtonRegistry.ptr().find_button(short)
        if button != ButtonHandle.none() and button.name == short:
            return
    raise FollowRigError(
        f"no input named {name!r}; names are like 'a', 'space', 'mouse1', 'gamepad-face_a' "
        "and 'gamepad-left_x+'"
    )
