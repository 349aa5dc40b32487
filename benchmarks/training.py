"""Photos per second of `dense` on ResNet-18 at 256 px through the training loop, eager and (on a GPU) captured."""

import argparse
import time

import torch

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

SIDE, BATCH, CLASSES, EPOCHS = 256, 64, 34, 3


def photos_per_second(hardware: Hardware, capture: bool, steps_per_epoch: int) -> float:
    """Over all epochs but the first, which warms up. No stage is frozen."""
    overrides = {"detector.trunk": "resnet18", "detector.pretrained": False, "detector.batch_size": BATCH}
    settings = DetectorSettings(**resolve(TEMPLATE, overrides)["detector"])
    model = build_detector(settings, CLASSES, Canvas(SIDE, SIDE), pretrained=False).to(hardware.device)
    count = BATCH * steps_per_epoch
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
    plan = Plan("detector", settings, hardware, 0, EPOCHS * steps_per_epoch, capture=capture)
    batches = Batches(examples, torch.arange(count), BATCH, 0, hardware)
    fit(
        model,
        [Objective(losses_on_photos(model, settings.augmentation), optimizer)],
        batches,
        plan,
        Check(note_time, {}),
    )
    return count * (EPOCHS - 1) / (ends[-1] - ends[0])


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    chosen = choose_hardware("auto", "auto")
    on_gpu = chosen.device.type == "cuda"
    for captured in (False, True) if on_gpu else (False,):
        rate = photos_per_second(chosen, captured, 100 if on_gpu else 2)
        print(f"{chosen.device}, bf16={chosen.bf16}, captured={captured}: {rate:.1f} photos/s")
