"""Sun, sky and shadows. Without shaders it falls back on plain lights, with no shadows.

simplepbr is not used: on the software renderer it draws flat pink, and its shadows can crash
Mesa's. The shaders here are GLSL 1.20, which every desktop OpenGL runs.
"""

import math

from panda3d.core import (
    AmbientLight,
    AntialiasAttrib,
    BitMask32,
    Camera,
    ColorWriteAttrib,
    DirectionalLight,
    FrameBufferProperties,
    Geom,
    GeomNode,
    GeomTristrips,
    GeomVertexData,
    GeomVertexFormat,
    GeomVertexWriter,
    GraphicsOutput,
    GraphicsPipe,
    LMatrix4f,
    LPoint3f,
    LVector3f,
    LVector4f,
    NodePath,
    OrthographicLens,
    PerspectiveLens,
    SamplerState,
    Shader,
    Texture,
    WindowProperties,
)

from followrig.app.package import package_folder

# Colours are linear light.
TO_SUN = LVector3f(-0.42, -0.50, 0.76).normalized()  # right, forward and up
SUN = LVector3f(1.00, 0.88, 0.70) * 0.92
SKY_LIGHT = LVector3f(0.32, 0.40, 0.58)
BOUNCE_LIGHT = LVector3f(0.36, 0.29, 0.24)
HORIZON = LVector3f(0.62, 0.79, 0.95)
# The sky's colour by height in degrees.
SKY = (
    (-90, LVector3f(0.05, 0.12, 0.30)),
    (-45, LVector3f(0.08, 0.24, 0.58)),
    (-18, LVector3f(0.22, 0.48, 0.84)),
    (-7, LVector3f(0.42, 0.66, 0.92)),
    (0, HORIZON),
    (10, LVector3f(0.30, 0.56, 0.90)),
    (35, LVector3f(0.14, 0.34, 0.76)),
    (90, LVector3f(0.07, 0.20, 0.58)),
)
SHADOW_SIZE = 2048  # texels a side


