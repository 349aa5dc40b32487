import copy

import numpy as np
import pytest
import torch
from timm.optim import RMSpropTF
from torch import nn
from workspaces import CHECKOUT, TINY, build, read, without_trunk

from phytoscope.canvas import Canvas
from phytoscope.classification.base import build_classifier
from phytoscope.classification.settings import ClassifierSettings
from phytoscope.configuration.compose import resolve
from phytoscope.detection.base import build_detector
from phytoscope.detection.settings import DetectorSettings
from phytoscope.detection.train import losses_on_photos
from phytoscope.errors import UserError
from phytoscope.synthesis.dcgan import Dcgan
from phytoscope.training.augment import augment, augment_with_boxes
from phytoscope.training.batches import Batches
from phytoscope.training.dropout import MapDropout
from phytoscope.training.hardware import Hardware, choose_hardware, has_the_operators
from phytoscope.training.images import as_float
from phytoscope.training.loop import Objective, Plan, Step, fit
from phytoscope.training.memory import allocate, cgroup_limits
from phytoscope.training.optimizers import build_optimizer, rate_share
from phytoscope.training.settings import Augmentation
from phytoscope.training.transfer import freeze, rated_parameters
from phytoscope.trunks.build import build_trunk

CPU = torch.device("cpu")


def detector_settings(**changes):
    overrides = {key.replace("__", "."): value for key, value in changes.items()}
    return DetectorSettings(**resolve(CHECKOUT, TINY | overrides)["detector"])


def descend(make, gradients):
    weight = nn.Parameter(torch.zeros(gradients.shape[1]))
    optimizer = make(weight)
    for gradient in gradients:
        weight.grad = gradient.clone()
        optimizer.step()
    return weight.detach().numpy()


GRADIENTS = 0.01 * torch.randn(40, 5, generator=torch.Generator().manual_seed(0))


def test_adam_follows_tensorflows_documented_rule():
    mean = square = expected = np.zeros(5)
    for step, gradient in enumerate(GRADIENTS.numpy().astype(float), 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.9997 * square + 0.0003 * gradient**2
        expected = expected - 2e-4 * np.sqrt(1 - 0.9997**step) / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-3)
    settings = detector_settings(detector__optimizer="adam_modified")
    assert descend(lambda weight: build_optimizer([(weight, 1)], settings), GRADIENTS) == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "momentum", "theirs"),
    [
        ("rmsprop_modified", 0, lambda weight: RMSpropTF([weight], 4e-4, alpha=0.95, eps=1e-2)),
        ("rmsprop", 0.9, lambda weight: RMSpropTF([weight], 1e-3, alpha=0.9, eps=1e-8, momentum=0.9)),
        ("sgd_modified", None, lambda weight: torch.optim.SGD([weight], 3e-4, momentum=0.9)),
        ("adamax", None, lambda weight: torch.optim.Adamax([weight], 2e-3, eps=1e-7)),
        ("nadam", None, lambda weight: torch.optim.NAdam([weight], 2e-3, eps=1e-7)),
        ("adadelta", None, lambda weight: torch.optim.Adadelta([weight], 1.0, rho=0.95, eps=1e-7)),
    ],
)
def test_optimizers_have_the_papers_settings(name, momentum, theirs):
    settings = detector_settings(detector__optimizer=name, detector__momentum=momentum)
    ours = descend(lambda weight: build_optimizer([(weight, 1)], settings), GRADIENTS)
    assert ours == pytest.approx(descend(theirs, GRADIENTS), rel=1e-3)


def test_the_three_step_schedule_is_the_papers_at_any_length():
    steps = (0, 89_999, 90_000, 119_999, 120_000)
    assert [rate_share("three_step", step, 200_000) for step in steps] == pytest.approx([1, 1, 0.1, 0.1, 0.01])
    assert [rate_share("three_step", step, 20) for step in (8, 9, 12)] == pytest.approx([1, 0.1, 0.01])


def test_a_batch_depends_on_the_step_alone_and_is_always_full():
    def batches():
        return Batches({"row": torch.arange(20)}, torch.arange(1, 18), 8, 0, Hardware(CPU, False, 1))

    walked = batches()
    seen = [walked[step]["row"].tolist() for step in range(6)]
    assert {row for batch in seen[:3] for row in batch} == set(range(1, 18))
    assert {len(batch) for batch in seen} == {8}
    assert seen[:3] != seen[3:]
    assert batches()[4]["row"].tolist() == seen[4]


def test_data_beyond_free_memory_goes_to_a_file(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10}))
    data = allocate((3, 4), torch.float16).copy_(torch.arange(12).view(3, 4))
    assert not data.untyped_storage().resizable()  # mapped, not owned
    assert data[2].tolist() == [8, 9, 10, 11]


