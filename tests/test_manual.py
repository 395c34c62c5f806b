"""Every complete program in the manual runs, and every link in it leads somewhere."""

import re

import pytest
from support.programs import REPO, python

from followrig.base.events import Event
from followrig.character.grapple.aiming import Aim
from followrig.targets.target import Target

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
PROGRAMS = {
    f"{page.stem}-{name}": source
    for page in PAGES
    for source, name in re.findall(
        r"```python\n(# (\w+\.py)\n.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    )
}


@pytest.mark.sweep(4)
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs(name, tmp_path):
    # Programs name their files from the top of a clone, and some write pictures.
    (tmp_path / "docs").symlink_to(REPO / "docs", target_is_directory=True)
    (tmp_path / "models").symlink_to(REPO / "models", target_is_directory=True)
    program = tmp_path / name
    program.write_text(PROGRAMS[name], encoding="utf-8")
    result = python(program, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "FollowRigWarning" not in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("kind", [Aim, Event, Target])
def test_every_member_of_what_users_only_receive_is_shown(kind):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    members = {*dir(kind), *getattr(kind, "__annotations__", ())} - {*dir(tuple)}
    shown = re.findall(r"`(?:\w*\.)?(\w+)[`(]", manual)
    assert {member for member in members if not member.startswith("_")} <= {*shown}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_importing_the_package_opens_nothing_and_changes_no_setting():
    source = """
import sys
from panda3d.core import ConfigPageManager
pages = ConfigPageManager.get_global_ptr().get_num_explicit_pages()
import followrig
followrig.World().step()
assert ConfigPageManager.get_global_ptr().get_num_explicit_pages() == pages
assert "direct.showbase.ShowBase" not in sys.modules
"""
    result = python("-c", source)
    assert (result.returncode, result.stderr) == (0, "")
