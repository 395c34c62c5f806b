"""The public surface, and the direction of imports. Run this file to rewrite the snapshot."""

import ast
import dataclasses
import enum
import inspect
import re
from pathlib import Path

import pytest

import followrig

REPO = Path(__file__).resolve().parent.parent
SNAPSHOT = REPO / "tests" / "public_api.txt"
LAYERS = ["errors", "events", "spatial", "formats", "animation", "control", "physics", "scene"]
LAYERS += ["rigs", "app", "__init__", "__main__"]
FIRST_USER = {
    "panda3d": "physics",
    "gltf": "scene",
    "direct.actor": "scene",
    **dict.fromkeys(["direct.showbase.ShowBase", "simplepbr", "PIL", "matplotlib", "tqdm"], "app"),
}


def signature(function):
    bare = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in bare.parameters.values()]
    kept = [p for p in parameters if p.name not in ("self", "cls")]
    return str(bare.replace(parameters=kept, return_annotation=bare.empty))


def attributes(kind):
    """Those that the class's own code assigns to `self`."""
    sources = (inspect.getsource(c) for c in kind.__mro__ if c.__module__.startswith("followrig"))
    return {
        node.attr
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", "") == "self"
    }


def describe(name):
    thing = getattr(followrig, name)
    if not inspect.isclass(thing):
        return [name + signature(thing)]
    if issubclass(thing, BaseException):
        return [f"{name} < {thing.__base__.__name__}"]
    if issubclass(thing, enum.Enum):
        return [name, *(f"{name}.{member.name} = {member.value!r}" for member in thing)]
    made_by_us = name == "Rig"
    lines = [name + ("" if made_by_us else signature(thing))]
    fields = (
        {f.name for f in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else set()
    )
    for member in sorted({*dir(thing), *attributes(thing), *fields}):
        if not member.startswith("_"):
            value = inspect.getattr_static(thing, member, None)
            if inspect.isroutine(value) and callable(getattr(thing, member)):
                lines.append(f"{name}.{member}{signature(getattr(thing, member))}")
            else:
                settable = isinstance(value, property) and value.fset
                lines.append(f"{name}.{member}{' (settable)' if settable else ''}")
    return lines


def surface():
    return [line for name in sorted(followrig.__all__) for line in describe(name)]


def imports(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_public_names_and_signatures_are_those_of_the_snapshot():
    assert surface() == SNAPSHOT.read_text(encoding="utf-8").splitlines()


def test_every_public_name_is_in_the_manual():
    manual = " ".join(page.read_text(encoding="utf-8") for page in (REPO / "docs").glob("*.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    names = {re.match(r"[\w.]+", line)[0] for line in surface()}
    assert sorted(name for name in names if name.split(".")[-1] not in words) == []


def test_a_folder_imports_only_from_those_above_it():
    wrong = []
    for path in (REPO / "followrig").rglob("*.py"):
        layer = LAYERS.index(path.relative_to(REPO / "followrig").parts[0].removesuffix(".py"))
        for name in imports(path):
            first = [
                user for start, user in FIRST_USER.items() if f"{name}.".startswith(f"{start}.")
            ]
            if name.startswith("followrig."):
                first = [name.split(".")[1]]
            if first and (first[0] not in LAYERS or LAYERS.index(first[0]) > layer):
                wrong.append(f"{path.relative_to(REPO)}: {name}")
    assert wrong == []


@pytest.mark.parametrize("path", sorted((REPO / "demos").glob("*.py")), ids=lambda path: path.stem)
def test_a_demo_uses_only_public_names(path):
    ours = {name for name in imports(path) if name.startswith("followrig")}
    assert ours <= {f"followrig.{name}" for name in followrig.__all__}
    assert not re.search(r"(?<!self)\._[a-z]", path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", encoding="utf-8")
