"""Batched geometry, matching, sampling and suppression, shared by every detector.

Boxes are (..., 4) corners in pixels of the canvas. Shapes do not depend on the data and nothing is read on
the host, so that a step can be captured; `suppress` is the one exception.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert, nms

from phytoscope.canvas import Canvas

BACKGROUND, IGNORED = -1, -2
LARGEST_LOG_SCALE = math.log(1000 / 16)


class Truth(NamedTuple):
    boxes: Tensor  # (photos, boxes, 4)
    labels: Tensor  # (photos, boxes), with -1 for padding


def take(values: Tensor, indices: Tensor) -> Tensor:
    """Rows `indices` (photos, n) of each photo's `values` (photos, m, k)."""
    return values.gather(1, indices[..., None].expand(-1, -1, values.shape[-1]))


def scale(boxes: Tensor, across: float, down: float) -> Tensor:
    return torch.stack([boxes[..., 0::2] * across, boxes[..., 1::2] * down], -1).flatten(-2)


def clip(boxes: Tensor, canvas: Canvas) -> Tensor:
    across, down = boxes[..., 0::2].clamp(0, canvas.width), boxes[..., 1::2].clamp(0, canvas.height)
    return torch.stack([across, down], -1).flatten(-2)


def pairwise_iou(truth: Tensor, boxes: Tensor) -> Tensor:
    """(photos, truths, boxes). Unlike torchvision's, it is 0 and not NaN between empty boxes, as padding is."""
    left, top, right, bottom = truth[..., None, :].unbind(-1)
    x0, y0, x1, y1 = boxes[..., None, :, :].unbind(-1)
    shared = (right.minimum(x1) - left.maximum(x0)).clamp(min=0) * (bottom.minimum(y1) - top.maximum(y0)).clamp(min=0)
    return shared / ((right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) - shared).clamp(min=1e-9)


def giou_loss(boxes: Tensor, wanted: Tensor) -> Tensor:
    """1 − generalised IoU of each pair. torchvision's indexes by a mask, which would stall a GPU."""
    (low, high), (wanted_low, wanted_high) = boxes.chunk(2, -1), wanted.chunk(2, -1)

    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]  # the gradient of `prod` looks for zeros on the host

    shared = area((high.minimum(wanted_high) - low.maximum(wanted_low)).clamp(min=0))
    union = area(high - low) + area(wanted_high - wanted_low) - shared + 1e-7
    hull = area(high.maximum(wanted_high) - low.minimum(wanted_low)) + 1e-7
    return 2 - shared / union - union / hull


def cell_centres(rows: int, columns: int, canvas: Canvas) -> Tensor:
    """(rows × columns, 2). Cells are spread over the canvas, so trunks without padding line up too."""
    across = (torch.arange(columns) + 0.5) * (canvas.width / columns)
    down = (torch.arange(rows) + 0.5) * (canvas.height / rows)
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1).flatten(0, 1)


def anchor_grid(rows: int, columns: int, canvas: Canvas, shapes: list[tuple[float, float]]) -> Tensor:
    """One anchor per cell and (size as a share of the canvas's side, width over height)."""
    side = math.sqrt(canvas.width * canvas.height)
    halves = torch.tensor([(size * ratio**0.5, size / ratio**0.5) for size, ratio in shapes]) * side / 2
    centres = cell_centres(rows, columns, canvas)[:, None]
    return torch.cat([centres - halves, centres + halves], -1).flatten(0, 1)


def per_anchor(outputs: Tensor, values: int) -> Tensor:
    """A convolution's (photos, values × anchors per cell, rows, columns) as (photos, anchors, values)."""
    grouped: Tensor = outputs.float().unflatten(1, (values, -1)).permute(0, 3, 4, 2, 1).flatten(1, 3)
    return grouped


class BoxCoder(NamedTuple):
    """Boxes as shifts and log scales of references; the weights are TensorFlow's."""

    shift_weight: float = 10
    scale_weight: float = 5

    def encode(self, boxes: Tensor, references: Tensor) -> Tensor:
        box, reference = (box_convert(each, "xyxy", "cxcywh") for each in (boxes, references))
        size = reference[..., 2:].clamp(min=1e-3)
        shift = (box[..., :2] - reference[..., :2]) / size
        return torch.cat(
            [shift * self.shift_weight, (box[..., 2:].clamp(min=1e-3) / size).log() * self.scale_weight], -1
        )

    def decode(self, codes: Tensor, references: Tensor) -> Tensor:
        size = references[..., 2:] - references[..., :2]
        centre = references[..., :2] + size * (0.5 + codes[..., :2] / self.shift_weight)
        half = size * (codes[..., 2:] / self.scale_weight).clamp(max=LARGEST_LOG_SCALE).exp() / 2
        return torch.cat([centre - half, centre + half], -1)


def match(truth: Truth, anchors: Tensor, positive: float, negative: float, best_anchor: bool) -> Truth:
    """Each anchor's box, and its label, BACKGROUND or IGNORED. With `best_anchor` every box claims one."""
    overlap = pairwise_iou(truth.boxes, anchors).masked_fill(truth.labels[..., None] < 0, -1)
    best, index = overlap.max(1)  # (photos, anchors)
    matched = best >= positive
    if best_anchor:
        claims = torch.zeros_like(overlap, dtype=torch.bool).scatter(2, overlap.argmax(2, keepdim=True), True)
        claim, claimant = overlap.masked_fill(~claims, -1).max(1)
        index, matched = torch.where(claim > 0, claimant, index), matched | (claim > 0)
    unmatched = torch.where(best < negative, BACKGROUND, IGNORED)
    return Truth(take(truth.boxes, index), torch.where(matched, truth.labels.gather(1, index), unmatched))


def highest(priority: Tensor, eligible: Tensor, count: Tensor | int) -> Tensor:
    """Mask of each photo's `count` eligible entries of highest priority. Ranks, so that shapes stay fixed."""
    rank = priority.masked_fill(~eligible, -math.inf).argsort(descending=True).argsort()
    return eligible & (rank < count)


def sample(labels: Tensor, count: int, positive_share: float) -> Tensor:
    """Mask of up to `count` random anchors per photo, of which at most `positive_share` are objects."""
    luck = torch.rand(labels.shape, device=labels.device)
    positives = highest(luck, labels >= 0, int(count * positive_share))
    return positives | highest(luck, labels == BACKGROUND, count - positives.sum(1, keepdim=True))


def suppress(boxes: Tensor, scores: Tensor, labels: Tensor, iou: float, count: int) -> tuple[Tensor, Tensor]:
    """Scores and indices, (photos, count), of the best boxes that survive NMS. Empty places score 0."""
    photo = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(scores)
    if torch.onnx.is_in_onnx_export():  # one photo, and an operator that knows only single precision
        kept = nms(boxes[0] + labels[0, :, None] * (boxes.max() + 1), scores[0], iou)
    else:
        home = torch.device("cpu") if boxes.is_mps else boxes.device  # Apple's GPU has no double precision
        exact, ranked = boxes.to(home).double(), scores.to(home).double().flatten()
        apart = exact + labels.to(home)[..., None] * (exact.max() + 1)  # classes never suppress each other
        kept = batched_nms(apart.flatten(0, 1), ranked, photo.flatten().to(home), iou).to(boxes.device)
    survives = torch.zeros(scores.numel(), device=scores.device).index_fill(0, kept, 1).view_as(scores)
    best = (scores * survives).topk(min(count, scores.shape[1]))
    return best.values, best.indices
