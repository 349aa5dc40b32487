"""Training a detector."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from phytoscope.detection.base import Detector, build_detector
from phytoscope.detection.boxes import Truth, scale
from phytoscope.detection.examples import training_views
from phytoscope.detection.settings import DetectorSettings
from phytoscope.detection.sizing import choose_canvas, choose_head
from phytoscope.resolved import Resolved
from phytoscope.store import TRAIN, Collection, Pixels, numbered
from phytoscope.tiling import small_box
from phytoscope.training.augment import augment_with_boxes, move_boxes, random_view
from phytoscope.training.batches import Batches, seed_torch
from phytoscope.training.capture import Batch
from phytoscope.training.familiar import evenly
from phytoscope.training.hardware import Hardware
from phytoscope.training.images import as_float, compute_once, decode_regions
from phytoscope.training.loop import Curve, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.saving import save_model
from phytoscope.training.session import training_session
from phytoscope.training.settings import Augmentation
from phytoscope.training.transfer import freeze, rated_parameters, start_from
from phytoscope.trunks.base import Features

Losses = Callable[[Batch], dict[str, Tensor]]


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

    summary, *maps = compute_once(features, images, hardware, "Computing features", resumes=True)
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
) -> tuple[Detector, int | None, Curve]:
    photos = manifest.part(TRAIN)
    canvas, tiled_side = choose_canvas(photos, settings)
    regions, truth = training_views(photos, numbered(manifest.classes), canvas, tiled_side)
    count, most_boxes = truth["labels"].shape
    side = tiled_side or (canvas.width * canvas.height) ** 0.5
    architecture = choose_head(settings, small_box(photos) * side, most_boxes)
    seed_torch(hardware.device, seed)
    model = build_detector(architecture, len(manifest.classes), canvas, settings.pretrained and not settings.start_from)
    if settings.start_from:
        start_from(model, settings.start_from, manifest.classes)
    freeze(model.trunk, settings)
    model.to(hardware.device).eval()
    what = f"{count} tiles of " * bool(tiled_side) + f"{len(photos)} photos"
    print(f"{settings.architecture} on {settings.trunk}: {what} at {canvas.width}×{canvas.height} px.", flush=True)

    inputs = {"images": decode_regions(pixels, photos, regions, canvas, hardware.workers)}
    if model.trunk.frozen:
        inputs = frozen_features(model, inputs["images"], hardware)
    losses = (losses_on_features if model.trunk.frozen else losses_on_photos)(model, settings.augmentation)
    batches = Batches(inputs | truth, torch.arange(count), settings.batch_size, seed, hardware)
    steps = max(settings.epochs * batches.per_epoch, settings.min_steps)
    optimizer = build_optimizer(rated_parameters(model, model.trunk, settings), settings)
    plan = Plan("detector", settings, hardware, seed, steps, capture=model.capturable)
    curve = fit(model, [Objective(losses, optimizer)], batches, plan)

    sample = evenly(torch.arange(count))
    if model.trunk.frozen:
        model.familiar.remember(inputs["summary"][sample])
    else:
        (summaries,) = compute_once(
            lambda images: [model.features(as_float(images)).summary], inputs["images"], hardware, "Remembering", sample
        )
        model.familiar.remember(summaries)
    return model, tiled_side, curve


def train_and_save(
    resolved: Resolved, settings: DetectorSettings, pixels: Pixels, manifest: Collection, out: Path
) -> Curve:
    with training_session("detector", resolved, settings, manifest) as hardware:
        model, tiled_side, curve = train(pixels, manifest, settings, resolved.seed, hardware)
        card = {"architecture": model.architecture.model_dump(), "canvas": model.canvas, "tiled_side": tiled_side}
        if hardware.rank == 0:
            save_model(out, model, manifest, settings, resolved.seed, kind="detector", **card)
    return curve
