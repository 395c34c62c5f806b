"""Every touch of the disk: paths, URIs, bounded reads and atomic writes."""

import base64
import os
import re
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


def read_file(path: Path, most: int | None = None) -> bytes:
    """A regular file's bytes, or its first `most`. A device or a pipe is never opened."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
            raise FollowRigError(f"{str(path)!r} is {kind}, not a file")
        size = status.st_size if most is None else min(most, status.st_size)
        if size > MAX_BYTES:
            raise FollowRigError(f"{str(path)!r} has {size:,} bytes; the limit is {MAX_BYTES:,}")
        with path.open("rb") as file:
            return file.read(size)
    except (OSError, ValueError) as error:
        raise FollowRigError(f"cannot read {quote(str(path))}: {_cause(error)}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Leaves at `path` either all of `data` or what was there before."""
    scratch = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if path.exists() and not path.is_file():
            raise FollowRigError(f"cannot write {str(path)!r}: it is not a regular file")
        file = scratch.open("xb")
        try:
            with file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        raise FollowRigError(f"cannot write {str(path)!r}: {_cause(error)}") from None


def is_embedded(uri: str) -> bool:
    return uri[:5].lower() == "data:"


def resolve_uri(model: Path, uri: str, place: str) -> Path:
    """The regular file that a relative `uri` in the file `model` names, with links followed."""
    folder = Path(os.path.realpath(model.parent))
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
            path = Path(os.path.realpath(folder / spelling))
            mode = path.stat().st_mode
        except (OSError, ValueError):
            continue
        if not stat.S_ISREG(mode):
            raise FollowRigError(f"{place} names {quote(uri)}, which is not a regular file")
        return path
    raise FollowRigError(f"{place} names {quote(decoded)}, which is missing from {str(folder)!r}")


def read_uri(model: Path, uri: str, place: str, most: int | None = None) -> bytes:
    """The bytes of an embedded `data:` URI, or of the file that a relative one names."""
    if not is_embedded(uri):
        return read_file(resolve_uri(model, uri, place), most)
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
