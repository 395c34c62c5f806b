"""Files in Panda3D's virtual file system."""

import os
from pathlib import Path

import pytest
from panda3d.core import Filename, Multifile, VirtualFileSystem, get_model_path
from support.gltf_samples import save_gltf, split
from support.optimisers import sign

from followrig import FollowRigError, load_actor, load_rig
from followrig.formats.reader import read_gltf
from followrig.meshes.assets import find_asset, read_asset


@pytest.fixture(params=["multifile", "folder"])
def mounted(request, tmp_path):
    """A model whose buffer and texture are files of their own, mounted at /packed."""
    folder = tmp_path / "source"
    (folder / "models").mkdir(parents=True)
    root, binary = split(sign())
    root["buffers"][0]["uri"], root["images"] = "sign%20%C3%A9.bin", [{"uri": "../paint.png"}]
    save_gltf(folder / "models/sign.gltf", root)
    (folder / "models/sign é.bin").write_bytes(binary)
    (folder / "paint.png").write_bytes(read_gltf(sign().save(tmp_path / "a.glb")).image_bytes(0))
    (folder / "big.bin").write_bytes(bytes(range(256)) * 80_000)
    source = Filename.from_os_specific(str(folder))
    if request.param == "multifile":
        source, pack = Filename.from_os_specific(str(tmp_path / "a.mf")), Multifile()
        pack.open_write(source)
        for file in folder.rglob("*.*"):
            name = Filename.binary_filename(Filename.from_os_specific(str(file)))
            pack.add_subfile(file.relative_to(folder).as_posix(), name, 1)
        pack.close()
    system = VirtualFileSystem.get_global_ptr()
    assert system.mount(source, "/packed", system.MF_read_only)
    get_model_path().append_directory("/packed")
    yield
    get_model_path().clear_local_value()
    system.unmount_point("/packed")


@pytest.mark.filterwarnings("error")
def test_a_model_loads_with_its_buffer_and_texture(world, mounted):
    for path in ("models/sign.gltf", Filename("/packed/models/sign.gltf")):
        for model in (load_rig(world, path).root, load_actor(path)):
            assert [texture.get_x_size() for texture in model.find_all_textures()] == [16]


@pytest.mark.filterwarnings("error")
def test_a_mounted_model_loads_where_absolute_paths_gain_a_drive(world, mounted, monkeypatch):
    """As on Windows, where "/packed" is made absolute as "C:/packed"."""
    monkeypatch.setattr(Path, "absolute", lambda path: Path("/C:" + str(path).removeprefix("/C:")))
    root = load_rig(world, Filename("/packed/models/sign.gltf")).root
    assert [texture.get_x_size() for texture in root.find_all_textures()] == [16]


def test_a_relative_path_starts_from_the_present_folder(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.md").write_text(name)
        monkeypatch.chdir(tmp_path / name)
        assert read_asset("README.md") == read_asset(Filename("./README.md")) == name.encode()


def test_reads_are_whole_or_bounded_and_faults_are_named(mounted):
    assert read_asset("big.bin") == bytes(range(256)) * 80_000
    found, files = find_asset("big.bin")
    assert files.read(found, 3) == b"\0\1\2"
    for path in ("absent.glb", "/packed/models", "a\0b", "\ud800"):
        with pytest.raises(FollowRigError, match=r"cannot read"):
            read_asset(path)


def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.glb")
    with pytest.raises(FollowRigError, match="a device or a pipe"):
        read_asset(tmp_path / "pipe.glb")
