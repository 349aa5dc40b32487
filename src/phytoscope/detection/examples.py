"""What a detector trains on: whole photos or their tiles, each with its boxes."""

import numpy as np
import torch
from torch import Tensor

from phytoscope.canvas import Canvas, fractions
from phytoscope.store import Corners, Photo
from phytoscope.tiling import OVERLAP, tiles
from phytoscope.training.augment import LEAST_VISIBLE
from phytoscope.training.capture import Batch

EMPTY_PER_FULL_TILE = 0.25  # the others would only repeat the background that every tile shows


def _inside(boxes: Tensor, region: Corners) -> tuple[Tensor, Tensor]:
    """Boxes in fractions of the region, and a mask of those of which it shows enough."""
    left, top, right, bottom = region
    moved = (boxes - torch.tensor([left, top] * 2)) / torch.tensor([right - left, bottom - top] * 2)
    visible = moved.clamp(0, 1)
    sides, whole = visible[:, 2:] - visible[:, :2], moved[:, 2:] - moved[:, :2]
    return visible, (sides.prod(1) > LEAST_VISIBLE * whole.prod(1)) | (sides > OVERLAP / 2).all(1)


def training_views(
    photos: list[Photo], ids: dict[str, int], canvas: Canvas, tiled_side: int | None
) -> tuple[list[list[Corners]], Batch]:
    """Each photo's regions, and their boxes in fractions, padded to the most that one has."""
    views = []
    for index, photo in enumerate(photos):
        objects = [box for box in photo.boxes or () if not box.crowd]  # a crowd is no single object to find
        boxes = torch.tensor([fractions(box.xyxy, photo.width, photo.height) for box in objects]).view(-1, 4)
        labels = torch.tensor([ids[box.label] for box in objects], dtype=torch.long)
        for region in tiles(photo.width, photo.height, canvas, tiled_side):
            visible, shown = _inside(boxes, region)
            views.append((index, region, visible[shown], labels[shown]))
    if tiled_side:
        empty = np.random.default_rng(0).permutation([row for row, view in enumerate(views) if not len(view[3])])
        spare = set(empty[max(len(photos), round(EMPTY_PER_FULL_TILE * (len(views) - len(empty)))) :].tolist())
        views = [view for row, view in enumerate(views) if row not in spare]

    regions: list[list[Corners]] = [[] for _ in photos]
    most = max(1, *(len(labels) for *_, labels in views))
    truth = {"boxes": torch.zeros(len(views), most, 4), "labels": torch.full((len(views), most), -1)}
    for row, (index, region, boxes, labels) in enumerate(views):
        regions[index].append(region)
        truth["boxes"][row, : len(labels)], truth["labels"][row, : len(labels)] = boxes, labels
    return regions, truth
