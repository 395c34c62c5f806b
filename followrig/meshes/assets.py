"""Reads files as Panda3D's own loader would: along the model-path, and through the virtual
file system, so that those in a mounted Multifile are found."""

import os
from pathlib import Path
from typing import Any

from panda3d.core import Filename, StreamReader, VirtualFile, VirtualFileSystem, get_model_path

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.files import FileSystem, as_path, readable_size
from followrig.formats.reader import read_gltf


class VirtualFiles(FileSystem):
    """What is mounted, and the disk under it."""

    def find(self, path: Path) -> Path:
        spelt = Path(os.path.normpath(path.absolute()))
        real = super().find(path)
        # A mount point goes by its spelling, whatever links the disk has along that path.
        return spelt if not os.path.lexists(real) and _entry(spelt) else real

    def is_file(self, path: Path) -> bool:
        entry = _entry(path)
        return entry.is_regular_file() if entry else super().is_file(path)

    def read(self, path: Path, most: int | None = None) -> bytes:
        entry = _entry(path)
        stream = entry.open_read_file(False) if entry and entry.is_regular_file() else None
        if entry is None or stream is None:
            return super().read(path, most)  # which words the cause
        try:
            size = readable_size(path, entry.get_file_size(stream), most)
            data = StreamReader(stream, False).extract_bytes(size)
        finally:
            entry.close_read_file(stream)
        if len(data) < size:
            raise FollowRigError(f"cannot read {str(path)!r}: it is damaged or cut short")
        return data


VIRTUAL_FILES = VirtualFiles()


def read_model(path: Any) -> Document:
    return read_gltf(find_asset(path), VIRTUAL_FILES)


def read_asset(path: Any) -> bytes:
    return VIRTUAL_FILES.read(find_asset(path))


def find_asset(path: Any) -> Path:
    """The path itself or, if it is relative and leads nowhere, where the model-path has it."""
    given = as_path(path)
    folders = [] if given.is_absolute() else get_model_path().get_directories()
    places = (given, *(as_path(folder) / given for folder in folders))
    return next(filter(VIRTUAL_FILES.is_file, places), given)


def _entry(path: Path) -> VirtualFile | None:
    try:
        name = Filename.binary_filename(Filename.from_os_specific(str(path)))
    except (TypeError, ValueError):  # Panda3D takes only valid Unicode
        return None
    entry = None if "\0" in str(path) else VirtualFileSystem.get_global_ptr().get_file(name, True)
    # For a missing "x" Panda3D offers "x.pz", whose size is not known before it is unpacked.
    return entry if entry and entry.get_filename().get_basename() == name.get_basename() else None