class Lighting:
    """Lights everything under `root`, as seen in `output`."""

    def __init__(self, output: GraphicsOutput, root: NodePath) -> None:
        self._root = root
        self.encodes_srgb = output.get_fb_properties().srgb_color
        self._sky_lens = PerspectiveLens()
        self._sky_camera = _add_sky(output, self._sky_lens, self.encodes_srgb)
        self._sun_lens = OrthographicLens()
        self._sun = root.attach_new_node(Camera("sun", self._sun_lens))
        self._sun.node().camera_mask = BitMask32.bit(1)  # a node hidden from this casts no shadow
        to_sun = LVector3f.rfu(*TO_SUN)
        self._sun.look_at(LPoint3f(-to_sun))
        if output.get_fb_properties().multisamples:
            root.set_antialias(AntialiasAttrib.M_multisample)
        shadows = self._add_shadows(output) if output.get_gsg().supports_glsl else None
        if shadows is None:
            self._add_plain_lights()
            return
        root.set_shader(_shader("lit"))
        root.set_shader_inputs(
            shadow_map=shadows,
            to_sun=to_sun,
            up=LVector3f.up(),
            sun=SUN,
            sky_light=SKY_LIGHT,
            bounce_light=BOUNCE_LIGHT,
            horizon=HORIZON,
        )

    def follow(self, camera: NodePath, aspect: float, center: LPoint3f, radius: float) -> None:
        """Turn the sky with `camera`, and put the shadows within `radius` of `center`."""
        self._sky_camera.set_quat(camera.get_quat(self._root))
        self._sky_lens.set_min_fov(45)
        self._sky_lens.set_aspect_ratio(aspect)
        # The map grows in steps and moves by whole texels, so that shadow edges do not crawl.
        radius = 1.25 ** math.ceil(math.log(radius, 1.25))
        texel = 2 * radius / SHADOW_SIZE
        turn = self._sun.get_quat()
        local = turn.conjugate().xform(center)
        self._sun.set_pos(turn.xform(LVector3f(*(round(x / texel) * texel for x in local))))
        self._sun_lens.set_film_size(2 * radius, 2 * radius)
        self._sun_lens.set_near_far(-3 * radius, 3 * radius)
        to_clip = self._root.get_mat(self._sun) * self._sun_lens.get_projection_mat()
        self._root.set_shader_inputs(
            to_shadow=to_clip * LMatrix4f.scale_mat(0.5) * LMatrix4f.translate_mat(0.5, 0.5, 0.5),
            shadow_texel=(1 / SHADOW_SIZE, texel),
            eye=camera.get_pos(self._root),
            haze_start=(camera.get_pos(self._root) - center).length() + radius,
        )

    def _add_shadows(self, output: GraphicsOutput) -> Texture | None:
        wanted = FrameBufferProperties()
        wanted.depth_bits = 24
        size = WindowProperties(size=(SHADOW_SIZE, SHADOW_SIZE))
        flags = GraphicsPipe.BF_refuse_window
        buffer = output.get_engine().make_output(
            output.get_pipe(),
            "shadows",
            -10,
            wanted,
            size,
            flags,
            output.get_gsg(),
            output.get_host(),
        )
        if buffer is None:
            return None
        depths = Texture("shadows")
        buffer.add_render_texture(depths, buffer.RTM_bind_or_copy, buffer.RTP_depth)
        depths.minfilter = depths.magfilter = SamplerState.FT_shadow
        depths.wrap_u = depths.wrap_v = SamplerState.WM_clamp
        buffer.set_clear_depth_active(True)
        buffer.make_display_region().camera = self._sun
        state = NodePath("depth only")
        state.set_shader(_shader("shadow"), 100)
        state.set_attrib(ColorWriteAttrib.make(ColorWriteAttrib.C_off), 100)
        self._sun.node().initial_state = state.get_state()
        return depths

    def _add_plain_lights(self) -> None:
        sun, sky = DirectionalLight("sun"), AmbientLight("sky")
        sun.color, sky.color = LVector4f(SUN * 0.9, 1), LVector4f(SKY_LIGHT * 0.8, 1)
        self._root.set_light(self._sun.attach_new_node(sun))
        self._root.set_light(self._root.attach_new_node(sky))


def _shader(name: str) -> Shader:
    folder = package_folder() / "app" / "stage" / "shaders"
    vertex, fragment = ((folder / f"{name}.{kind}").read_text() for kind in ("vert", "frag"))
    return Shader.make(Shader.SL_GLSL, vertex, fragment)


def _add_sky(output: GraphicsOutput, lens: PerspectiveLens, linear: bool) -> NodePath:
    """Draw a dome behind everything, in a scene of its own. Returns that scene's camera."""
    sides = 24
    data = GeomVertexData("sky", GeomVertexFormat.get_v3c4(), Geom.UH_static)
    vertex, color = GeomVertexWriter(data, "vertex"), GeomVertexWriter(data, "color")
    for height, light in SKY:
        out, up = 10 * math.cos(math.radians(height)), 10 * math.sin(math.radians(height))
        red, green, blue = (x if linear else x ** (1 / 2.2) for x in light)
        for side in range(sides):
            angle = math.tau * side / sides
            vertex.add_data3(LVector3f.rfu(out * math.cos(angle), out * math.sin(angle), up))
            color.add_data4(red, green, blue, 1)
    strips = GeomTristrips(Geom.UH_static)
    for ring in range(len(SKY) - 1):
        for side in (*range(sides), 0):
            strips.add_vertices(ring * sides + side, (ring + 1) * sides + side)
        strips.close_primitive()
    geom = Geom(data)
    geom.add_primitive(strips)
    node = GeomNode("sky")
    node.add_geom(geom)
    sky = NodePath(node)
    sky.set_two_sided(True)
    sky.set_depth_write(False)
    region = output.make_display_region()
    region.sort = -10
    region.camera = camera = sky.attach_new_node(Camera("sky", lens))
    return camera
