"""Small lesions in big photos."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou
from workspaces import DETECTOR, PREPARE, build, read

from benchmarks.drawn import write_lesions
from phytoscope.canvas import Canvas
from phytoscope.detection.examples import training_views
from phytoscope.inference.export import export
from phytoscope.inference.predictor import Predictor
from phytoscope.inference.seams import across_seams
from phytoscope.store import Box, Photo, Pixels, read_collection
from phytoscope.tiling import OVERLAP, needs_tiles, tiles

CANVAS = Canvas(224, 224)


@pytest.mark.parametrize("size", [(4000, 3000), (3000, 4000), (9000, 300), (500, 500)])
def test_tiles_cover_the_photo_and_overlap(size):
    regions = np.array(tiles(*size, CANVAS, 1000))
    for axis in (0, 1):
        starts, ends = np.unique(regions[:, axis]), np.unique(regions[:, axis + 2])
        assert (starts[0], ends[-1]) == pytest.approx((0, 1))
        assert (ends[:-1] - starts[1:] >= OVERLAP * (ends[0] - starts[0]) - 1e-9).all()


def test_only_tiny_boxes_in_detailed_photos_call_for_tiles():
    def photos(side, box):
        return [Photo("", "", side, side, "", boxes=(Box("a", (0, 0, box, box)),))]

    assert [needs_tiles(photos(*each)) for each in ((4000, 30), (4000, 300), (416, 3))] == [True, False, False]


def test_a_tiles_boxes_are_the_photos_moved_into_it():
    photo = Photo("", "", 4000, 3000, "", boxes=(Box("a", (1000, 900, 1030, 930)),))
    (regions,), truth = training_views([photo], {"a": 0}, CANVAS, 1700)
    shown = [
        (region, box)
        for region, box, label in zip(regions, truth["boxes"][:, 0], truth["labels"][:, 0], strict=True)
        if label == 0
    ]
    assert shown and len(regions) == len(shown) + 1
    for (left, top, right, bottom), box in shown:
        back = (box.numpy() * ((right - left, bottom - top) * 2) + (left, top) * 2) * ((4000, 3000) * 2)
        assert back == pytest.approx((1000, 900, 1030, 930), abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_each_object_is_found_once_whatever_seams_cross_it(seed):
    """Every tile reports all that it sees of each object, a little off, and sometimes under the wrong class."""
    random, regions = np.random.default_rng(seed), tiles(4000, 3000, CANVAS, 1000)
    centres = (
        np.stack(np.meshgrid(np.arange(14), np.arange(14)), -1).reshape(-1, 2) + random.uniform(0.3, 0.7, (196, 2))
    ) / 14
    radii = random.uniform(0.004, 0.02, (196, 2))
    truth = np.vstack([np.hstack([centres - radii, centres + radii]), [[0.1, 0.15, 0.8, 0.7]]])  # lesions and a leaf
    outputs = {"boxes": [], "scores": [], "labels": [], "strangeness": np.zeros(len(regions))}
    for left, top, right, bottom in regions:
        inside = (
            (truth - (left, top) * 2) / ((right - left, bottom - top) * 2) + random.normal(0, 0.001, truth.shape)
        ).clip(0, 1)
        outputs["boxes"].append(inside)
        outputs["scores"].append(random.uniform(0.5, 1, len(truth)) * (inside[:, 2:] > inside[:, :2]).all(1))
        outputs["labels"].append(np.r_[random.random(196) < 0.1, 2])
    merged = across_seams({name: np.array(values) for name, values in outputs.items()}, regions)
    overlap, owner = box_iou(torch.tensor(merged["boxes"]), torch.tensor(truth)).max(1)
    assert sorted(owner.tolist()) == list(range(len(truth))) and overlap.min() > 0.7


@pytest.mark.slow
def test_the_audit_notices_and_saved_and_exported_models_tile_alike(tmp_path):
    write_lesions(tmp_path / "data", 8, [(2400, 400), (400, 2400)], (10, 14))
    small = {"detector.image_size": 96, "detector.min_steps": 300, "detector.learning_rate": 0.01, "split.test": 0.25}
    build(tmp_path, PREPARE + DETECTOR, {"use.dataset": "photos", **small})
    assert "overlapping tiles" in read(tmp_path / "build/store/audit.json")["notes"][0]
    photo = read_collection(tmp_path / "build/splits/detector.parquet").part("test")[0]
    assert Pixels(tmp_path / "build/store/pixels.arrow")[photo.key] == (tmp_path / "data" / photo.file).read_bytes()
    assert read(tmp_path / "metrics/detector.json")["map50"] > 0.5

    export(tmp_path / "models", tmp_path / "exported")
    saved, exported = (
        Predictor(tmp_path / name)(tmp_path / "data" / photo.file).boxes for name in ("models", "exported")
    )
    evaluated = read(tmp_path / "build/predictions/detector.json")[0]["boxes"][: len(saved)]
    assert len(saved) > 10
    for others in ([box.xyxy for box in exported], [box["xyxy"] for box in evaluated]):
        assert np.array(sorted(box.xyxy for box in saved)) == pytest.approx(np.array(sorted(others)), abs=0.1)
