"""`RagdollSetup`: how an Actor is cut into bodies, as a value that can be saved."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from direct.actor.Actor import Actor

from followrig.base.axes import ALL_AXES, BLENDER
from followrig.base.checks import choice, flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.bullet.coordinates import game_axes
from followrig.formats.fields import JsonObject
from followrig.formats.files import as_path, write_atomically
from followrig.meshes.assets import read_asset
from followrig.ragdoll.setup.fitting import Fitting, Overrides
from followrig.ragdoll.setup.parts import (
    Blueprint,
    PartSetup,
    checked_amount,
    checked_axes,
    checked_limits,
    checked_points,
)
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.survey import fingerprint, present_pose, scale_of, survey

FORMAT, VERSION = "followrig ragdoll", 2
DEFAULT_MASS = 70.0


class RagdollSetup:
    """A ragdoll's colliders, masses and limits. Get one from `fit`, `load` or `Ragdoll.setup`.

    setup = RagdollSetup.fit(actor, mass=80, joints={"Head": {"mass": 6}})
    setup.save("hero.json")
    Ragdoll(world, actor, RagdollSetup.load("hero.json"))
    """

    _impl: Blueprint

    def __init__(self) -> None:
        raise FollowRigError("make a RagdollSetup with RagdollSetup.fit or RagdollSetup.load")

    @classmethod
    def fit(
        cls,
        actor: Actor,
        *,
        mass: float = DEFAULT_MASS,
        margin: float | None = None,
        joints: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> "RagdollSetup":
        """Fit an Actor's skin and clips. `joints` overrides choices, by joint name."""
        skeleton = Skeleton.of(actor)
        mass, scale = checked_amount("mass", mass), scale_of(skeleton)
        margin = None if margin is None else number("margin", margin, 0, 180)
        overrides = _checked_overrides(skeleton, {} if joints is None else joints)
        fitting = _fitting(skeleton, overrides)
        parts = fitting.parts(present_pose(skeleton), mass, margin)
        blueprint = Blueprint(parts, fitting.size, 1.0, BLENDER, fitting.front(parts[0].joint))
        return setup_of(blueprint.resized(scale, None).converted(game_axes()))

    @classmethod
    def load(cls, path: Any) -> "RagdollSetup":
        """Read a file that `save` wrote, found as a model would be."""
        file, content = as_path(path), read_asset(path)
        try:
            return setup_of(_from_json(JsonObject(json.loads(content))))
        except (FollowRigError, ValueError, OverflowError, RecursionError) as error:
            raise FollowRigError(f"{file.name} is not a ragdoll set-up: {error}") from None

    def save(self, path: Any) -> None:
        """Write it as JSON, with one line for each value so that it can be edited."""
        impl = self._impl
        head = {"format": FORMAT, "version": VERSION, "coordinate_system": impl.axes.name}
        head |= {"size": impl.size, "scale": impl.scale, "front": impl.front}
        parts = ",\n".join(f"    {{\n{_lines(vars(part), 6)}\n    }}" for part in impl.parts)
        text = f'{{\n{_lines(head, 2)},\n  "parts": [\n{parts}\n  ]\n}}\n'
        write_atomically(as_path(path), text.encode())

    @property
    def masses(self) -> dict[str, float]:
        """Kilograms, for each joint that has a body."""
        return {part.joint: part.mass for part in self._impl.parts}

    @property
    def limits(self) -> dict[str, list[list[float]]]:
        """Three (low, high) ranges in degrees, for each joint between two bodies."""
        return {part.joint: part.limits.tolist() for part in self._impl.parts[1:]}


def setup_of(blueprint: Blueprint) -> RagdollSetup:
    setup = RagdollSetup.__new__(RagdollSetup)
    setup._impl = blueprint
    return setup


