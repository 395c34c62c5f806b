"""A name or a path may hold any character, and stays text at each way out."""

import json
import os
import unicodedata
import warnings
from xml.etree import ElementTree

import pytest
from support.programs import followrig, refusal, run_source
from support.wired import Scene

from followrig import FollowRigError, load_actor, load_rig
from followrig.app import cli
from followrig.base.text import printable

NAME = "_Д$x^$\1red\1\x1b[2J\x9b\u202e\nwarning: made up"
SHOWN = r"_Д$x^$\x01red\x01\x1b[2J\x9b\u202e\nwarning: made up"
STEM = os.fsdecode(b"\xff\x1b\n") + "扉"  # It is not even UTF-8.


@pytest.fixture
def door(tmp_path):
    """The name is on a follower, its target, a blocker, the clip and a misspelt property."""
    scene = Scene()
    scene.add_clip(NAME)
    scene.move(scene.empty(f"{NAME} path"), [0, 0.2], [(0, 0, 0), (1, 0, 0)])
    scene.box(NAME, mass=10, follow_target=f"{NAME} path", **{f"follow_{NAME}": 1})
    scene.box(f"{NAME} wall", (1.2, 0, 0), mass=0)
    return scene.save(tmp_path / f"{STEM}.glb")


def assert_text(output):
    kinds = {unicodedata.category(letter) for letter in output.replace("\n", "")}
    assert not kinds & {"Cc", "Cf", "Cs"}
    assert "\nwarning: made up" not in output


def test_only_what_would_act_is_escaped():
    assert printable(NAME) == printable(SHOWN) == SHOWN
    for name in ("扉\u3000A", "می\u200cرود", "C:\\é\xa0'x'", "👩\u200d🚀"):
        assert printable(name) == name


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_check_and_bake_print_it_in_any_code_page(door, encoding):
    shown = SHOWN.encode(encoding, "backslashreplace").decode(encoding)
    for command in (["check"], ["bake", "-o", door.with_suffix(".baked.glb")]):
        result = followrig(*command, door, PYTHONIOENCODING=encoding)
        assert result.returncode == 0, result.stderr
        assert_text(result.stdout + result.stderr)
        assert r"\udcff\x1b\n" in result.stdout
        assert command[0] == "bake" or f"\n{shown} follows {shown} path\n" in result.stdout


def test_json_has_the_name_itself(door, capsys):
    assert cli.main(["check", str(door), "--json"]) == 0
    printed = capsys.readouterr().out
    report = json.loads(printed)
    assert printed.isascii()
    assert report["followers"][0]["name"] == report["findings"][0]["name"] == NAME


@pytest.mark.sweep(1)
@pytest.mark.parametrize("suffix", [".svg", ".png", ".pdf"])
def test_a_plot_is_valid_and_has_every_glyph(door, capsys, suffix):
    plot = door.with_suffix(suffix)
    assert cli.main(["check", str(door), "--plot", str(plot)]) == 0
    assert not capsys.readouterr().err
    if suffix == ".svg":
        ElementTree.fromstring(plot.read_bytes())
        assert r"<!-- _Д$x^$\x01red" in plot.read_text(encoding="utf-8")


def test_errors_and_warnings_are_one_line(door, world):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rig = load_rig(world, door)
        load_actor(door)
    with pytest.raises(FollowRigError) as error:
        rig.body(f"{NAME} path")
    assert caught
    for said in (error.value, repr(rig), *(warning.message for warning in caught)):
        assert str(said).isprintable()
    assert_text(refusal(followrig("check", door, NAME)))


@pytest.mark.slow
def test_the_viewer_and_the_stage_draw_it(door):
    source = f"""
        import warnings
        from pathlib import Path
        from followrig import Stage
        from followrig.app.viewer.controls import Viewer
        from followrig.app.viewer.session import Session

        warnings.simplefilter("ignore")
        name, path = {NAME!a}, Path({str(door)!a})
        with Session(path) as session, Stage(name, headless=True, software=True) as stage:
            Viewer(stage, session)
            stage.help(name, name)
            stage.run(0.05, screenshot=path.with_suffix(".png"))
            labels = stage.base.render2d.find_all_matches("**/+TextNode")
            print(ascii([label.node().text for label in labels]))
    """
    texts = eval(run_source(source))
    texts = [text.replace("\1followrig-accent\1", "").replace("\2", "") for text in texts]
    assert_text("".join(texts).replace("\nwarning", " "))  # Key help may have several lines.
    drawn = SHOWN.replace("Д", r"\u0414")  # Panda3D's font has no Cyrillic.
    assert sum(drawn[:15] in text for text in texts) == 4  # status, help, clip and follower
    assert any(f"\n{drawn}: " in text for text in texts)
    assert door.with_suffix(".png").stat().st_size


@pytest.mark.parametrize(
    "words",
    [
        ["bake", "FILE", "-o", "kept.glb"],
        ["check", "FILE", "--plot", "kept.png"],
        ["view", "FILE", "--screenshot", "kept.png"],
        ["view", "FILE", "--record", "kept.gif"],
        ["addon", "-o", "kept.zip"],
    ],
    ids=lambda words: words[0] + words[-2],
)
def test_a_read_only_file_is_refused(door, capsys, words):
    kept = door.with_name(words[-1])
    kept.write_text("mine")
    kept.chmod(0o444)
    assert cli.main([*(word.replace("FILE", str(door)) for word in words[:-1]), str(kept)]) == 1
    assert "it is read-only" in capsys.readouterr().err
    assert kept.read_text() == "mine"
