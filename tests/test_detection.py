import math

import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision import ops
from torchvision.models.detection import _utils as theirs
from torchvision.models.detection.roi_heads import fastrcnn_loss
from workspaces import CHECKOUT, DETECTOR, PREPARE, TINY, build, read

from phytoscope.canvas import Canvas
from phytoscope.comparison.published import DETECTION
from phytoscope.configuration.compose import resolve
from phytoscope.detection import dense, rfcn, ssd, two_stage
from phytoscope.detection.base import build_detector
from phytoscope.detection.boxes import (
    BoxCoder,
    Truth,
    anchor_grid,
    giou_loss,
    match,
    pairwise_iou,
    per_anchor,
    sample,
    suppress,
)
from phytoscope.detection.settings import DetectorSettings
from phytoscope.detection.sizing import choose_canvas, choose_head
from phytoscope.store import Box, Collection, Photo, read_collection
from phytoscope.training.saving import save_model
from phytoscope.training.settings import Start
from phytoscope.training.transfer import start_from
from phytoscope.trunks.build import build_trunk


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_boxes(*shape):
    corners = torch.rand(*shape, 2) * 50
    return torch.cat([corners, corners + 10 + torch.rand(*shape, 2) * 40], -1)


def settings_for(overrides):
    return DetectorSettings(**resolve(CHECKOUT, overrides)["detector"])


def test_overlap_and_box_codes_are_torchvisions():
    boxes, anchors, coder = random_boxes(30), random_boxes(30), theirs.BoxCoder((10, 10, 5, 5))
    torch.testing.assert_close(pairwise_iou(boxes[None], anchors)[0], ops.box_iou(boxes, anchors))
    torch.testing.assert_close(BoxCoder().encode(boxes, anchors), coder.encode_single(boxes, anchors))
    torch.testing.assert_close(giou_loss(boxes, anchors), ops.generalized_box_iou_loss(boxes, anchors))
    codes = 10 * torch.randn(30, 4)
    torch.testing.assert_close(
        BoxCoder().decode(codes, anchors), coder.decode_single(codes, anchors), atol=1e-3, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("matcher", "options"), [(theirs.SSDMatcher(0.5), (0.5, 0.5, True)), (theirs.Matcher(0.7, 0.3), (0.7, 0.3, False))]
)
def test_matching_is_torchvisions_photo_by_photo(matcher, options):
    boxes, anchors, counts = random_boxes(3, 4), random_boxes(300), (4, 1, 2)
    labels = torch.arange(4).repeat(3, 1).masked_fill(torch.arange(4) >= torch.tensor(counts)[:, None], -1)
    ours = match(Truth(boxes, labels), anchors, *options).labels
    for photo, count in enumerate(counts):
        assert ours[photo].tolist() == matcher(ops.box_iou(boxes[photo, :count], anchors)).tolist()


def test_sampling_caps_positives_and_fills_with_negatives():
    labels = torch.tensor([[0] * 30 + [-1] * 60 + [-2] * 10, [0] * 2 + [-1] * 88 + [-2] * 10])
    chosen = sample(labels, 20, 0.25)
    assert [[int((chosen & (labels == kind))[photo].sum()) for kind in (0, -1, -2)] for photo in (0, 1)] == [
        [5, 15, 0],
        [2, 18, 0],
    ]


def test_suppression_is_torchvisions_photo_by_photo():
    boxes, scores, labels = random_boxes(3, 80), torch.rand(3, 80), torch.randint(3, (3, 80))
    kept_scores, kept = suppress(boxes, scores, labels, 0.4, 80)
    for photo in range(3):
        assert (
            kept[photo][kept_scores[photo] > 0].tolist()
            == ops.batched_nms(boxes[photo], scores[photo], labels[photo], 0.4).tolist()
        )


def test_outputs_line_up_with_their_anchors():
    anchors = anchor_grid(2, 3, Canvas(90, 40), [(0.5, 1), (0.5, 4)])
    assert anchors[3].tolist() == [15, 2.5, 75, 17.5]  # first row, second column, second shape
    outputs = torch.zeros(1, 5 * 2, 2, 3)
    outputs[0, 4 * 2 + 1, 0, 1] = 1
    assert per_anchor(outputs, 5).nonzero().tolist() == [[0, 3, 4]]