def test_the_limit_of_any_enclosing_cgroup_counts(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/old\n3:cpu:/other\n0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/memory.max": "4000\n",
        "sys/fs/cgroup/memory/old/memory.limit_in_bytes": "9000\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert sorted(cgroup_limits(tmp_path)) == [4000, 9000]


def test_processes_share_out_each_batch():
    def rows(rank, processes):
        batches = Batches({"row": torch.arange(20)}, torch.arange(20), 7, 0, Hardware(CPU, False, 1, rank, processes))
        return batches[4]["row"].tolist()

    assert sorted(rows(0, 2) + rows(1, 2)) == sorted(rows(0, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("share", "scale"), [(0, 1), (0.002, 1.002), (0.5, 2), (0.75, 4)])
def test_dropout_zeroes_its_share_of_a_map_and_keeps_the_mean(dtype, share, scale):
    torch.manual_seed(0)
    maps, dropout = torch.ones(16, 64, 32, 32, dtype=dtype, requires_grad=True), MapDropout(share)
    dropped = dropout(maps)
    dropped.sum().backward()
    assert (dropped == 0).float().mean().item() == pytest.approx(share, abs=0.003 * share**0.5)
    assert dropped[dropped != 0].unique().tolist() == [pytest.approx(scale, rel=0.004)]
    assert dropped.dtype == dtype and torch.equal(maps.grad, dropped)
    assert dropout.eval()(maps) is maps


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "dilation"),
    [((1, 1), 3, 2, 1), ((4, 1), 3, 2, 1), ((1, 5), 5, 1, 1), ((2, 2), 7, 1, 1), ((2, 2), 3, 2, 2), ((8, 8), 3, 1, 1)],
)
def test_bf16_gradients_are_right_on_a_map_smaller_than_the_kernel(size, kernel, stride, dilation):
    torch.manual_seed(0)
    layer = nn.Conv2d(128, 256, kernel, stride, dilation * (kernel // 2), dilation)
    maps, exact = torch.randint(-2, 3, (4, 128, *size)), copy.deepcopy(layer).double()
    exact(maps.double()).sum().backward()
    for _ in range(3):  # a wrong gradient holds whatever was in its memory before
        layer.zero_grad()
        with Hardware(CPU, True, 1).autocast():
            total = layer(maps.bfloat16()).sum()
        total.backward()
        assert torch.equal(layer.weight.grad.double(), exact.weight.grad)


def test_a_device_that_lacks_operators_is_not_used(monkeypatch):
    assert has_the_operators("cpu") and not has_the_operators("meta")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    for has, expected in ((False, "cpu"), (True, "mps")):
        monkeypatch.setattr("phytoscope.training.hardware.has_the_operators", lambda _, has=has: has)
        assert choose_hardware().device.type == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "swin_tiny_patch4_window7_224",
        "levit_128s",
        "eva02_tiny_patch14_224",
        "pit_ti_224",
        "mixer_s32_224",
        "test_convnext",
        "test_vit3",
        "densenet121",
    ],
)
def test_any_family_of_timm_serves_as_a_trunk(name):
    trunk = build_trunk(name, Canvas(112, 112), pretrained=False)
    maps, summary = trunk(torch.rand(2, 3, 112, 112))
    assert all(each.shape[2] == each.shape[3] < each.shape[1] for each in maps)  # channels come first
    assert summary[:, -maps[-1].shape[1] :].allclose(maps[-1].mean((2, 3)))


@pytest.mark.parametrize("mosaic", [0, 0.5])
def test_boxes_move_with_their_pixels(mosaic):
    torch.manual_seed(0)
    count, height, width = 32, 60, 90
    images = torch.zeros(count, 3, height, width)
    images[:, :, 18:36, 27:54] = 1
    boxes = torch.tensor([[0.3, 0.3, 0.6, 0.6], [0, 0, 0, 0]]).expand(count, 2, 4)
    settings = Augmentation(flip="both", zoom=0.3, shift=0.1, colour=0, mosaic=mosaic)
    moved, boxes, labels = augment_with_boxes(images, boxes, torch.tensor([1, -1]).expand(count, 2), settings)
    for image, own, kept in zip(moved[:, 0], boxes, labels >= 0, strict=True):
        assert kept.any()
        for left, top, right, bottom in (own[kept] * torch.tensor([width, height] * 2)).round().int().tolist():
            assert image[top + 1 : bottom - 1, left + 1 : right - 1].min() > 0.9
        areas = (own[:, 2:] - own[:, :2]).prod(1)
        assert image.mean().item() == pytest.approx(areas[kept].sum().item(), abs=0.03)
    assert ((labels >= 0).sum(1) > 1).any() == bool(mosaic)


def test_frozen_stages_stay_as_they_are():
    trunk = build_trunk("test_resnet", Canvas(64, 64), pretrained=False)
    settings = detector_settings(detector__pretrained=True, detector__frozen_stages=2, detector__layer_decay=0.5)
    freeze(trunk, settings)
    before = copy.deepcopy(trunk.state_dict())
    optimizer = build_optimizer(rated_parameters(trunk, trunk, settings), settings)
    trunk.train()(torch.rand(4, 3, 64, 64)).summary.sum().backward()
    optimizer.step()
    assert {name.split(".")[1] for name, value in trunk.state_dict().items() if not value.equal(before[name])} == set(
        "234"
    )
    assert sorted({group["peak_lr"] for group in optimizer.param_groups}) == pytest.approx([2.5e-4, 5e-4, 1e-3])


