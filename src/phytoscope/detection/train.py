"""Training a detector."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from phytoscope.canvas import WHOLE, fractions
from phytoscope.detection.base import Detector, build_detector
from phytoscope.detection.boxes import Truth, scale
from phytoscope.detection.settings import DetectorSettings
from phytoscope.detection.sizing import size_up
from phytoscope.resolved import Resolved
from phytoscope.store import TRAIN, Collection, Photo, Pixels
from phytoscope.training.augment import augment_with_boxes, move_boxes, random_view
from phytoscope.training.batches import Batches, seed_torch
from phytoscope.training.capture import Batch
from phytoscope.training.familiar import evenly
from phytoscope.training.hardware import Hardware, choose_hardware
from phytoscope.training.images import as_float, compute_once, decode_regions
from phytoscope.training.loop import Curve, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.saving import save_model
from phytoscope.training.settings import Augmentation
from phytoscope.training.transfer import freeze, rated_parameters, start_from
from phytoscope.trunks.base import Features

Losses = Callable[[Batch], dict[str, Tensor]]


def padded_truth(photos: list[Photo], classes: list[str]) -> Batch:
    """Boxes in fractions, padded to the most that a photo has. A crowd is no single object to find."""
    ids = {name: index for index, name in enumerate(classes)}
    objects = [[box for box in photo.boxes or () if not box.crowd] for photo in photos]
    most = max(1, *map(len, objects))
    boxes, labels = torch.zeros(len(photos), most, 4), torch.full((len(photos), most), -1)
    for row, (photo, each) in enumerate(zip(photos, objects, strict=True)):
        if each:
            boxes[row, : len(each)] = torch.tensor([fractions(box.xyxy, photo.width, photo.height) for box in each])
            labels[row, : len(each)] = torch.tensor([ids[box.label] for box in each])
    return {"boxes": boxes, "labels": labels}


def losses_on_photos(model: Detector, augmentation: Augmentation) -> Losses:
    def losses(batch: Batch) -> dict[str, Tensor]:
        images, boxes, labels = augment_with_boxes(
            as_float(batch["images"]), batch["boxes"], batch["labels"], augmentation
        )
        return model.losses(model.features(images), Truth(scale(boxes, *model.canvas), labels))

    return losses


def frozen_features(model: Detector, images: Tensor, hardware: Hardware) -> Batch:
    def features(images: Tensor) -> list[Tensor]:
        maps, summary = model.features(as_float(images))
        return [summary.float(), *(each.permute(0, 2, 3, 1).half() for each in maps)]

    summary, *maps = compute_once(features, images, hardware, "Computing features")
    return {"summary": summary, **{f"map{index}": each for index, each in enumerate(maps)}}


def losses_on_features(model: Detector, augmentation: Augmentation) -> Losses:
    """Features computed once can still be mirrored, together with their boxes."""
    flips = augmentation.model_copy(update={"zoom": 0, "shift": 0})

    def losses(batch: Batch) -> dict[str, Tensor]:
        view = random_view(batch["summary"], flips)
        across, down = (view.scale < 0)[:, :, None, None, None].unbind(1)
        maps = [each for name, each in batch.items() if name.startswith("map")]
        maps = [torch.where(across, each.flip(2), each) for each in maps]
        if flips.flip == "both":
            maps = [torch.where(down, each.flip(1), each) for each in maps]
        boxes, labels = move_boxes(batch["boxes"], batch["labels"], view)
        features = Features([each.permute(0, 3, 1, 2).float() for each in maps], batch["summary"])
        return model.losses(features, Truth(scale(boxes, *model.canvas), labels))

    return losses


def train(
    pixels: Pixels, manifest: Collection, settings: DetectorSettings, seed: int, hardware: Hardware
) -> tuple[Detector, Curve]:
    photos = manifest.part(TRAIN)
    canvas, architecture = size_up(photos, settings)
    seed_torch(hardware.device, seed)
    model = build_detector(architecture, len(manifest.classes), canvas, settings.pretrained and not settings.start_from)
    if settings.start_from:
        start_from(model, settings.start_from, manifest.classes)
    freeze(model.trunk, settings)
    model.to(hardware.device).eval()
    print(f"{settings.architecture} on {settings.trunk}: {len(photos)} photos at {canvas.width}×{canvas.height} px.")

    inputs = {"images": decode_regions(pixels, photos, [[WHOLE]] * len(photos), canvas, hardware.workers)}
    if model.trunk.frozen:
        inputs = frozen_features(model, inputs["images"], hardware)
    losses = (losses_on_features if model.trunk.frozen else losses_on_photos)(model, settings.augmentation)
    examples = inputs | padded_truth(photos, manifest.classes)
    batches = Batches(examples, torch.arange(len(photos)), settings.batch_size, seed, hardware.device)
    steps = max(settings.epochs * batches.per_epoch, settings.min_steps)
    optimizer = build_optimizer(rated_parameters(model, model.trunk, settings), settings)
    plan = Plan("detector", settings, hardware, seed, steps, capture=model.capturable)
    curve = fit(model, [Objective(losses, optimizer)], batches, plan)

    sample = evenly(torch.arange(len(photos)))
    if model.trunk.frozen:
        model.familiar.remember(inputs["summary"][sample])
    else:
        summaries = compute_once(
            lambda images: [model.features(as_float(images)).summary],
            inputs["images"][sample],
            hardware,
            "Remembering",
        )
        model.familiar.remember(summaries[0])
    return model, curve


def train_and_save(
    resolved: Resolved, settings: DetectorSettings, pixels: Pixels, manifest: Collection, out: Path
) -> Curve:
    hardware = choose_hardware(resolved.device, settings.precision, resolved.workers)
    model, curve = train(pixels, manifest, settings, resolved.seed, hardware)
    architecture = model.architecture.model_dump()
    save_model(
        out, model, manifest, settings, resolved.seed, kind="detector", architecture=architecture, canvas=model.canvas
    )
    return curve