def test_second_stage_losses_are_torchvisions():
    logits, codes, labels = torch.randn(1, 16, 4), 5 * torch.randn(1, 16, 3, 4), torch.randint(-1, 3, (1, 16))
    wanted = torch.randn(1, 16, 4)
    ours = two_stage.region_losses(logits, codes, wanted, labels)
    # torchvision bends its smooth L1 at 1/9 and TensorFlow at 1: the same curve at a ninth of the size.
    padded = torch.cat([torch.zeros(16, 1, 4), codes[0]], 1).flatten(1)
    class_loss, box_loss = fastrcnn_loss(logits[0], padded / 9, [labels[0] + 1], [wanted[0] / 9])
    torch.testing.assert_close([ours["class"], ours["box"]], [class_loss, 2 * 9 * box_loss])


def test_ssd_loss_on_a_worked_example():
    anchors = torch.tensor([[20.0 * index, 0, 20 * index + 10, 10] for index in range(6)])
    logits = torch.tensor([0.0, -1, -2, 3, 1, -3]).view(1, 6, 1)
    losses = ssd.multibox_losses(
        logits, torch.zeros(1, 6, 4), anchors, Truth(torch.tensor([[[2.0, 0, 12, 10]]]), torch.tensor([[0]]))
    )
    assert losses["class"].item() == pytest.approx(sum(math.log(1 + math.exp(logit)) for logit in (0, 3, 1, -1)))
    assert losses["box"].item() == pytest.approx(2 - 0.5)  # a shift of 0.2 anchors, weighted by 10


def test_ssd_on_inception_v2_has_tensorflows_shapes():
    model = build_detector(settings_for({"use.study": "ssd_inception_v2_sgd"}), 38, Canvas(300, 300), False).eval()
    shapes = [tuple(level.shape[1:3]) for level in model.levels(model.probe)]
    assert shapes == [(576, 19), (1024, 10), (512, 5), (256, 3), (256, 2), (128, 1)]
    assert len(model.anchors) == 1917
    assert sum(weight.numel() for weight in model.trunk.parameters()) == pytest.approx(10.2e6, rel=0.01)


def test_each_rfcn_bin_votes_from_its_own_map():
    maps = torch.zeros(1, 2 * 9, 12, 12)
    maps[0, 9 + 2, :4, 8:] = 9  # the second output's top-right map, lit at the top right
    regions = torch.tensor([[0.0, 0, 0, 12, 12], [0, 0, 0, 6, 6], [0, 3, 3, 3, 3]])
    torch.testing.assert_close(rfcn.vote(maps, regions), torch.tensor([[0.0, 1], [0, 0], [0, 0]]))


def test_dense_averages_over_a_box_and_serves_one_smaller_than_a_cell():
    features = torch.arange(8.0).view(1, 1, 2, 4)
    assert dense.average_over(features, torch.tensor([[[0.125, 0.5, 0.5, 1]]])).item() == pytest.approx(
        (4 * 0.5 + 5) / 1.5
    )
    centres, tiny = torch.tensor([[8.0, 8], [24, 8], [40, 8]]), torch.tensor([[[14.0, 2, 17, 5]]])
    guesses = torch.cat([centres - 24, centres + 24], -1)[None]
    wanted, quality = dense.assign(
        Truth(tiny, torch.tensor([[0]])), guesses, torch.full((1, 3), 0.01), centres, torch.tensor(16.0)
    )
    assert (quality[0] > 0).tolist() == [True, True, False]
    assert wanted[0, 0].tolist() == [14, 2, 17, 5]


def test_crops_are_those_of_torchvisions_roi_align():
    from torchvision.ops import roi_align

    from phytoscope.detection.faster_rcnn import crop

    torch.manual_seed(0)
    features, regions = torch.randn(2, 3, 5, 8), torch.rand(2, 6, 2, 2).sort(2).values.flatten(2)
    regions[0, :2] = torch.tensor([[0, 0, 1, 1], [0, 0, 0, 0]])
    theirs = roi_align(features, list(regions * torch.tensor([8, 5, 8, 5])), 14, sampling_ratio=1, aligned=True)
    assert crop(features, regions, 14).allclose(theirs, atol=1e-5)


def test_auto_size_follows_the_photos_and_their_boxes():
    def sized(width, height, side):
        photos = [Photo("a", "a", width, height, "a", boxes=(Box("x", (0, 0, side, side)),))]
        return choose_canvas(photos, settings_for({}))

    assert sized(256, 256, 200) == ((140, 140), None)
    assert sized(1600, 400, 16) == ((770, 252), None)
    assert sized(4000, 4000, 22) == ((224, 224), 2000)
    heads = choose_head(settings_for({}), 22, 1), choose_head(settings_for({}), 9, 80)
    assert [(head.fine_level, head.max_detections) for head in heads] == [(False, 100), (True, 160)]


