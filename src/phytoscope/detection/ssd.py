"""SSD (Liu et al. 2016) as TensorFlow's Object Detection API configures it, with a sigmoid class loss.

Deviation: a photo without boxes still has its three hardest negatives mined, so that it teaches something.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation

from phytoscope.canvas import Canvas
from phytoscope.detection.base import Detector
from phytoscope.detection.boxes import BoxCoder, Truth, anchor_grid, highest, match, per_anchor
from phytoscope.detection.settings import Architecture
from phytoscope.trunks.base import Features
from phytoscope.trunks.build import build_trunk

CODER = BoxCoder()
EXTRA_CHANNELS = (512, 256, 256, 128)
SMALLEST, LARGEST = 0.2, 0.95
NEGATIVES_PER_POSITIVE = 3


def anchor_shapes(levels: int, ratios: list[float]) -> list[list[tuple[float, float]]]:
    """(size, ratio) per level: three on the finest, then each ratio and a square between two levels' sizes."""
    sizes = [SMALLEST + (LARGEST - SMALLEST) * level / (levels - 1) for level in range(levels)]
    later = [
        [(size, ratio) for ratio in ratios] + [(math.sqrt(size * above), 1)]
        for size, above in pairwise([*sizes[1:], 1])
    ]
    return [[(SMALLEST / 2, 1), (SMALLEST, 2), (SMALLEST, 0.5)], *later]


def multibox_losses(logits: Tensor, codes: Tensor, anchors: Tensor, truth: Truth) -> dict[str, Tensor]:
    boxes, labels = match(truth, anchors, positive=0.5, negative=0.5, best_anchor=True)
    positive = labels >= 0
    wanted = labels[..., None] == torch.arange(logits.shape[2], device=logits.device)
    mistakes = F.binary_cross_entropy_with_logits(logits, wanted.float(), reduction="none").sum(-1)
    mined = highest(mistakes.detach(), ~positive, NEGATIVES_PER_POSITIVE * positive.sum(1, keepdim=True).clamp(min=1))
    errors = F.smooth_l1_loss(codes, CODER.encode(boxes, anchors), reduction="none").sum(-1)
    count = positive.sum().clamp(min=1)
    return {"class": (mistakes * (positive | mined)).sum() / count, "box": (errors * positive).sum() / count}


class Model(Detector):
    anchors: Tensor

    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__(build_trunk(architecture.trunk, canvas, pretrained, for_ssd=True), architecture, canvas)
        self.classes = classes
        self.extras = nn.ModuleList(
            nn.Sequential(
                Conv2dNormActivation(inputs, outputs // 2, 1, activation_layer=nn.ReLU6),
                Conv2dNormActivation(outputs // 2, outputs, 3, 2, activation_layer=nn.ReLU6),
            )
            for inputs, outputs in pairwise([self.probe.maps[-1].shape[1], *EXTRA_CHANNELS])
        ).eval()
        with torch.no_grad():
            levels = self.levels(self.probe)
        self.per_class, self.box_codes, anchors = nn.ModuleList(), nn.ModuleList(), []
        for level, shapes in zip(levels, anchor_shapes(len(levels), architecture.anchor_ratios), strict=True):
            _, channels, rows, columns = level.shape
            self.per_class.append(nn.Conv2d(channels, classes * len(shapes), 3, padding=1))
            self.box_codes.append(nn.Conv2d(channels, 4 * len(shapes), 3, padding=1))
            anchors.append(anchor_grid(rows, columns, canvas, shapes))
        for name, weight in self.per_class.named_parameters():
            if name.endswith("bias"):
                nn.init.constant_(weight, -math.log(99))
        self.register_buffer("anchors", torch.cat(anchors), persistent=False)

    def features(self, images: Tensor) -> Features:
        maps, summary = self.trunk(images)
        return Features(maps[-2:], summary)

    def levels(self, features: Features) -> list[Tensor]:
        levels = features.maps[-2:]
        for extra in self.extras:
            levels.append(extra(levels[-1]))
        return levels

    def predict(self, features: Features) -> tuple[Tensor, Tensor]:
        """Class logits and box codes, (photos, anchors, classes or 4)."""
        levels = self.levels(features)
        logits = [per_anchor(head(level), self.classes) for head, level in zip(self.per_class, levels, strict=True)]
        codes = [per_anchor(head(level), 4) for head, level in zip(self.box_codes, levels, strict=True)]
        return torch.cat(logits, 1), torch.cat(codes, 1)

    def losses(self, features: Features, truth: Truth) -> dict[str, Tensor]:
        return multibox_losses(*self.predict(features), self.anchors, truth)

    def candidates(self, features: Features) -> tuple[Tensor, Tensor]:
        logits, codes = self.predict(features)
        return CODER.decode(codes, self.anchors)[:, :, None], logits.sigmoid()
