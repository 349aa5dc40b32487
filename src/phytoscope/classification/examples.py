"""A classifier's examples, real and synthetic, and which of them each fit may learn from."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from phytoscope.canvas import Canvas, labelled_regions
from phytoscope.classification.base import Classifier
from phytoscope.classification.settings import ClassifierSettings
from phytoscope.store import TRAIN, VALIDATION, Collection, Pixels
from phytoscope.training.augment import augment
from phytoscope.training.hardware import Hardware
from phytoscope.training.images import NO_FOLD, as_float, compute_once, decode_labelled
from phytoscope.training.memory import allocate, concatenate
from phytoscope.trunks.names import side_multiple

REAL, HELD_OUT, VIEW, SYNTHETIC = range(4)
PIXEL_BUDGET = 130e6  # what `auto` lets through a trunk in one pass: four minutes of a small ViT on two cores
MOST_VIEWS = 3


@dataclass(frozen=True)
class Examples:
    inputs: Tensor  # images, or their embeddings
    labels: Tensor
    kinds: Tensor
    folds: Tensor  # a photo's fold; for a synthetic image, the fold that its generator did not see

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*map(concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def training_rows(self, fold: int = NO_FOLD) -> Tensor:
        photographed = (self.kinds == REAL) | (self.kinds == VIEW)
        outside = (self.folds != fold) | (fold == NO_FOLD)
        return (photographed & outside | (self.kinds == SYNTHETIC) & (self.folds == fold)).nonzero()[:, 0]

    def held_out_rows(self, fold: int = NO_FOLD) -> Tensor:
        chosen = self.kinds == HELD_OUT if fold == NO_FOLD else (self.kinds == REAL) & (self.folds == fold)
        return chosen.nonzero()[:, 0]


def training_count(manifest: Collection) -> int:
    return sum(len(labelled_regions(photo)) for photo in manifest.part(TRAIN))


def choose_canvas(manifest: Collection, settings: ClassifierSettings) -> Canvas:
    side = settings.image_size
    if side == "auto":
        smallest, largest = settings.auto_size
        side = min(max(round(math.sqrt(PIXEL_BUDGET / training_count(manifest))), smallest), largest)
    multiple = side_multiple(settings.trunk) if settings.trunk else 1
    return Canvas(*[round(side / multiple) * multiple] * 2)


def real_examples(pixels: Pixels, manifest: Collection, canvas: Canvas, workers: int) -> Examples:
    photos = manifest.part(TRAIN) + manifest.part(VALIDATION)
    images, labels, folds = decode_labelled(pixels, photos, manifest.classes, canvas, workers)
    return Examples(
        images,
        labels,
        torch.where(torch.arange(len(labels)) < training_count(manifest), REAL, HELD_OUT),
        folds,
    )


def synthetic_examples(path: Path, canvas: Canvas) -> Examples:
    made = load_file(path)
    images = made["images"]
    if images.shape[1:3] != (canvas.height, canvas.width):
        images = allocate((len(images), canvas.height, canvas.width, 3), torch.uint8)
        for some, out in zip(made["images"].split(64), images.split(64), strict=True):
            resized = F.interpolate(some.permute(0, 3, 1, 2), out.shape[1:3], mode="bicubic", antialias=True)
            out.copy_(resized.permute(0, 2, 3, 1))
    return Examples(images, made["labels"], torch.full_like(made["labels"], SYNTHETIC), made["folds"])


def embedded(examples: Examples, model: Classifier, settings: ClassifierSettings, hardware: Hardware) -> Examples:
    """Embeddings in place of images, with further augmented views of the real training photos."""
    (plain,) = compute_once(
        lambda images: [model.embed(as_float(images)).float()],
        examples.inputs,
        hardware,
        "Computing features",
        resumes=True,
    )
    result = replace(examples, inputs=plain)
    real, views = (examples.kinds == REAL).nonzero()[:, 0], settings.views
    if views == "auto":
        views = min(int(PIXEL_BUDGET / (len(real) * examples.inputs[0, ..., 0].numel())), MOST_VIEWS)
    for view in range(1, views):
        (changed,) = compute_once(
            lambda images: [model.embed(augment(as_float(images), settings.augmentation)).float()],
            examples.inputs,
            hardware,
            f"Computing features of view {view + 1}",
            real,
            resumes=True,
        )
        result += Examples(changed, examples.labels[real], torch.full_like(real, VIEW), examples.folds[real])
    return result
