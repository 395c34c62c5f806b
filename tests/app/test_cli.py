"""The command line, as a user meets it."""

import shlex
import shutil
import sys

import pytest
from PIL import Image
from support.programs import REPO, followrig, python, refusal

from followrig import FollowRigError, model_path
from followrig.app import cli

QUICK = ("--seconds", 0.1, "--size", "160x90")
DEMOS = sorted(path.stem for path in (REPO / "demos").glob("[!_]*.py"))


@pytest.mark.parametrize("command", ["", *cli.COMMANDS, "demo follow"])
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main([*command.split(), "--help"])
    assert stop.value.code == 0
    _, _, example = capsys.readouterr().out.partition("\nexample")
    assert f"followrig {command}" in example


def test_the_list_has_every_demo_with_the_default_first(capsys):
    assert cli.main(["demo", "--list"]) == 0
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    assert lines[0][0] == "follow"
    assert sorted(name for name, summary in lines) == DEMOS


@pytest.mark.slow
def test_with_no_display_the_default_demo_saves_a_picture_and_says_where(tmp_path):
    result = followrig("demo", *QUICK, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert str(tmp_path / "followrig-follow.png") in result.stdout
    assert Image.open(tmp_path / "followrig-follow.png").size == (160, 90)


@pytest.mark.slow
def test_options_may_come_before_the_name(tmp_path):
    options = ("--software", "--record", "a b.gif", "follow", "--screenshot", "é.jpg")
    assert followrig("demo", *QUICK, *options, cwd=tmp_path).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b.gif", "é.jpg"]


@pytest.mark.slow
def test_a_copy_of_a_demo_runs_directly(tmp_path):
    shutil.copy(REPO / "demos" / "follow.py", tmp_path / "mine.py")
    assert python("mine.py", "--software", *QUICK, cwd=tmp_path).returncode == 0
    assert (tmp_path / "followrig-mine.png").exists()


def test_a_demo_gets_its_own_flags(tmp_path):
    (tmp_path / "own.py").write_text(
        "from followrig import run_demo\n"
        "flags = {'--auto-play': 'help', '--model FILE': 'help'}\n"
        "run_demo(lambda stage, **values: print(values), flags=flags)"
    )
    result = python("own.py", "--software", "--model", "x.glb", *QUICK, cwd=tmp_path)
    assert "{'auto_play': False, 'model': 'x.glb'}" in result.stdout


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "COMMAND"),
        ("dance", "'dance'"),
        ("demo folow", "follow"),
        ("demo --seconds nan", "'nan'"),
        ("demo follow --seconds -1", "'-1'"),
        ("demo --size 0x0", "'0x0'"),
        ("demo follow --fast", "--fast"),
        ("demo --screenshot nowhere/a.png", "no folder 'nowhere'"),
        ("demo --record a.mp4", ".gif"),
    ],
)
def test_bad_input_gets_one_line(words, cause, tmp_path):
    assert cause in refusal(followrig(*words.split(), cwd=tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_prints_a_command_for_this_python(tmp_path):
    source = (
        "import sys; sys.modules['PIL'] = None\n"
        "from followrig.app.cli import main\n"
        "sys.exit(main(['demo', '--record', 'a.gif']))"
    )
    command = refusal(python("-c", source, cwd=tmp_path)).partition("with: ")[2]
    assert shlex.split(command)[:5] == [sys.executable, "-m", "pip", "install", "pillow"]


def test_model_path_names_the_nearest_model():
    assert model_path("follow.glb").is_file()
    with pytest.raises(FollowRigError, match=r"nearest: 'follow\.glb'"):
        model_path("folow.glb")