def test_start_from_carries_classes_by_name(trained, tmp_path):
    saved = load_file(trained / "models/detector/weights.safetensors")
    architecture = settings_for(TINY).model_copy(update=read(trained / "models/detector/model.json")["architecture"])
    model = build_detector(architecture, 2, Canvas(96, 64), False)
    start_from(model, Start(path=str(trained / "models/detector"), sha256=""), ["canker", "rust"])
    state = model.state_dict()
    assert all(state[name].equal(value) for name, value in saved.items() if "per_class" not in name)
    assert state["per_class_box.1.weight"][1].equal(saved["per_class_box.1.weight"][3])
    assert not any(state["per_class_box.1.weight"][0].equal(row) for row in saved["per_class_box.1.weight"])


def test_start_from_fine_tunes_and_is_tracked_by_hash(trained, prepared):
    stages = ["configure", "train_detector"]
    scratch = read(build(prepared, stages, {}) / "plots/detector/curve.json")[0]["loss"]
    tuned = read(build(prepared, stages, {"start_from": str(trained / "models")}) / "plots/detector/curve.json")[0][
        "loss"
    ]
    assert tuned < 0.7 * scratch

    def tracked():
        save_file(build_trunk("inception_v2", Canvas(64, 64), False).state_dict(), prepared / "trunk.safetensors")
        return settings_for({"detector.trunk": "inception_v2", "start_from": str(prepared / "trunk.safetensors")})

    first, second = tracked(), tracked()
    assert first.start_from.sha256 != second.start_from.sha256
    model = build_detector(second, 2, Canvas(64, 64), False)
    start_from(model, second.start_from, ["a", "b"])
    assert all(
        model.trunk.state_dict()[name].equal(value) for name, value in load_file(prepared / "trunk.safetensors").items()
    )


@pytest.mark.slow
@pytest.mark.parametrize("study", DETECTION)
def test_each_system_of_table_4_learns_saves_and_predicts(tmp_path, study):
    small = {
        "trunk": None,
        "image_size": 96,
        "batch_size": 4,
        "epochs": 8,
        "proposals": 8,
        "roi_samples": 4,
        "crop_size": 6,
    }
    small |= {
        "augmentation.flip": "none",
        "augmentation.zoom": 0,
        "augmentation.shift": 0,
    }  # every step sees the same four photos
    overrides = {
        "use.study": study,
        "dataset.demo_photos": 12,
        **{f"detector.{key}": value for key, value in small.items()},
    }
    losses = [
        point["loss"] for point in read(build(tmp_path, PREPARE + DETECTOR, overrides) / "plots/detector/curve.json")
    ]
    assert losses[-1] < losses[0]
    boxes = read(tmp_path / "build/predictions/detector.json")[0]["boxes"]
    assert boxes
    assert all(0 <= box["xyxy"][0] < box["xyxy"][2] <= 192 and 0 < box["score"] < 1 for box in boxes)


def test_a_fine_tuned_model_is_not_scored_on_what_its_start_learned_from(trained, tmp_path):
    overrides = {"dataset.demo_photos": 120, "split.seed": 1, "split.test": 0.5, "start_from": str(trained / "models")}
    build(tmp_path, PREPARE + DETECTOR, overrides)
    old, new = (
        {photo.file for photo in read_collection(each / "build/splits/all.parquet").part("test")}
        for each in (trained, tmp_path)
    )
    assert {row["file"] for row in read(tmp_path / "build/predictions/detector.json")} == old & new != new


@pytest.mark.parametrize(
    ("overrides", "layer", "order"),
    [
        ({"use.detector": "rfcn"}, "per_class_and_background.weight", [0, 3, 1, 2]),
        ({"use.detector": "ssd", "detector.trunk": "vit_tiny_patch16_224"}, "per_class.0.weight", [2, 0, 1]),
    ],
)
def test_start_from_follows_reordered_classes_and_a_new_image_size(tmp_path, overrides, layer, order):
    settings = settings_for(TINY | overrides)
    old, new = (build_detector(settings, 3, canvas, False) for canvas in (Canvas(64, 32), Canvas(96, 96)))
    save_model(
        tmp_path, old, Collection([], list("abc")), settings, 0, kind="detector", architecture={}, canvas=old.canvas
    )
    start_from(new, Start(path=str(tmp_path), sha256=""), list("cab"))
    assert new.get_parameter(layer).equal(old.get_parameter(layer).unflatten(0, (len(order), -1))[order].flatten(0, 1))
