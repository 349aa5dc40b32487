"""Whether synthetic images resemble the training photos, copy them, or have collapsed to a few."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics.image.kid import poly_mmd

from phytoscope.canvas import Canvas
from phytoscope.training.hardware import Hardware
from phytoscope.training.images import as_float, compute_once
from phytoscope.trunks.build import build_trunk

JUDGED_SIDE = 64
MOST_JUDGED = 1000
COPY_DISTANCE = 1 / 3  # of the distance from that training photo to the next
COLLAPSED_BELOW = 0.5
MEMORISED_ABOVE = 0.1


def _sample(images: Tensor) -> Tensor:
    return images[torch.randperm(len(images))[:MOST_JUDGED]]


def kernel_distance(real: Tensor, fake: Tensor, judge: str, hardware: Hardware) -> float:
    """KID in the features of `judge`: 0 for images like the real ones. It compares only under one judge."""
    trunk = build_trunk(judge, Canvas(JUDGED_SIDE, JUDGED_SIDE), pretrained=True).to(hardware.device)

    def features(images: Tensor) -> list[Tensor]:
        return [trunk(F.interpolate(as_float(images), JUDGED_SIDE, mode="bilinear")).summary]

    count = min(len(real), len(fake))
    first, second = (compute_once(features, _sample(each)[:count], hardware, "Judging")[0] for each in (real, fake))
    return float(poly_mmd(first.double(), second.double()))


def copies_and_variety(real: Tensor, real_labels: Tensor, fake: Tensor, fake_labels: Tensor) -> dict[str, float]:
    """The share of images that are copies of a training photo, and the least variety of a class against its photos'."""
    copied, variety = [torch.zeros(0)], []
    for label in fake_labels.unique():
        photos, drawn = (
            real[real_labels == label].unique(dim=0),
            _sample(fake[fake_labels == label]).flatten(1).float(),
        )
        if len(photos) < 2:
            continue
        views = torch.cat([photos, photos.flip(2)]).flatten(1).float()  # the generator saw mirror images too
        distance, nearest = torch.cdist(drawn, views).min(1)
        gaps = torch.cdist(views[nearest % len(photos)], views[: len(photos)]).kthvalue(2).values
        copied.append(distance < COPY_DISTANCE * gaps)
        variety.append(float(torch.pdist(drawn[:100]).mean() / torch.pdist(_sample(views)[:100]).mean()))
    flags = torch.cat(copied)
    return {"copied_share": float(flags.sum()) / max(len(flags), 1), "variety": min(variety, default=1.0)}


def verdict(figures: dict[str, float]) -> str:
    if figures["variety"] < COLLAPSED_BELOW:
        return "collapsed: a class varies less than half as much as its photos"
    if figures["copied_share"] > MEMORISED_ABOVE:
        return "copies training photos"
    return "varied, and not copied"
