"""R-FCN (Dai et al. 2016): nothing is learned per region; each bin reads its own map, and the bins vote."""

import torch
from torch import Tensor, nn
from torchvision.ops import ps_roi_align, roi_align

from phytoscope.canvas import Canvas
from phytoscope.detection.boxes import scale
from phytoscope.detection.settings import Architecture
from phytoscope.detection.two_stage import TwoStageDetector, small_start
from phytoscope.trunks.base import Features
from phytoscope.trunks.build import build_trunk

BINS = 3


def vote(maps: Tensor, cells: Tensor) -> Tensor:
    """(regions, outputs): the mean over bins, where bin b of output o pools channel o × bins² + b."""
    if torch.onnx.is_in_onnx_export():  # ONNX has no position-sensitive pooling, but it is this diagonal
        crops: Tensor = roi_align(maps, cells, BINS, sampling_ratio=2, aligned=True).flatten(2)
        votes: Tensor = (crops.unflatten(1, (-1, BINS**2)) * torch.eye(BINS**2)).sum((2, 3)) / BINS**2
        return votes
    pooled: Tensor = ps_roi_align(maps.float(), cells, BINS, sampling_ratio=2)  # without a ratio an empty region is NaN
    return pooled.mean((2, 3))


class Model(TwoStageDetector):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__(build_trunk(architecture.trunk, canvas, pretrained, dilated=True), architecture, canvas)
        channels, reduced = self.probe.maps[1].shape[1], 2 * architecture.width
        self.reduce = nn.Sequential(nn.Conv2d(channels, reduced, 1), nn.ReLU(inplace=True))
        self.per_class_and_background = small_start(nn.Conv2d(reduced, (1 + classes) * BINS**2, 1), 0.01)
        self.per_class_codes = small_start(nn.Conv2d(reduced, 4 * classes * BINS**2, 1), 0.001)

    def features(self, images: Tensor) -> Features:
        maps, summary = self.trunk(images)
        return Features(maps[-2:], summary)

    def on_map(self, regions: Tensor, features: Tensor) -> Tensor:
        """Regions as torchvision's pooling takes them: rows of photo number and corners in cells."""
        cells = scale(regions, features.shape[3] / self.canvas.width, features.shape[2] / self.canvas.height)
        photo = torch.arange(len(regions), device=regions.device)[:, None, None].expand(-1, regions.shape[1], 1)
        return torch.cat([photo, cells], -1).flatten(0, 1)

    def score_regions(self, features: Features, regions: Tensor) -> tuple[Tensor, Tensor]:
        reduced = self.reduce(features.maps[1])
        cells = self.on_map(regions, reduced)
        logits, codes = vote(self.per_class_and_background(reduced), cells), vote(self.per_class_codes(reduced), cells)
        return logits.unflatten(0, regions.shape[:2]), codes.view(*regions.shape[:2], -1, 4)
