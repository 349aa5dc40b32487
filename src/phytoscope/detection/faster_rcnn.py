"""Faster R-CNN (Ren et al. 2015) on one stride-16 map, with the trunk's last stage run on every region."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from phytoscope.canvas import Canvas
from phytoscope.detection.boxes import scale
from phytoscope.detection.settings import Architecture
from phytoscope.detection.two_stage import TwoStageDetector, small_start
from phytoscope.trunks.base import Features
from phytoscope.trunks.build import build_trunk

REGIONS_AT_ONCE = 1024  # bounds the memory of prediction, where each photo has hundreds


def crop(features: Tensor, regions: Tensor, side: int) -> Tensor:
    """RoIAlign with one sample a bin, of regions in fractions: (photos × regions, channels, side, side).

    It is two matrix products here, because torchvision's backward pass uses a single core.
    """

    def weights(start: Tensor, end: Tensor, cells: int) -> Tensor:
        bins = (torch.arange(side, device=start.device) + 0.5) / side
        samples = ((start[..., None] + (end - start)[..., None] * bins) * cells - 0.5).clamp(0, cells - 1)
        return (1 - (samples[..., None] - torch.arange(cells, device=start.device)).abs()).clamp(min=0)

    (left, top, right, bottom), (_, channels, rows, columns) = regions.unbind(-1), features.shape
    strips = weights(top, bottom, rows).flatten(1, 2) @ features.permute(0, 2, 3, 1).flatten(2)
    crops = weights(left, right, columns).flatten(0, 1)[:, None] @ strips.view(-1, side, columns, channels)
    return crops.permute(0, 3, 1, 2)


class Model(TwoStageDetector):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__(build_trunk(architecture.trunk, canvas, pretrained), architecture, canvas)
        with torch.no_grad():
            channels = self.describe(self.probe.maps[0], torch.zeros(1, 1, 4)).shape[2]
        self.per_class_and_background = small_start(nn.Linear(channels, 1 + classes), 0.01)
        self.per_class_codes = small_start(nn.Linear(channels, 4 * classes), 0.001)

    def features(self, images: Tensor) -> Features:
        stride_16 = self.trunk.maps(images, -1)[-1]
        return Features([stride_16], stride_16.mean((2, 3)))

    def describe(self, features: Tensor, regions: Tensor) -> Tensor:
        """(photos, regions, channels): crop, pool by 2, run the last stage and average."""
        fractions, parts = scale(regions, 1 / self.canvas.width, 1 / self.canvas.height), []
        for some in [fractions] if self.training else fractions.split(max(1, REGIONS_AT_ONCE // len(regions)), 1):
            crops = F.max_pool2d(crop(features, some, self.architecture.crop_size), 2)
            parts.append(self.trunk.stages[-1](crops).mean((2, 3)).unflatten(0, some.shape[:2]))
        return torch.cat(parts, 1)

    def score_regions(self, features: Features, regions: Tensor) -> tuple[Tensor, Tensor]:
        described = self.describe(features.maps[0], regions)
        return self.per_class_and_background(described).float(), self.per_class_codes(described).float().unflatten(
            2, (-1, 4)
        )
