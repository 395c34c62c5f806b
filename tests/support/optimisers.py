"""gltfpack and glTF-Transform, from npm, and small scenes to put through them."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.wired import Scene

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"
"""`sign()` after `gltf-transform optimize --texture-compress webp --compress meshopt`, or draco."""


def npm(tool, *arguments):
    folder = os.environ.get("FOLLOWRIG_NPM")
    if not folder:
        pytest.skip("set FOLLOWRIG_NPM to a node_modules with gltfpack and @gltf-transform/cli")
    command = [Path(folder, ".bin", tool), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def optimised(source, folder, command):
    """`command` is a tool and its options, as "gltfpack -cc" or "gltf-transform optimize"."""
    tool, *options = command.split()
    output = folder / f"{source.stem}-{len(list(folder.iterdir()))}.glb"
    if tool == "gltfpack":
        npm(tool, "-i", source, "-o", output, *options)
    else:
        npm(tool, options[0], source, output, *options[1:])
    return output


def sign():
    """A 2 m square that faces -Y, red above and blue below, and slides 3 m along X."""
    scene, pixels, image = Scene(), np.zeros((16, 16, 3), "u1"), io.BytesIO()
    pixels[:8], pixels[8:] = (200, 40, 40), (40, 40, 200)
    Image.fromarray(pixels).save(image, "png")
    source = {"bufferView": scene.add_view(image.getvalue()), "mimeType": "image/png"}
    texture = scene.add("textures", {"source": scene.add("images", source)})
    paint = scene.add_material()
    scene.json["materials"][paint]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": texture}
    corners = [(-1, -1, 0), (1, -1, 0), (-1, 1, 0), (1, 1, 0)]
    uvs = [(0, 1), (1, 1), (0, 0), (1, 0)]
    mesh = scene.add_mesh(corners, [0, 1, 2, 2, 1, 3], uvs=uvs, material=paint)
    scene.move(scene.add_node("Sign", mesh=mesh), [0, 1], [(0, 0, 0), (3, 0, 0)])
    return scene
