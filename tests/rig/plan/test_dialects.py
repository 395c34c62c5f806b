"""Where several dialects describe one body, each thing comes from the first that gives it."""

import pytest
from support.khr import PhysicsScene

pytestmark = pytest.mark.filterwarnings("error")
BLEND2BAM = {"mass": 7, "collisionShapes": [{"shapeType": "BOX", "boundingBox": [3, 3, 3]}]}


@pytest.mark.parametrize(
    ("extras", "khr", "blend2bam", "mass", "width"),
    [
        ({"mass": 2, "collider": "box"}, True, BLEND2BAM, 2, 1),
        ({"mass": 2}, True, BLEND2BAM, 2, 2),
        ({"mass": 0}, True, BLEND2BAM, 0, 2),
        ({"collider": "box"}, True, BLEND2BAM, 5, 1),
        ({}, True, BLEND2BAM, 5, 2),
        ({"collider": "box"}, False, BLEND2BAM, 7, 1),
        ({}, False, BLEND2BAM, 7, 3),
        ({}, False, BLEND2BAM | {"static": True}, 0, 3),
        ({"follow_target": "self"}, False, BLEND2BAM | {"static": True}, 7, 3),
        ({"follow_target": "self"}, False, None, 1, 1),
        ({}, False, None, 0, 1),
    ],
)
def test_properties_win_then_khr_then_blend2bam(load, extras, khr, blend2bam, mass, width):
    """The mesh is 1 m wide, KHR's collider 2 m and blend2bam's 3 m."""
    scene = PhysicsScene()
    node = scene.box("Crate", **extras)
    if blend2bam:
        scene.json["nodes"][node]["extensions"] = {"BLENDER_physics": blend2bam}
    if khr:
        collider = {"geometry": scene.geometry("box", size=[2, 2, 2])}
        scene.physics(node, motion={"mass": 5}, collider=collider)
    body = load(scene, physical=True).body("Crate").node()
    size = 2 * body.get_shape(0).get_half_extents_with_margin().x
    assert (body.get_mass(), size) == pytest.approx((mass, width))