def test_missing_pretrained_weights_stop_the_run(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_pretrained", unreachable)
    with pytest.raises(UserError, match=r"pretrained weights of resnet18\.a1_in1k could not be had: no route"):
        build_trunk("resnet18.a1_in1k", Canvas(64, 64), pretrained=True)


def detection_batch(device, count=4):
    generator = torch.Generator().manual_seed(0)
    batch = {
        "images": torch.randint(256, (count, 64, 64, 3), dtype=torch.uint8, generator=generator),
        "boxes": torch.tensor([[0.2, 0.2, 0.7, 0.8], [0, 0, 0, 0]]).repeat(count, 1, 1),
        "labels": torch.tensor([1, -1]).repeat(count, 1),
    }
    return {name: value.to(device) for name, value in batch.items()}


@pytest.mark.parametrize("name", ["dense", "ssd", "pretrained", "dcnn32_hard_attention", "dcgan"])
def test_a_step_never_reads_from_the_device(name):
    """Tensors on the meta device have no values, so any trip to the host or data-dependent shape raises."""
    settings = detector_settings(detector__optimizer="adam", detector__augmentation__mosaic=0.5)
    batch, canvas = detection_batch("meta"), Canvas(64, 64)
    if name in ("dense", "ssd"):
        architecture = settings.model_copy(update={"architecture": name, "fine_level": True})
        model = build_detector(architecture, 3, canvas, False).to("meta")
        objectives = [losses_on_photos(model, settings.augmentation)]
    elif name == "dcgan":
        model, batch["labels"] = Dcgan(3, 64).to("meta"), batch["labels"][:, 0]
        objectives = [lambda batch: model.discriminator_losses(batch) | model.generator_losses(batch)]
    else:
        chosen = resolve(CHECKOUT, TINY | ({} if name == "pretrained" else without_trunk(name)))["classifier"]
        model = build_classifier(ClassifierSettings(**chosen), 3, canvas, False).to("meta")
        changes = settings.augmentation.model_copy(update={"background": 0.5})
        objectives = [
            lambda batch: {"class": model.classify(model.embed(augment(as_float(batch["images"]), changes))).sum()}
        ]
    optimizer = build_optimizer(rated_parameters(model, None, settings), settings)
    plan = Plan(name, settings, Hardware(CPU, False, 1), 0, 10)
    step = Step(model.train(), [Objective(losses, optimizer) for losses in objectives], plan)
    assert step(batch).is_meta
    assert len(optimizer.state) == len(list(model.parameters()))


@pytest.mark.parametrize("name", ["dense", "ssd", "faster_rcnn", "rfcn"])
@pytest.mark.parametrize("bf16", [False, True])
def test_a_batch_without_boxes_teaches_something(name, bf16):
    settings = detector_settings(use__detector=name)
    model, batch = build_detector(settings, 3, Canvas(64, 64), False).train(), detection_batch(CPU, 2)
    batch["labels"].fill_(-1)
    with Hardware(CPU, bf16, 1).autocast():
        total = sum(losses_on_photos(model, settings.augmentation)(batch).values())
    total.backward()
    assert 0 < total.item() < 100
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)


def test_a_diverging_run_saves_no_model(prepared):
    with pytest.raises(SystemExit, match=r"diverged.*detector\.learning_rate"):
        build(prepared, ["configure", "train_detector"], {"detector.learning_rate": 1e30, "detector.epochs": 3})
    assert not (prepared / "build/trained/detector").exists()


def test_the_seed_and_nothing_else_decides_the_bytes(prepared):
    def outputs(**overrides):
        stages = ["configure", "dcgan_synthesize", "train_detector", "train_classifier"]
        build(
            prepared,
            stages,
            {"use.synthesis": "dcgan", "synthesis.judge": None, "use.detector": "faster_rcnn", **overrides},
        )
        cards = [read(prepared / f"build/trained/{kind}/model.json") for kind in ("detector", "classifier")]
        return [card["hashes"]["weights.safetensors"] for card in cards] + [
            (prepared / "build/synthetic/images.safetensors").read_bytes()
        ]

    first = outputs()
    assert outputs(**{"runtime.workers": 5}) == first
    assert not set(outputs(seed=1)) & set(first)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["dense", "ssd"])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "adam", "rmsprop", "adamax", "nadam", "adadelta"])
def test_the_captured_step_gives_the_eager_losses(name, optimizer):
    settings = detector_settings(use__detector=name, detector__optimizer=optimizer, detector__learning_rate=1e-3)
    hardware = choose_hardware("cuda", "fp32")

    def losses(capture):
        torch.manual_seed(0)
        model = build_detector(settings, 3, Canvas(64, 64), False).to(hardware.device)
        objective = Objective(
            losses_on_photos(model, settings.augmentation),
            build_optimizer(rated_parameters(model, None, settings), settings),
        )
        batches = Batches(detection_batch(CPU, 16), torch.arange(16), 8, 0, hardware)
        return [
            point["loss"]
            for point in fit(model, [objective], batches, Plan(name, settings, hardware, 0, 10, capture=capture))
        ]

    assert losses(True) == pytest.approx(losses(False), rel=0.03)
