"""Every touch of the disk: paths, URIs, bounded reads and atomic writes."""

import base64
import os
import re
import shutil
import stat
import unicodedata
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from followrig.base.errors import FollowRigError
from followrig.formats.fields import quote
from followrig.formats.limits import MAX_BYTES

_SCHEME_OR_ROOT = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]*:|/)")


def as_path(path: Any) -> Path:
    """A `str`, `Path` or Panda3D `Filename` as a `Path`."""
    try:
        return Path(path.to_os_specific() if hasattr(path, "to_os_specific") else os.fsdecode(path))
    except TypeError:
        raise FollowRigError(f"a path must be a str, Path or Filename, not {path!r}") from None


class FileSystem:
    """The disk. A subclass can add files that are kept elsewhere, such as in an archive."""

    def find(self, path: Path) -> Path:
        """The absolute name of what a path leads to, with links followed."""
        return Path(os.path.realpath(path))

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for some bad names

    def read(self, path: Path, max_bytes: int | None = None) -> bytes:
        """A regular file's bytes, or its first `max_bytes`. A device or a pipe is never opened."""
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
                raise FollowRigError(f"{str(path)!r} is {kind}, not a file")
            size = readable_size(path, status.st_size, max_bytes)
            with path.open("rb") as file:
                return file.read(size)
        except (OSError, ValueError) as error:
            raise FollowRigError(f"cannot read {quote(str(path))}: {_cause(error)}") from None


DISK = FileSystem()


def readable_size(path: Path, size: int, max_bytes: int | None) -> int:
    size = size if max_bytes is None else min(max_bytes, size)
    if size > MAX_BYTES:
        raise FollowRigError(f"{str(path)!r} has {size:,} bytes; the limit is {MAX_BYTES:,}")
    return size


def check_writable(path: Path) -> None:
    """Refuses a path where no file can be written, or where one must not be replaced."""
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        cause = f"there is no folder {str(path.parent)!r}"
    elif os.path.lexists(real) and not real.is_file():
        cause = "it is a folder" if real.is_dir() else "it is not a regular file"
    # A rename ignores the permissions of the file it replaces, and so does `access` for root.
    elif real.exists() and not (os.access(real, os.W_OK) and real.stat().st_mode & 0o222):
        cause = "it is read-only"
    elif not os.access(real.parent, os.W_OK):
        cause = "its folder is read-only"
    else:
        return
    raise FollowRigError(f"cannot write {str(path)!r}: {cause}")


def write_atomically(path: Path, data: bytes) -> None:
    """Leaves at `path` either all of `data` or what was there before. A file that is replaced
    keeps its permissions, and a symbolic link to it stays a link."""
    try:
        check_writable(path)
        real = Path(os.path.realpath(path))
        scratch = real.parent / f".{uuid.uuid4().hex}.tmp"
        file = scratch.open("xb")
        try:
            with file:
                if real.exists():
                    shutil.copymode(real, scratch)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(real)
        finally:
            scratch.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        raise FollowRigError(f"cannot write {str(path)!r}: {_cause(error)}") from None


def is_embedded(uri: str) -> bool:
    return uri[:5].lower() == "data:"


def resolve_uri(files: FileSystem, model: Path, uri: str, place: str) -> Path:
    """The regular file that a relative `uri` in the file `model` names, with links followed."""
    folder = files.find(model.parent)
    # Exporters differ on percent-encoding, and file systems on how accents are composed.
    decoded = unquote(uri)
    spellings = [decoded, uri, *(unicodedata.normalize(f, decoded) for f in ("NFC", "NFD"))]
    for spelling in dict.fromkeys(s.replace("\\", "/") for s in spellings):
        climbs = Path(os.path.normpath(spelling)).parts.count("..")
        # Climbing all the way to the root is an absolute path by another spelling.
        if _SCHEME_OR_ROOT.match(spelling) or climbs >= max(2, len(folder.parents)):
            raise FollowRigError(
                f"{place} must be a path relative to the model, not {quote(uri)}:"
                " URLs and absolute paths are never opened"
            )
        try:
            path = files.find(folder / spelling)
        except (OSError, ValueError):
            continue
        if files.is_file(path):
            return path
        if os.path.lexists(path):
            raise FollowRigError(f"{place} names {quote(uri)}, which is not a regular file")
    raise FollowRigError(f"{place} names {quote(decoded)}, which is missing from {str(folder)!r}")


def read_uri(
    files: FileSystem, model: Path, uri: str, place: str, max_bytes: int | None = None
) -> bytes:
    """The bytes of an embedded `data:` URI, or of the file that a relative one names."""
    if not is_embedded(uri):
        return files.read(resolve_uri(files, model, uri, place), max_bytes)
    header, comma, payload = uri.partition(",")
    try:
        if comma:
            data = unquote_to_bytes(payload)
            if not header.lower().endswith(";base64"):
                return data
            data = data.translate(None, b" \t\r\n").rstrip(b"=")
            return base64.b64decode(data + b"=" * (-len(data) % 4), validate=True)
    except ValueError:
        pass
    raise FollowRigError(f"{place} is not a valid base64 data URI: {quote(uri)}")


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
