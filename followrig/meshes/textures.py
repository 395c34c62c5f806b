"""A glTF file's images as Panda3D textures, in a form that the open windows can draw."""

import io
from collections.abc import Iterable
from typing import Any

from panda3d.core import (
    ConfigVariableString,
    GraphicsEngine,
    GraphicsStateGuardianBase,
    PNMImage,
    PNMImageHeader,
    SamplerState,
    StringStream,
    Texture,
)

from followrig.base.errors import FollowRigError
from followrig.base.extra import meshes_extra
from followrig.formats.document import Document
from followrig.formats.extensions import WEBP
from followrig.formats.fields import JsonObject

MAX_PIXELS = 1 << 29
"""Of a scene's textures together: 32 images of 4096 x 4096."""

_FILTERS: dict[int, Any] = {
    9728: SamplerState.FT_nearest,
    9729: SamplerState.FT_linear,
    9984: SamplerState.FT_nearest_mipmap_nearest,
    9985: SamplerState.FT_linear_mipmap_nearest,
    9986: SamplerState.FT_nearest_mipmap_linear,
    9987: SamplerState.FT_linear_mipmap_linear,
}
_WRAPS: dict[int, Any] = {
    10497: SamplerState.WM_repeat,
    33071: SamplerState.WM_clamp,
    33648: SamplerState.WM_mirror,
}
_SRGB = {3: Texture.F_srgb, 4: Texture.F_srgb_alpha}
_GAMMA = 2.2


class Textures:
    def __init__(self, document: Document) -> None:
        self._document, self._pixels = document, 0
        self._samplers = JsonObject(document.json).children("samplers")

    def texture(self, source: JsonObject, color: bool) -> Texture:
        """`color` says that it holds sRGB colours, and not data such as normals."""
        image = self._image(self._image_index(source))
        texture = Texture(source.text("name", source.place))
        texture.load(image)
        if color:
            texture.set_format(_SRGB.get(texture.get_num_components(), texture.get_format()))
        sampler = self._samplers[source.data["sampler"]] if "sampler" in source else JsonObject({})
        texture.set_magfilter(_FILTERS[sampler.choice("magFilter", (9728, 9729), 9729)])
        texture.set_minfilter(_FILTERS[sampler.choice("minFilter", _FILTERS, 9987)])
        texture.set_wrap_u(_WRAPS[sampler.choice("wrapS", _WRAPS, 10497)])
        texture.set_wrap_v(_WRAPS[sampler.choice("wrapT", _WRAPS, 10497)])
        adapt_to_renderer([texture])
        return texture

    def _image_index(self, texture: JsonObject) -> int:
        """The PNG or JPEG, where there is one as well as an extension's image."""
        extensions = texture.child("extensions")
        if "source" not in texture and extensions.data and WEBP not in extensions:
            raise FollowRigError(f"{texture.place} needs {next(iter(extensions.data))!a}")
        owner = texture if "source" in texture or not extensions.data else extensions.child(WEBP)
        return owner.index("source", len(self._document.json.get("images") or ()), "images")

    def _image(self, index: int) -> PNMImage:
        place, content = f"images[{index}]", self._document.image_bytes(index)
        if content.startswith(b"RIFF"):
            return self._webp(place, content)
        name = "image.png" if content.startswith(b"\x89PNG") else "image.jpg"
        header, image = PNMImageHeader(), PNMImage()
        signed = content.startswith((b"\x89PNG", b"\xff\xd8"))
        if not signed or not header.read_header(StringStream(content), name):
            raise FollowRigError(f"{place} is not a readable PNG, JPEG or WebP image")
        self._count(place, header.get_x_size() * header.get_y_size())
        if not image.read(StringStream(content), name):
            raise FollowRigError(f"{place} is cut short or damaged")
        return image

    def _webp(self, place: str, content: bytes) -> PNMImage:
        with meshes_extra(f"{place} is a WebP image"):
            from PIL.WebPImagePlugin import WebPImageFile
        try:
            with WebPImageFile(io.BytesIO(content)) as picture:
                self._count(place, picture.width * picture.height)
                mode, texture, image = picture.mode, Texture(), PNMImage()
                kind = Texture.F_rgba if mode == "RGBA" else Texture.F_rgb
                texture.setup_2d_texture(
                    picture.width, picture.height, Texture.T_unsigned_byte, kind
                )
                texture.set_ram_image_as(picture.tobytes("raw", mode, 0, -1), mode)
        except (OSError, ValueError, EOFError, SyntaxError) as error:
            raise FollowRigError(f"{place} is a damaged WebP image: {error}") from None
        texture.store(image)
        return image

    def _count(self, place: str, pixels: int) -> None:
        if self._pixels + pixels > MAX_PIXELS:
            raise FollowRigError(
                f"{place} brings the textures to {self._pixels + pixels:,} pixels;"
                f" the limit is {MAX_PIXELS:,}"
            )
        self._pixels += pixels


def adapt_to_renderer(textures: Iterable[Texture]) -> None:
    """Makes sRGB textures plain ones, if the software renderer is to draw them."""
    software, encodes = software_renderer()
    for texture in textures:
        if software and texture.get_format() in _SRGB.values():
            image = PNMImage()
            texture.store(image)
            if encodes:  # it decodes no texture, but encodes what it draws
                image.apply_exponent(_GAMMA)
            texture.load(image)
            texture.set_format(Texture.F_rgba if image.has_alpha() else Texture.F_rgb)


def software_renderer() -> tuple[bool, bool]:
    """Whether tinydisplay, which refuses sRGB textures, draws; and whether into an sRGB buffer."""
    # Asking for the engine makes one, and without a ShowBase to stop it, it can crash at exit.
    drawing = GraphicsStateGuardianBase.get_num_gsgs() > 0
    outputs = GraphicsEngine.get_global_ptr().get_windows() if drawing else ()
    tiny = [output for output in outputs if output.get_pipe().interface_name == "TinyPanda"]
    chosen = not outputs and "tinydisplay" in ConfigVariableString("load-display", "*").get_value()
    return bool(tiny) or chosen, any(output.get_fb_properties().srgb_color for output in tiny)
