"""An anchor-free detector that finds objects first and names them afterwards.

Every cell of a small pyramid predicts a box and its quality, whatever the class. A box's class comes from the
features averaged over it and from the photo as a whole, since a plant's leaves tend to share their disease.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation

from phytoscope.canvas import Canvas
from phytoscope.detection.base import Detector
from phytoscope.detection.boxes import (
    BoxCoder,
    Truth,
    cell_centres,
    clip,
    giou_loss,
    pairwise_iou,
    per_anchor,
    scale,
    take,
)
from phytoscope.detection.settings import Architecture
from phytoscope.trunks.base import Features
from phytoscope.trunks.build import build_trunk

CODER = BoxCoder(1, 1)
CELLS_PER_BOX = 10
REFERENCE_CELLS = 3  # the side of a cell's first guess
BOX_WEIGHT = 4
DROPOUT = 0.3
SMOOTHING = 0.1


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    block: nn.Module = Conv2dNormActivation(inputs, outputs, kernel, stride, activation_layer=nn.SiLU)
    return block


class Pyramid(nn.Module):
    """Maps at about strides 16 and 32, and with `fine` at 8 too, from a trunk's one map or three."""

    def __init__(self, channels: list[int], width: int, fine: bool) -> None:
        super().__init__()
        self.used = min(len(channels), 3 if fine else 2)
        self.laterals = nn.ModuleList(layer(inputs, width, 1) for inputs in channels[-self.used :])
        single = len(channels) == 1
        self.coarser = nn.Sequential(layer(width, width, 3, 2), layer(width, width, 3)) if single else None
        self.finer = nn.Sequential(layer(width, 4 * width, 1), nn.PixelShuffle(2)) if single and fine else None
        self.mixers = nn.ModuleList(layer(width, width, 3) for _ in range(3 if fine else 2))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        levels = [lateral(each) for lateral, each in zip(self.laterals, maps[-self.used :], strict=True)]
        if self.coarser:
            levels.append(self.coarser(levels[0]))
        if self.finer:
            levels.insert(0, self.finer(levels[0]))
        for index in reversed(range(len(levels))):
            if index + 1 < len(levels):
                levels[index] = levels[index] + F.interpolate(levels[index + 1], levels[index].shape[2:])
            levels[index] = self.mixers[index](levels[index])
        return levels


def average_over(features: Tensor, boxes: Tensor) -> Tensor:
    """(photos, boxes, channels): a map's mean over boxes given in fractions, each cell weighed by its overlap."""

    def overlaps(start: Tensor, end: Tensor, cells: int) -> Tensor:
        edges = torch.arange(cells, device=features.device)
        shared = (end[..., None] * cells - edges).clamp(0, 1) - (start[..., None] * cells - edges).clamp(0, 1)
        return shared / shared.sum(-1, keepdim=True).clamp(min=1e-6)

    left, top, right, bottom = boxes.unbind(-1)
    down, across = overlaps(top, bottom, features.shape[2]), overlaps(left, right, features.shape[3])
    return (down[..., :, None] * across[..., None, :]).flatten(2) @ features.flatten(2).transpose(1, 2)


def assign(truth: Truth, boxes: Tensor, quality: Tensor, centres: Tensor, cell_sides: Tensor) -> tuple[Tensor, Tensor]:
    """Task-aligned assignment: each cell's box (photos, cells, 4) and the quality it should predict.

    A box smaller than a cell may hold no centre, so the nearest cells can always claim it.
    """
    low, high = truth.boxes[:, :, None].chunk(2, -1)
    reach = ((high - low) / 2).maximum(cell_sides * 0.75)
    eligible = ((centres - (low + high) / 2).abs() < reach).all(-1) & (truth.labels[..., None] >= 0)
    overlap = pairwise_iou(truth.boxes, boxes) * eligible  # (photos, truths, cells)
    alignment = quality[:, None].sqrt() * overlap**6
    best = alignment.topk(min(CELLS_PER_BOX, alignment.shape[2])).indices
    claimed = overlap * torch.zeros_like(overlap).scatter(2, best, 1)
    owner = claimed.max(1, keepdim=True).indices
    claimed = claimed * torch.zeros_like(overlap).scatter(1, owner, 1)
    alignment = alignment * (claimed > 0)
    target = alignment / alignment.amax(2, keepdim=True).clamp(min=1e-30) * claimed.amax(2, keepdim=True)
    return take(truth.boxes, owner[:, 0]), target.sum(1)


