"""Reads and checks a file's custom properties. Nothing here touches a world."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from followrig.base.errors import FollowRigError, FollowRigWarning, nearest
from followrig.formats.document import Document
from followrig.formats.fields import quote
from followrig.rig.plan import schema
from followrig.rig.plan.node_names import NodeNames
from followrig.rig.plan.schema import AXES, KEYS, NUMBERS, PREFIX, SYNONYMS, VECTORS, in_game_axes
from followrig.rig.plan.values import to_choice, to_name, to_number, to_parts, word

_MAX_WARNINGS = 20
_DIRECTED = (schema.SURFACE_VELOCITY, schema.START_VELOCITY, schema.START_SPIN)
_EXPORT_HINT = (
    "If it is in the Blender scene, export with Include > Limit to > Selected Objects,"
    " Visible Objects and Renderable Objects turned off"
)


@dataclass
class Properties:
    """What one node asks for. Settings go by their plain keys, and vectors by component,
    along the game's axes. The nodes that they name are indices."""

    target: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    dials: dict[str, int] = field(default_factory=dict)
    """The node whose local X position is the setting."""
    channels: dict[str, str] = field(default_factory=dict)
    """The key of the pointer channel that animates the setting."""

    @property
    def keyed(self) -> list[str]:
        return [*self.dials, *self.channels]

    @property
    def wired(self) -> bool:
        """Whether these ask for a body."""
        return self.target is not None or "mass" in self.settings

    def has(self, key: str) -> bool:
        return key in self.settings or key in self.channels

    def flag(self, key: str) -> bool:
        return bool(self.settings.get(key, 0) >= 0.5)

    def group(self, *groups: schema.Group) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if KEYS[key].group in groups}


def read_properties(document: Document) -> dict[int, Properties]:
    """By node, for each node of the default scene that has any of followrig's properties."""
    return _PropertyReader(document).read()


def label(document: Document, node: int) -> str:
    """The file and the node, as a message names them."""
    name = document.names[node]
    return f"{document.path.name}: node {quote(name) if name else node}"


def warn(document: Document, node: int, message: str) -> None:
    warnings.warn(f"{label(document, node)} {message}", FollowRigWarning, stacklevel=2)


