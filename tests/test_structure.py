"""The public surface, and the rules of the layout. Run this file to rewrite the snapshot."""

import ast
import collections
import dataclasses
import enum
import functools
import graphlib
import inspect
import re
import textwrap
from pathlib import Path

import pytest
from support.programs import run_source

import followrig
from followrig.base.events import event

REPO = Path(__file__).resolve().parent.parent
SNAPSHOT = REPO / "tests" / "public_api.txt"
PACKAGE = REPO / "followrig"
MODULES = {
    ".".join(path.relative_to(REPO).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}
WITHOUT_PANDA = {"base", "formats", "animation"}
ONLY_IN_APP = ("direct.showbase.ShowBase", "simplepbr", "matplotlib")
WORLD_EVENTS = {name for name, value in vars(followrig.World).items() if isinstance(value, event)}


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
    made_by_us = name in ("Joint", "Rig")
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


def names_shown(title, page):
    """The names in a page's code spans, with each member under its class, as "Tether.span".

    A member belongs to what stands before its dot: `Rig.time` or `rig.time`. A bare one belongs to
    the last class that began a heading, a line or a table's row in its section, or else to the
    class that the page is named after.
    """
    classes = {name.lower(): name for name in followrig.__all__ if name[0].isupper()}
    subject = topic = classes.get(title.replace("-", "")) or classes.get(title.removesuffix("s"))
    for line in re.sub(r"(?s)```.*?```", "", page).splitlines():
        opening = re.match(r"(?:#+ `?|\| `|`)(\w+)", line)
        if opening and opening[1] in classes.values():
            subject = opening[1]
        elif line.startswith("#"):
            subject = topic
        for name, member in re.findall(r"`(\w+)(?:\.(\w+))?[^`]*`", line):
            if name in followrig.__all__:
                yield name
            elif subject and not member:
                yield f"{subject}.{name}"
            if member and name.lower() in classes:
                yield f"{classes[name.lower()]}.{member}"
            elif member and subject and subject.lower().endswith(name):
                yield f"{subject}.{member}"  # `settings.replace`, under WalkerSettings


@functools.cache
def nodes(path):
    """Only the kinds that the tests look at, since every later test's collection walks them."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    kinds = ast.Import, ast.ImportFrom, ast.Attribute, ast.ClassDef
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def our_imports(module):
    """Public names taken from `followrig` itself serve annotations only, and do not count."""
    names = (name for name in imports(MODULES[module]) if name.startswith("followrig."))
    found = {name if name in MODULES else name.rpartition(".")[0] for name in names}
    return found.intersection(MODULES) - {"followrig"}  # A compiled twin is part of its module.


def folder_of(module):
    return f"{module}.".split(".")[1]


def import_table():
    """From the architecture page: all that each folder may import, directly or through another."""
    page = (REPO / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = {}
    for folder, allowed in re.findall(r"(?m)^\| `(\w+)/` \|[^|]*\|([^|]*)\|$", page):
        below = table if "all above" in allowed else re.findall(r"`(\w+)`", allowed)
        table[folder] = {"base", folder}.union(*(table[other] for other in below))
    return table


def attributes_used(module):
    return [node for node in nodes(MODULES[module]) if isinstance(node, ast.Attribute)]


def test_the_public_names_and_signatures_are_those_of_the_snapshot():
    assert surface() == SNAPSHOT.read_text(encoding="utf-8").splitlines()


def test_every_public_name_is_in_the_manual():
    pages = {path.stem: path.read_text(encoding="utf-8") for path in (REPO / "docs").glob("*.md")}
    shown = {name for title, page in pages.items() for name in names_shown(title, page)}
    missing = []
    for line in surface():
        name, dot, member = re.match(r"(\w+)(\.?)(\w*)", line).groups()
        thing = getattr(followrig, name)
        owners = [kind.__name__ for kind in thing.__mro__] if member else [name]
        if not any(owner + dot + member in shown for owner in owners):
            missing.append(name + dot + member)
    assert not missing, " ".join(missing)


def test_one_class_does_not_vouch_for_the_member_of_another():
    page = "### Rewind\n`span` and `Rig.time`\n\n`Tether(world)` has\n| `length`, `world.rate` |"
    members = {name for name in names_shown("ropes", page) if "." in name}
    assert members == {"Rewind.span", "Rig.time", "Tether.length", "World.rate"}


def test_every_public_class_has_an_example():
    things = (getattr(followrig, name) for name in followrig.__all__)
    examples = {
        kind.__name__: textwrap.dedent(kind.__doc__.rstrip().split("\n\n")[-1])
        for kind in things
        if inspect.isclass(kind)
    }
    assert [name for name, code in examples.items() if code.count("\n") < 2] == []
    for name, code in examples.items():
        compile(code, name, "exec")


def test_a_folder_imports_only_what_the_table_allows():
    table = import_table()
    assert set(table) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    wrong = [
        f"{module}: {other}"
        for module in MODULES
        if folder_of(module) in table
        for other in our_imports(module)
        if folder_of(other) not in table[folder_of(module)]
    ]
    assert wrong == []


def test_the_architecture_page_names_only_what_exists():
    page = (REPO / "docs" / "architecture.md").read_text(encoding="utf-8")
    files = [*PACKAGE.rglob("*"), *REPO.glob("*"), *REPO.glob("tests/**/*")]
    for name, member in re.findall(r"`([\w/]+\.(?:py|pyx|pxd))`(?:, `([\w.]+)`:)?", page):
        found = [path for path in files if path.as_posix().endswith(f"/{name}")]
        assert found, name
        for word in filter(None, member.split(".")):
            assert re.search(rf"(def|class) {word}\b", found[0].read_text(encoding="utf-8")), word


def test_planning_a_file_touches_no_world():
    running = ("followrig.rig.live", "followrig.world")
    planning = [module for module in MODULES if module.startswith("followrig.rig.plan")]
    assert [name for one in planning for name in our_imports(one) if name.startswith(running)] == []


def test_no_two_classes_have_one_name():
    homes = collections.defaultdict(list)
    for module, path in MODULES.items():
        for node in nodes(path):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_imports_have_no_cycles():
    graphlib.TopologicalSorter({module: our_imports(module) for module in MODULES}).prepare()


def test_the_maths_needs_no_panda3d_and_only_the_app_opens_windows():
    wrong = [
        f"{module}: {name}"
        for module, path in MODULES.items()
        for name in imports(path)
        if (folder_of(module) in WITHOUT_PANDA and name.startswith(("panda3d", "direct", "gltf")))
        or (folder_of(module) != "app" and name.startswith(ONLY_IN_APP))
    ]
    assert wrong == []


def test_nothing_reaches_into_the_private_members_of_another_object():
    wrong = [
        f"{module}: {ast.unparse(node)}"
        for module in MODULES
        for node in attributes_used(module)
        if re.fullmatch(r"_(?!_|impl$).*", node.attr)
        and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    assert wrong == []


def test_nothing_below_the_app_listens_to_the_events_of_a_world():
    wrong = [
        f"{module}: {ast.unparse(node)}"
        for module in MODULES
        if folder_of(module) != "app"
        for node in attributes_used(module)
        if node.attr == "connect" and getattr(node.value, "attr", "") in WORLD_EVENTS
    ]
    assert wrong == []


def test_importing_the_package_loads_none_of_the_app():
    listing = "import sys, followrig; print([m for m in sys.modules if 'followrig.app' in m])"
    assert run_source(listing).strip() == "[]"


def test_the_tests_mirror_the_package():
    folders = {path.parent.relative_to(REPO / "tests") for path in REPO.glob("tests/**/test_*.py")}
    assert [f for f in folders if not ((PACKAGE / f).is_dir() or (REPO / f).is_dir())] == []


@pytest.mark.parametrize("path", sorted((REPO / "demos").glob("*.py")), ids=lambda path: path.stem)
def test_a_demo_uses_only_public_names(path):
    ours = {name for name in imports(path) if name.startswith("followrig")}
    assert ours <= {f"followrig.{name}" for name in followrig.__all__}
    assert not re.search(r"(?<!self)\._[a-z]", path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", encoding="utf-8")