class Model(Detector):
    centres: Tensor
    cell_sides: Tensor

    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__(build_trunk(architecture.trunk, canvas, pretrained), architecture, canvas)
        maps, summary = self.probe
        width = architecture.width
        self.pyramid = Pyramid([each.shape[1] for each in maps], width, architecture.fine_level is True)
        with torch.no_grad():
            grids = [(level.shape[2], level.shape[3]) for level in self.pyramid.eval()(maps)]
        self.outputs = nn.ModuleList(nn.Conv2d(width, 5, 1) for _ in grids)
        for name, weight in self.outputs.named_parameters():
            nn.init.zeros_(weight)
            if name.endswith("bias"):
                weight.data[0] = -math.log(99)  # one cell in a hundred holds an object

        sides = [
            torch.tensor([canvas.width / columns, canvas.height / rows]).expand(rows * columns, 2)
            for rows, columns in grids
        ]
        self.register_buffer("centres", torch.cat([cell_centres(*grid, canvas) for grid in grids]), persistent=False)
        self.register_buffer("cell_sides", torch.cat(sides), persistent=False)

        self.per_class_box = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(maps[-1].shape[1] + width, classes))
        self.per_class_photo = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(summary.shape[1], classes, bias=False))
        self.gain = 12 / summary.shape[1] ** 0.5  # a wide layer would otherwise learn the photos by heart at once
        nn.init.zeros_(self.per_class_photo.get_parameter("1.weight"))

    def locate(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each cell's box and the logit of its quality."""
        outputs = torch.cat(
            [per_anchor(output(level), 5) for output, level in zip(self.outputs, levels, strict=True)], 1
        )
        half = self.cell_sides * (REFERENCE_CELLS / 2)
        return CODER.decode(outputs[..., 1:], torch.cat([self.centres - half, self.centres + half], -1)), outputs[
            ..., 0
        ]

    def name(self, features: Features, finest: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits from each box alone, and what the whole photo adds to them."""
        fractions = scale(boxes, 1 / self.canvas.width, 1 / self.canvas.height)
        inside = torch.cat([average_over(each, fractions) for each in (features.maps[-1], finest)], -1)
        return self.per_class_box(inside).float(), self.per_class_photo(features.summary)[:, None].float() * self.gain

    def losses(self, features: Features, truth: Truth) -> dict[str, Tensor]:
        levels = self.pyramid(features.maps)
        boxes, logits = self.locate(levels)
        with torch.no_grad():
            wanted, quality = assign(truth, boxes, logits.sigmoid(), self.centres, self.cell_sides)
        total = quality.sum().clamp(min=1)

        loose = CODER.decode(0.1 * torch.randn_like(truth.boxes), truth.boxes)  # as detected boxes will be
        own, context = self.name(features, levels[0], clip(loose, self.canvas))
        present = truth.labels >= 0
        weight = present / present.sum(1, keepdim=True).clamp(min=1).sqrt()  # a crowded photo is still one plant
        mistakes = F.cross_entropy(
            (own + context).transpose(1, 2), truth.labels.clamp(min=0), reduction="none", label_smoothing=SMOOTHING
        )
        return {
            "object": F.binary_cross_entropy_with_logits(logits, quality, reduction="sum") / total,
            "box": BOX_WEIGHT * (giou_loss(boxes, wanted) * quality).sum() / total,
            "class": (mistakes * weight).sum() / weight.sum().clamp(min=1),
        }

    def candidates(self, features: Features) -> tuple[Tensor, Tensor]:
        levels = self.pyramid(features.maps)
        boxes, logits = self.locate(levels)
        logits, best = logits.topk(min(self.architecture.proposals, logits.shape[1]))
        boxes = clip(take(boxes, best), self.canvas)
        own, context = self.name(features, levels[0], boxes)
        return boxes[:, :, None], logits.sigmoid()[..., None] * (own + context).softmax(-1)
