import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_builders import Seen, encoded, scene, voc
from PIL import Image, ImageOps

from phytoscope.ingest.records import Format, Problems, Record
from phytoscope.ingest.repair import MAX_BOXES, Frame, repaired_boxes
from phytoscope.store import Box

BOX = ("rust", 10, 20, 50, 60)


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


@pytest.mark.parametrize("orientation", range(1, 9))
@settings(max_examples=15, derandomize=True, database=None, deadline=None)
@given(xs=spans(100), ys=spans(80), scale=st.sampled_from([0.5, 1, 3]))
def test_box_covers_the_same_pixels_under_every_orientation(orientation, xs, ys, scale):
    stored, drawn = Image.new("L", (100, 80)), (xs[0], ys[0], xs[1], ys[1])
    stored.paste(255, drawn)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(stored, "PNG", orientation))))
    frames = [(upright.getbbox(), upright.size)] + [(drawn, stored.size)] * (orientation > 4)
    for xyxy, size in frames:
        box = Box("rust", tuple(scale * value for value in xyxy))
        record = Record("a.xml", Format.VOC, boxes=(box,), size=(scale * size[0], scale * size[1]))
        [repaired] = repaired_boxes(record, "a.png", Frame(*upright.size, orientation), Problems())
        assert repaired.xyxy == upright.getbbox()


@pytest.mark.parametrize(
    ("orientation", "declared", "box", "listed"),
    [
        (1, (0, 0), BOX, {"size_missing"}),
        (1, None, BOX, {"size_missing"}),
        (1, (200, 160), ("rust", 5, 10, 25, 30), {"boxes_scaled"}),
        (6, (100, 80), ("rust", 20, 10, 60, 50), {"boxes_rotated"}),
        (6, (80, 100), BOX, set()),
        (6, None, BOX, {"assumed_upright", "size_missing"}),
        (3, (100, 80), BOX, {"assumed_upright"}),
        (1, (80, 100), None, {"unusable_boxes", "unlabelled"}),
    ],
)
def test_declared_size_says_which_frame_the_boxes_are_in(tmp_path, orientation, declared, box, listed):
    seen = Seen(tmp_path, {"a.jpg": encoded(scene(0), orientation=orientation), "a.xml": voc([BOX], declared)})
    assert seen.boxes["a.jpg"] == (box and [box])
    assert {problem.kind for problem in seen.survey.problems} - {"photo_converted"} == listed


@pytest.mark.parametrize(
    ("written", "kept", "listed"),
    [
        ((1.5, 2.25, 30.75, 40), (1.5, 2.25, 30.75, 40), []),
        ((30, 40, 1, 2), (1, 2, 30, 40), ["box_reordered"]),
        ((-3, 2, 104, 81), (0, 2, 100, 80), ["box_clipped"]),
        ((5, 5, 5, 30), None, ["box_dropped"]),
        (("NaN", 5, 20, 30), None, ["box_dropped"]),
        (("", "", "", ""), None, ["box_dropped"]),
        ((110, 5, 120, 30), None, ["box_dropped"]),
        (BOX[1:], None, ["box_dropped"]),
    ],
)
def test_coordinates(tmp_path, written, kept, listed):
    seen = Seen(tmp_path, {"a.jpg": 0, "a.xml": voc([BOX, ("rust", *written)])})
    assert seen.boxes["a.jpg"] == ([BOX, ("rust", *kept)] if kept else [BOX])
    assert [problem.kind for problem in seen.survey.problems] == listed


@pytest.mark.parametrize(
    ("boxes", "reason"),
    [([("rust", 5, 5, 5, 5)], "none of its boxes"), ([BOX] * (MAX_BOXES + 1), "limit of 10,000 boxes")],
)
def test_photo_with_unusable_boxes_is_not_a_negative(tmp_path, boxes, reason):
    seen = Seen(tmp_path, {"a.jpg": 0, "a.xml": voc(boxes), "b.jpg": 1, "b.xml": voc([BOX])})
    assert seen.boxes == {"a.jpg": None, "b.jpg": [BOX]}
    assert reason in seen.said("unusable_boxes")
