"""`RagdollSetup`: how an Actor is cut into bodies, as a value that can be saved."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

from direct.actor.Actor import Actor

from followrig.base.checks import choice, number
from followrig.base.errors import FollowRigError
from followrig.formats.fields import Fields
from followrig.formats.files import as_path, read_file, write_atomically
from followrig.ragdoll.setup.fitting import Fitting
from followrig.ragdoll.setup.parts import (
    Part,
    checked_amount,
    checked_axes,
    checked_limits,
    checked_points,
)
from followrig.ragdoll.setup.survey import scale_of, survey
from followrig.skeleton.skeleton import Skeleton

FORMAT, VERSION = "followrig ragdoll", 1
DEFAULT_MASS = 70.0


class RagdollSetup:
    """A ragdoll's colliders, masses and limits. Get one from `fit`, `load` or `Ragdoll.setup`."""

    def __init__(self) -> None:
        raise FollowRigError("make a RagdollSetup with RagdollSetup.fit or RagdollSetup.load")

    _parts: tuple[Part, ...]
    _size: float
    _scale: float
    """Of the Actor that it was fitted to. Lengths grow with an Actor that is scaled otherwise."""

    @classmethod
    def fit(
        cls,
        actor: Actor,
        *,
        mass: float = DEFAULT_MASS,
        margin: float | None = None,
        joints: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> Self:
        """Fit an Actor's skin and clips. `joints` overrides choices, by joint name."""
        skeleton = Skeleton.of(actor)
        mass, scale = checked_amount("mass", mass), scale_of(skeleton)
        margin = None if margin is None else number("margin", margin, 0, 180)
        overrides = _checked_overrides(skeleton, {} if joints is None else joints)
        fitting = Fitting(survey(skeleton), overrides)
        return cls._of(fitting.parts(mass, margin), fitting.size, scale)

    @classmethod
    def load(cls, path: Any) -> Self:
        """Read a file that `save` wrote."""
        file = as_path(path)
        content = read_file(file)
        try:
            return cls._from_json(Fields(json.loads(content)))
        except (FollowRigError, ValueError, OverflowError, RecursionError) as error:
            raise FollowRigError(f"{file.name} is not a ragdoll set-up: {error}") from None

    def save(self, path: Any) -> None:
        """Write it as JSON, with one line for each value so that it can be edited."""
        head = {"format": FORMAT, "version": VERSION, "size": self._size, "scale": self._scale}
        parts = ",\n".join(f"    {{\n{_lines(vars(part), 6)}\n    }}" for part in self._parts)
        text = f'{{\n{_lines(head, 2)},\n  "parts": [\n{parts}\n  ]\n}}\n'
        write_atomically(as_path(path), text.encode())

    @property
    def masses(self) -> dict[str, float]:
        """Kilograms, for each joint that has a body."""
        return {part.joint: part.mass for part in self._parts}

    @property
    def limits(self) -> dict[str, list[list[float]]]:
        """Three (low, high) ranges in degrees, for each joint between two bodies."""
        return {part.joint: part.limits.tolist() for part in self._parts if part.parent is not None}

    @classmethod
    def _of(cls, parts: tuple[Part, ...], size: float, scale: float) -> Self:
        setup = cls.__new__(cls)
        setup._parts, setup._size, setup._scale = parts, size, scale
        return setup

    def _resized(self, scale: float, mass: float | None) -> Self:
        longer = scale / self._scale
        heavier = 1.0 if mass is None else mass / sum(self.masses.values())
        parts = tuple(
            replace(p, mass=p.mass * heavier, points=p.points * longer, radius=p.radius * longer)
            for p in self._parts
        )
        return self._of(parts, self._size * longer, scale)

    @classmethod
    def _from_json(cls, root: Fields) -> Self:
        root.choice("format", (FORMAT,))
        if root.integer("version", low=1) > VERSION:
            raise root.wrong("version", f"{VERSION}, or followrig must be updated")
        parts: dict[str, Part] = {}
        for item in root.children("parts"):
            part = _read_part(item, parts)
            parts[part.joint] = part
        if not parts:
            raise root.wrong("parts", "a list of at least one part")
        size, scale = (checked_amount(key, root.data.get(key)) for key in ("size", "scale"))
        return cls._of(tuple(parts.values()), size, scale)


def _lines(values: Mapping[str, Any], indent: int) -> str:
    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())

    return ",\n".join(f'{" " * indent}"{key}": {text(value)}' for key, value in values.items())


def _read_part(item: Fields, earlier: dict[str, Part]) -> Part:
    def checked(key: str, check: Callable[[str, Any], Any]) -> Any:
        return check(item.at(key), item.data.get(key))

    joint = item.text("joint")
    if joint in earlier:
        raise item.wrong("joint", "a joint that no other part has")
    if not earlier and "parent" in item:
        raise item.wrong("parent", "null for the first part")
    through = item.array("passes_through")
    return Part(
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


def _checked_overrides(skeleton: Skeleton, joints: object) -> dict[int, dict[str, Any]]:
    def mapping(name: str, value: object) -> Mapping[Any, Any]:
        if not isinstance(value, Mapping):
            raise FollowRigError(f"{name} must be a dict, not {value!r}")
        return value

    def flag(name: str, value: object) -> bool:
        if not isinstance(value, bool):
            raise FollowRigError(f"{name} must be True or False, not {value!r}")
        return value

    checks: dict[str, Callable[[str, Any], Any]] = {
        "body": flag,
        "mass": checked_amount,
        "points": checked_points,
        "radius": checked_amount,
        "limits": checked_limits,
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
