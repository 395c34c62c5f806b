"""Saves what a window shows, as a picture or as an animated GIF."""

import io
from pathlib import Path
from typing import Any

from panda3d.core import GraphicsOutput, PNMImage, StringStream

from followrig.app.console import require
from followrig.base.errors import FollowRigError
from followrig.formats.files import check_writable, write_atomically

GIF_RATE = 20  # frames a second: GIF counts in hundredths, so this plays at its true speed
GIF_WIDTH = 800  # pixels, at most


def _check(path: Path, suffixes: tuple[str, ...]) -> Path:
    if path.suffix.lower() not in suffixes:
        raise FollowRigError(f"cannot save {str(path)!r}: it must end in {' or '.join(suffixes)}")
    check_writable(path)
    return path


def check_picture(path: Path) -> Path:
    """Raise now, before anything is played, if a picture could not be saved at `path`."""
    return _check(path, (".png", ".jpg", ".jpeg"))


def check_gif(path: Path) -> Path:
    """Raise now, before anything is played, if a GIF could not be saved at `path`."""
    require("PIL.Image", "recording a GIF")
    return _check(path, (".gif",))


def save_picture(window: GraphicsOutput, path: Path) -> None:
    image, encoded = PNMImage(), StringStream()
    window.get_screenshot(image)
    image.remove_alpha()
    if not image.write(encoded, f"picture{path.suffix.lower()}"):
        raise FollowRigError(f"cannot save {str(path)!r}")
    write_atomically(path, encoded.data)


class Recording:
    """The frames of a GIF, held at a byte a pixel until `save`."""

    def __init__(self, path: Path) -> None:
        self._path = check_gif(path)
        self._frames: list[Any] = []

    def add(self, window: GraphicsOutput) -> None:
        from PIL import Image

        shot = window.get_screenshot()
        size = (shot.get_x_size(), shot.get_y_size())
        pixels = bytes(memoryview(shot.get_ram_image_as("RGB")))  # type: ignore[arg-type]
        image = Image.frombytes("RGB", size, pixels, "raw", "RGB", 0, -1)  # rows run upward
        if self._frames:
            # One palette throughout: still parts do not flicker, and so cost no bytes.
            first = self._frames[0]
            image = image.resize(first.size, Image.Resampling.BOX)
            self._frames.append(image.quantize(palette=first, dither=Image.Dither.NONE))
        else:
            image.thumbnail((GIF_WIDTH, GIF_WIDTH), Image.Resampling.BOX)
            palette = image.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
            self._frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE))

    def save(self) -> None:
        first, *rest = self._frames
        encoded = io.BytesIO()
        first.save(
            encoded, "GIF", save_all=True, append_images=rest, duration=1000 // GIF_RATE, loop=0
        )
        write_atomically(self._path, encoded.getvalue())
