"""Reads files as Panda3D's own loader would: along the model-path, and through the virtual
file system, so that those in a mounted Multifile are found."""

import os
from pathlib import Path
from typing import Any

from panda3d.core import Filename, StreamReader, VirtualFile, VirtualFileSystem, get_model_path

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.files import DISK, FileSystem, as_path, readable_size
from followrig.formats.reader import read_gltf


class VirtualFiles(FileSystem):
    """What is mounted, and the disk under it, as seen from one file.

    That file's virtual name is kept as a `Filename`, and other paths are found relative to it.
    A `Path` cannot stand in, since on Windows it would put a drive before "/assets".
    """

    def __init__(self, name: Filename) -> None:
        self._folder = Filename(name.get_dirname())
        self.path = as_path(name).absolute()
        """What the reader and its messages call the file."""

    def find(self, path: Path) -> Path:
        spelt = Path(os.path.normpath(path.absolute()))
        real = super().find(path)
        # A mount point goes by its spelling, whatever links the disk has along that path.
        return spelt if not os.path.lexists(real) and self._entry(spelt) else real

    def is_file(self, path: Path) -> bool:
        entry = self._entry(path)
        return entry.is_regular_file() if entry else super().is_file(path)

    def read(self, path: Path, max_bytes: int | None = None) -> bytes:
        entry = self._entry(path)
        stream = entry.open_read_file(False) if entry and entry.is_regular_file() else None
        if entry is None or stream is None:
            return super().read(path, max_bytes)  # which words the cause
        try:
            size = readable_size(path, entry.get_file_size(stream), max_bytes)
            data = StreamReader(stream, False).extract_bytes(size)
        finally:
            entry.close_read_file(stream)
        if len(data) < size:
            raise FollowRigError(f"cannot read {str(path)!r}: it is damaged or cut short")
        return data

    def _entry(self, path: Path) -> VirtualFile | None:
        try:
            relative = _filename(Path(os.path.relpath(path, self.path.parent)))
        except ValueError:  # It is on another drive.
            return None
        return None if relative is None else _entry(Filename(self._folder, relative))


def read_model(path: Any) -> Document:
    return read_gltf(*find_asset(path))


def read_asset(path: Any) -> bytes:
    found, files = find_asset(path)
    return files.read(found)


def find_asset(path: Any) -> tuple[Path, FileSystem]:
    """Where a file is, and what to read it through. A relative path is tried in the process's
    folder, in the virtual file system's, and then along the model-path."""
    given = as_path(path)
    name = path if isinstance(path, Filename) else _filename(given)
    if name is None:
        return given, DISK
    places = [name]
    if name.is_local():
        here = _filename(Path.cwd()), VirtualFileSystem.get_global_ptr().get_cwd()
        folders = (*filter(None, here), *get_model_path().get_directories())
        places = [Filename(folder, name) for folder in folders]
    for place in places:
        if (entry := _entry(place)) and entry.is_regular_file():
            files = VirtualFiles(entry.get_filename())
            return files.path, files
    return given, DISK


def _filename(path: Path) -> Filename | None:
    try:
        return None if "\0" in str(path) else Filename.from_os_specific(str(path))
    except (TypeError, ValueError):  # Panda3D takes only valid Unicode.
        return None


def _entry(name: Filename) -> VirtualFile | None:
    name = Filename.binary_filename(name)
    name.standardize()
    entry = VirtualFileSystem.get_global_ptr().get_file(name, True)
    # For a missing "x" Panda3D offers "x.pz", whose size is not known before it is unpacked.
    return entry if entry and entry.get_filename().get_basename() == name.get_basename() else None