def suited(setup: RagdollSetup, skeleton: Skeleton, mass: float | None) -> Blueprint:
    """For this Actor's scale, and this game's axes."""
    blueprint = setup._impl.resized(scale_of(skeleton), mass).converted(game_axes())
    if blueprint.front is None:
        root = skeleton.names[skeleton.index(blueprint.parts[0].joint)]
        front = BLENDER.to(game_axes()).vector(_fitting(skeleton, {}).front(root))
        return replace(blueprint, front=front)
    return blueprint


def _fitting(skeleton: Skeleton, overrides: Overrides) -> Fitting:
    """Characters that are alike share one."""
    likeness = fingerprint(skeleton)
    kept = (
        []
        if likeness is None
        else _slot(likeness, json.dumps(overrides, default=np.ndarray.tolist))
    )
    if not kept:
        kept.append(Fitting(survey(skeleton), overrides))
    return kept[0]


@lru_cache(maxsize=16)
def _slot(*key: Hashable) -> list[Fitting]:
    """Holds a result without keeping the Actor that it came from alive."""
    return []


def _from_json(root: JsonObject) -> Blueprint:
    root.choice("format", (FORMAT,))
    if (version := root.integer("version", low=1)) > VERSION:
        raise root.wrong("version", f"at most {VERSION}, or followrig must be updated")
    parts: dict[str, PartSetup] = {}
    for item in root.children("parts"):
        part = _read_part(item, parts)
        parts[part.joint] = part
    if not parts:
        raise root.wrong("parts", "a list of at least one part")
    size, scale = (checked_amount(key, root.data.get(key)) for key in ("size", "scale"))
    systems = {axes.name: axes for axes in ALL_AXES}
    axes = BLENDER if version == 1 else systems[root.choice("coordinate_system", systems)]
    front = np.array(vector("front", root.data["front"])) if "front" in root else None
    return Blueprint(tuple(parts.values()), size, scale, axes, front)


def _lines(values: Mapping[str, Any], indent: int) -> str:
    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())

    return ",\n".join(f'{" " * indent}"{key}": {text(value)}' for key, value in values.items())


def _read_part(item: JsonObject, earlier: dict[str, PartSetup]) -> PartSetup:
    def checked(key: str, check: Callable[[str, Any], Any]) -> Any:
        return check(item.at(key), item.data.get(key))

    joint = item.text("joint")
    if joint in earlier:
        raise item.wrong("joint", "a joint that no other part has")
    if not earlier and "parent" in item:
        raise item.wrong("parent", "null for the first part")
    through = item.array("passes_through")
    return PartSetup(
        joint,
        item.choice("parent", earlier) if earlier else None,
        checked("mass", checked_amount),
        checked("points", checked_points),
        checked("radius", checked_amount),
        checked("parent_axes", checked_axes),
        checked("axes", checked_axes),
        checked("limits", checked_limits),
        tuple(choice(item.at("passes_through"), name, earlier) for name in through),
    )


def _checked_overrides(skeleton: Skeleton, joints: object) -> Overrides:
    to, scale = game_axes().to(BLENDER), scale_of(skeleton)

    def mapping(name: str, value: object) -> Mapping[Any, Any]:
        if not isinstance(value, Mapping):
            raise FollowRigError(f"{name} must be a dict, not {value!r}")
        return value

    checks: dict[str, Callable[[str, Any], Any]] = {
        "body": flag,
        "mass": checked_amount,
        "points": lambda name, value: to.vector(checked_points(name, value)) / scale,
        "radius": lambda name, value: checked_amount(name, value) / scale,
        "limits": lambda name, value: (to.spin(np.eye(3)), checked_limits(name, value)),
        "margin": lambda name, value: number(name, value, 0, 180),
        "collides": lambda name, value: {
            skeleton.index(other): flag(name, on) for other, on in mapping(name, value).items()
        },
    }
    overrides = {}
    for joint, chosen in mapping("joints", joints).items():
        place = f"joints[{joint!r}]"
        overrides[skeleton.index(joint)] = {
            key: checks[choice(f"a key of {place}", key, checks)](f"{place}[{key!r}]", value)
            for key, value in mapping(place, chosen).items()
        }
    return overrides
