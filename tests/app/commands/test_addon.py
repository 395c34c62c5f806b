"""`followrig addon`. What it writes is tested in Blender, in tests/app/addon/."""

import ast
import zipfile

import pytest
from support.programs import followrig, refusal

from followrig.app import cli


def test_the_zip_is_one_package_that_needs_nothing_else_of_followrig(tmp_path):
    assert cli.main(["addon", "-o", str(tmp_path / "a.zip")]) == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        names = archive.namelist()
        trees = [ast.parse(archive.read(name)) for name in names if name.endswith(".py")]
    assert {name.partition("/")[0] for name in names} == {"followrig_blender"}
    nodes = [node for tree in trees for node in ast.walk(tree)]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    assert "followrig" not in {module.partition(".")[0] for module in modules}


@pytest.mark.slow
def test_a_bad_name_gets_one_line(tmp_path):
    assert "must end in .zip" in refusal(followrig("addon", "-o", tmp_path / "a.py"))
    assert "cannot write" in refusal(followrig("addon", "-o", tmp_path / "absent" / "a.zip"))
