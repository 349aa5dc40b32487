"""Photos per second of `dense` on ResNet-18 at 256 px through the training loop, captured and eager."""

import time
from collections.abc import Iterator

import torch

from benchmarks.harness import RATE, Bench, Case, Figure
from phytoscope.canvas import Canvas
from phytoscope.configuration.compose import resolve
from phytoscope.detection.base import build_detector
from phytoscope.detection.settings import DetectorSettings
from phytoscope.detection.train import losses_on_photos
from phytoscope.template import TEMPLATE
from phytoscope.training.batches import Batches
from phytoscope.training.hardware import Hardware, choose_hardware
from phytoscope.training.loop import Check, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.transfer import rated_parameters

SIDE, BATCH, CLASSES, EPOCHS, EPOCH_STEPS = 256, 64, 34, 3, 100


def photos_per_second(hardware: Hardware, capture: bool) -> float:
    """Over all epochs but the first, which warms up. No stage is frozen."""
    overrides = {"detector.trunk": "resnet18", "detector.pretrained": False, "detector.batch_size": BATCH}
    settings = DetectorSettings(**resolve(TEMPLATE, overrides)["detector"])
    model = build_detector(settings, CLASSES, Canvas(SIDE, SIDE), pretrained=False).to(hardware.device)
    count = BATCH * EPOCH_STEPS
    examples = {
        "images": torch.randint(256, (count, SIDE, SIDE, 3), dtype=torch.uint8),
        "boxes": torch.tensor([0.2, 0.2, 0.8, 0.8]).repeat(count, 1, 1),
        "labels": torch.randint(CLASSES, (count, 1)),
    }
    ends = []

    def note_time() -> None:
        if hardware.device.type == "cuda":
            torch.cuda.synchronize()
        ends.append(time.perf_counter())

    optimizer = build_optimizer(rated_parameters(model, None, settings), settings)
    plan = Plan("detector", settings, hardware, 0, EPOCHS * EPOCH_STEPS, capture=capture)
    batches = Batches(examples, torch.arange(count), BATCH, 0, hardware)
    fit(
        model,
        [Objective(losses_on_photos(model, settings.augmentation), optimizer)],
        batches,
        plan,
        Check(note_time, {}),
    )
    return count * (EPOCHS - 1) / (ends[-1] - ends[0])


def captured_step(_: Bench, device: str) -> Iterator[Figure]:
    hardware = choose_hardware(device, "auto")
    yield Figure(
        *(photos_per_second(hardware, capture) for capture in (True, False)), note="the peer is our eager step"
    )


CASES = [Case("captured step, GPU", RATE, captured_step, device="cuda")]
