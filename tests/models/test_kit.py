import importlib
from pathlib import Path

import numpy as np
import pytest

from followrig.formats.reader import read_gltf
from models import shapes
from models.kit import Model, quaternions, y_up
from models.palette import RED

FOLDER = Path(shapes.__file__).parent


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (shapes.box((1, 2, 3), RED, bevel=0), 6),
        # Twelve edges lose b^2 / 2 a metre, and each corner keeps a sixth of its b^3.
        (shapes.box(1, RED, (3, 1, 2), 0.1), 1 - 12 * 0.8 * 0.005 - 8 * 0.001 * 5 / 6),
        (shapes.sphere(1, RED, sides=200), 4 / 3 * np.pi),
        (shapes.capsule(1, 5, RED, sides=200).turned(10, 20, 30), (4 / 3 + 3) * np.pi),
        (shapes.cylinder(1, 2, RED, bevel=0, sides=200).scaled((1, 2, 3)), 12 * np.pi),
        (shapes.cylinder(1, 3, RED, top=0, sides=200), np.pi),
        (shapes.ring(2, 1, RED, sides=200), 2 * np.pi * 2 * np.sqrt(2) / 2),  # an octagon, swept
    ],
)
def test_shapes_are_closed_and_face_outward(shape, volume):
    (part,) = shape.by_paint()
    a, b, c = part.positions[part.triangles.T]
    assert np.sum(a * np.cross(b, c)) / 6 == pytest.approx(volume, rel=1e-3)
    assert np.cross(b - a, c - a).sum(axis=0) == pytest.approx([0, 0, 0], abs=1e-6)
    assert np.linalg.norm(part.normals, axis=1) == pytest.approx(1)


def test_a_beam_joins_its_two_points():
    (part,) = shapes.beam((1, 2, 3), (4, -2, 5), 0.001, RED).parts
    assert part.positions.min(axis=0) == pytest.approx((1, -2, 3), abs=0.001)
    assert part.positions.max(axis=0) == pytest.approx((4, 2, 5), abs=0.001)


def test_up_becomes_y_and_a_heading_turns_about_it():
    assert y_up((1, 2, 3)).tolist() == [1, 3, -2]
    assert quaternions((90, 0, 0))[0] == pytest.approx([0, 0.5**0.5, 0, 0.5**0.5], abs=1e-6)


def test_one_shape_is_one_mesh():
    model, crate = Model(), shapes.crate(1)
    model.node("a", crate)
    model.node("b", crate)
    assert len(model.builder.json["meshes"]) == 1


@pytest.mark.sweep(1)
@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.glb")))
def test_each_model_is_what_its_script_makes(name, tmp_path):
    made = importlib.import_module(f"models.{name}").build().save(tmp_path / "made.glb")
    new, kept = read_gltf(made), read_gltf(FOLDER / f"{name}.glb")
    message = f"run: python -m models {name}"
    assert len(new.json["nodes"]) == len(kept.json["nodes"]), message
    assert len(new.json["accessors"]) == len(kept.json["accessors"]), message
    for index in range(len(kept.json["accessors"])):
        values = new.accessors.read(index), kept.accessors.read(index)
        np.testing.assert_allclose(*values, atol=1e-4, err_msg=message)