class _PropertyReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._unknown = 0

    def read(self) -> dict[int, Properties]:
        document = self._document
        for scene in document.json.get("scenes") or ():
            self._check_version(scene.get("extras"))
        found = {}
        for node in document.in_scene.nonzero()[0].tolist():
            properties = self._node(node)
            if properties.target is not None or properties.settings:
                found[node] = properties
        for clip in document.clips:
            for channel in clip.channels:
                if channel.key and channel.node in found:
                    self._pointer(channel.node, found[channel.node], channel.key)
        return found

    def _check_version(self, extras: object) -> None:
        for key, value in extras.items() if isinstance(extras, dict) else ():
            if word(key) == schema.VERSION_KEY and to_number(value) != schema.FORMAT_VERSION:
                raise FollowRigError(
                    f"{self._document.path.name}: {key} is {quote(value)}, but this followrig reads"
                    f" format version {schema.FORMAT_VERSION}: upgrade it"
                )

    def _node(self, node: int) -> Properties:
        extras = self._document.extras(node)
        self._check_version(extras)
        properties = Properties()
        seen: dict[str, tuple[str, object]] = {}
        # A whole vector goes first, so that a single component can override it.
        for given, value in sorted(extras.items(), key=lambda item: word(item[0]) not in VECTORS):
            key = word(given)
            if key not in KEYS:
                if key.startswith("follow") and self._unknown < _MAX_WARNINGS:
                    self._misspelt(node, given, key)
                continue
            if value is None or (KEYS[key].kind in ("node", "nodes") and value in ("", [])):
                continue  # This is an object field that was left empty in Blender.
            try:
                twin, other = seen.setdefault(key, (given, value))
                if twin != given and str(other).strip().lower() != str(value).strip().lower():
                    raise FollowRigError(f"that is ambiguous: {twin} is {quote(other)}")
                self._read(properties, node, key, value)
            except FollowRigError as error:
                fault = f"has {given.strip()} = {quote(value)}, but {error}"
                raise FollowRigError(f"{label(self._document, node)} {fault}") from None
        return properties

    def _misspelt(self, node: int, given: str, key: str) -> None:
        if key.startswith(PREFIX) or key.replace("_", "") in {k.replace("_", "") for k in KEYS}:
            self._unknown += 1
            text = f"has an unknown property {quote(given)}, which is ignored; the nearest is"
            warn(self._document, node, f"{text} {nearest(key, KEYS, 1)}")

    def _read(self, properties: Properties, node: int, key: str, value: object) -> None:
        if key == "follow_target":
            properties.target = self._target(node, value)
        elif KEYS[key].kind == "node":
            properties.settings[key] = self._node_named(node, value)
        elif KEYS[key].kind == "nodes":
            properties.settings[key] = tuple(self._node_named(node, v) for v in self._list(value))
        elif KEYS[key].choices:
            spelling = SYNONYMS.get(word(value), value) if isinstance(value, str) else value
            properties.settings[key] = to_choice(spelling, KEYS[key].choices)
        elif key in _DIRECTED and to_number(value):
            raise FollowRigError(f"it needs a direction: give three values, or set {key}_x")
        elif key in VECTORS:
            for axis, part in zip(AXES, to_parts(value), strict=True):
                self._number(properties, node, key + axis, part)
        else:
            self._number(properties, node, key, value)

    def _target(self, node: int, value: object) -> int:
        if not isinstance(value, str) or word(value) != "self":
            return self._node_named(node, value, "an object, an object's name, or self")
        other = self._names.find(value, node)
        if other not in (None, node) and self._document.names[other or 0] == value:
            raise FollowRigError(f"that is ambiguous: another node is named {value!r}")
        return node

    def _node_named(self, asker: int, value: object, wanted: str = "an object or its name") -> int:
        name = to_name(value)
        if name is None:
            raise FollowRigError(f"it must be {wanted}")
        found = self._names.find(name, asker)
        if found is None:
            raise FollowRigError(f"the file has no node of that name{self._advice(name)}")
        return found

    def _list(self, value: object) -> list[object]:
        """Blender cannot store a list of text, so names may also be typed with commas between."""
        if isinstance(value, str) and value not in self._names:
            return [name.strip(" '\"") for name in value.strip(" []").split(",") if name.strip()]
        return value if isinstance(value, list) else [value]

    def _number(self, properties: Properties, node: int, key: str, value: object) -> None:
        key = in_game_axes(key)
        low, high, unlimited = NUMBERS[key]
        result = to_number(value, flag=high == 1, unlimited=unlimited)
        name = to_name(value)
        dial = None if name is None or not KEYS[key].keyable else self._names.find(name, node)
        properties.dials.pop(key, None)
        if result is not None and dial in self._keyed:
            raise FollowRigError("that is ambiguous: it is also the name of an animated node")
        if result is None and dial is not None:
            properties.dials[key] = dial
            result = NUMBERS[key].clamp(float(self._document.translations[dial, 0]))
        if result is None or not low <= result <= high:
            wanted = "from 0 to 1" if high == 1 else "above 0" if low else "of at least 0"
            if low < 0:
                wanted = f"from {low:g} to {high:g}"
            elif result is not None and 1 < high < result:
                wanted = f"of at most {high:g}"
            dialled = name if result is None and KEYS[key].keyable else None
            advice = f" or a dial's name{self._advice(dialled)}" if dialled else ""
            raise FollowRigError(f"it must be a number {wanted}{advice}")
        properties.settings[key] = result

    def _pointer(self, node: int, properties: Properties, given: str) -> None:
        name, _, component = given.partition("/")
        key = word(name)
        if key in VECTORS and component in ("0", "1", "2"):
            keys = [key + AXES[int(component)]]
        else:
            keys = [] if component else [key + a for a in AXES] if key in VECTORS else [key]
        for key in map(in_game_axes, filter(KEYS.__contains__, keys)):
            if not KEYS[key].keyable:
                warn(self._document, node, f"has keys on {key}, which cannot be keyed")
            elif key not in properties.dials:
                properties.channels[key] = given

    def _advice(self, name: str) -> str:
        return f" (nearest: {nearest(name, self._document.names, 3)}). {_EXPORT_HINT}"

    @cached_property
    def _names(self) -> NodeNames:
        return NodeNames(self._document)

    @cached_property
    def _keyed(self) -> set[int]:
        channels = (channel for clip in self._document.clips for channel in clip.channels)
        return {channel.node for channel in channels if channel.property == "translation"}
