"""Faster R-CNN (Ren et al. 2015) on one stride-16 map, with the trunk's last stage run on every region."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import roi_align

from phytoscope.canvas import Canvas
from phytoscope.detection.settings import Architecture
from phytoscope.detection.two_stage import TwoStageDetector, small_start
from phytoscope.trunks.base import Features
from phytoscope.trunks.build import build_trunk

REGIONS_AT_ONCE = 1024  # bounds the memory of prediction, where each photo has hundreds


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
        cells, parts = self.on_map(regions, features), []
        for some in [cells] if self.training else cells.split(REGIONS_AT_ONCE):
            crops = roi_align(features, some, self.architecture.crop_size, sampling_ratio=1, aligned=True)
            crops = F.max_pool2d(crops.contiguous(memory_format=torch.channels_last), 2)
            parts.append(self.trunk.stages[-1](crops).mean((2, 3)))
        return torch.cat(parts).view(*regions.shape[:2], -1)

    def score_regions(self, features: Features, regions: Tensor) -> tuple[Tensor, Tensor]:
        described = self.describe(features.maps[0], regions)
        return self.per_class_and_background(described).float(), self.per_class_codes(described).float().unflatten(
            2, (-1, 4)
        )
