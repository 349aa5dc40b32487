"""Augmentation of a whole batch on its device, with fixed shapes and no trip to the host.

Boxes are (photos, boxes, 4) in fractions of the photo; labels are (photos, boxes), with -1 for padding.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from phytoscope.training.settings import Augmentation

LEAST_VISIBLE = 0.25  # of a box's area; less is no longer an object to find


class View(NamedTuple):
    """A point at `p`, in coordinates from -1 to 1, moves to `p * scale + offset`."""

    scale: Tensor  # (photos, 2); negative flips
    offset: Tensor  # (photos, 2)


def _jitter(like: Tensor, *shape: int) -> Tensor:
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def random_view(like: Tensor, settings: Augmentation) -> View:
    flips = _jitter(like, 2) < 0
    axes = torch.arange(2, device=like.device) < ("none", "horizontal", "both").index(settings.flip)
    zoom = (1 + settings.zoom) ** (_jitter(like, 1) + 0.25 * _jitter(like, 2))
    return View(torch.where(flips & axes, -zoom, zoom), 2 * settings.shift * _jitter(like, 2))


def _points(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows, columns, 2): each pixel's centre. Not `affine_grid`, which autocast would round to a few pixels."""
    across, down = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in (columns, rows))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)


def warp(maps: Tensor, view: View, size: tuple[int, int], padding: str = "zeros") -> Tensor:
    """Resample (photos, channels, rows, columns) to `size` rows and columns."""
    grid = (_points(*size, maps.device) - view.offset[:, None, None]) / view.scale[:, None, None]
    warped = F.grid_sample(maps, grid, padding_mode=padding, align_corners=False)
    return warped.contiguous(memory_format=torch.channels_last)


def move_boxes(boxes: Tensor, labels: Tensor, view: View) -> tuple[Tensor, Tensor]:
    corners = (boxes.unflatten(-1, (2, 2)) - 0.5) * view.scale[:, None, None] + view.offset[:, None, None] / 2 + 0.5
    low, high = corners.amin(-2), corners.amax(-2)
    visible = torch.cat([low, high], -1).clamp(0, 1)
    kept = (visible[..., 2:] - visible[..., :2]).prod(-1) > LEAST_VISIBLE * (high - low).prod(-1)
    return visible, labels.masked_fill(~kept, -1)


def recolour(images: Tensor, strength: float) -> Tensor:
    """Brightness, contrast, saturation and a little white balance. Hue stays: it is a symptom."""
    if not strength:
        return images
    brightness, contrast, saturation = (1 + strength * _jitter(images, 3, 1, 1, 1)).unbind(1)
    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey.mean((2, 3), keepdim=True), torch.lerp(grey, images, saturation), contrast)
    return (images * (brightness * (1 + strength / 5 * _jitter(images, 3, 1, 1)))).clamp(0, 1)


def mosaic(
    images: Tensor, boxes: Tensor, labels: Tensor, view: View, share: float
) -> tuple[Tensor, Tensor, Tensor, View]:
    """Tile each photo with the next three. `share` of the views look at the seam; the rest see one photo."""
    chosen = torch.rand(len(images), 1, device=images.device) < share
    tiles = [images] + [images.roll(-step, 0) * chosen[..., None, None] for step in (1, 2, 3)]
    tiled = torch.cat([torch.cat(tiles[:2], 3), torch.cat(tiles[2:], 3)], 2)
    across = torch.arange(4, device=images.device) % 2 == 0
    tiled_boxes = [(boxes.roll(-step, 0) + torch.where(across, step % 2, step // 2)) / 2 for step in range(4)]
    tiled_labels = [labels] + [labels.roll(-step, 0).masked_fill(~chosen, -1) for step in (1, 2, 3)]
    offset = torch.where(chosen, 0.5 * _jitter(images, 2), view.offset + view.scale)
    scale = view.scale * torch.where(chosen, 1.5, 2.0)
    return tiled, torch.cat(tiled_boxes, 1), torch.cat(tiled_labels, 1), View(scale, offset)


def augment_with_boxes(
    images: Tensor, boxes: Tensor, labels: Tensor, settings: Augmentation
) -> tuple[Tensor, Tensor, Tensor]:
    size = images.shape[2], images.shape[3]
    images, view = recolour(images, settings.colour), random_view(images, settings)
    if settings.mosaic:
        images, boxes, labels, view = mosaic(images, boxes, labels, view, settings.mosaic)
    return warp(images, view, size), *move_boxes(boxes, labels, view)


def _leaf_mask(images: Tensor) -> Tensor:
    tint = images[:, 1:2] - images[:, 2:3]  # green over blue: high on leaves and their lesions, near 0 on a backdrop
    corners = tint[:, :, :: tint.shape[2] - 1, :: tint.shape[3] - 1].mean((2, 3), keepdim=True)
    leaf = (F.avg_pool2d(tint, 5, 1, 2) > corners.clamp(max=0.02) + 0.04).float()
    return F.avg_pool2d(-F.max_pool2d(-F.max_pool2d(leaf, 7, 1, 3), 9, 1, 4), 3, 1, 1)  # with its holes closed


def _tossed(maps: Tensor, extent: float, shift: float) -> Tensor:
    """At any angle, a little stretched, and shifted. A smaller `extent` is a closer view."""
    angle, points = torch.pi * _jitter(maps, 1, 1, 1), _points(maps.shape[2], maps.shape[3], maps.device)
    across, down = points.chunk(2, -1)
    turned = points * angle.cos() + torch.cat([-down, across], -1) * angle.sin()
    grid = turned * extent * 1.25 ** _jitter(maps, 1, 1, 2) + shift * _jitter(maps, 1, 1, 2)
    return F.grid_sample(maps, grid, align_corners=False)


def as_in_a_field(images: Tensor, share: float) -> Tensor:
    """Cut `share` of the leaves from their plain backdrop and lay them on soil and other leaves. Blur half."""
    size, leaves = images.shape[2:], torch.cat([images, _leaf_mask(images)], 1)
    soil = 0.25 + 0.2 * _jitter(images, 1, 8, 8) + 0.04 * _jitter(images, 3, 8, 8)
    soil[:, :2] += 0.1
    scene = F.interpolate(soil, size, mode="bilinear")
    for step in (1, 2, 3):
        behind = _tossed(leaves.roll(step, 0), 1.1, 0.9)
        scene = torch.lerp(scene, behind[:, :3] * (0.85 + 0.3 * _jitter(images, 1, 1, 1)), behind[:, 3:])
    front = _tossed(leaves, 0.85, 0.08)
    scene = torch.lerp(scene, front[:, :3], front[:, 3:])
    blurred = F.interpolate(F.avg_pool2d(scene, 3), size, mode="bicubic")
    scene = torch.where(_jitter(images, 1, 1, 1) > 0, scene, blurred).clamp(0, 1)
    return torch.where(_jitter(images, 1, 1, 1) < 2 * share - 1, scene, images)


def augment(images: Tensor, settings: Augmentation) -> Tensor:
    if settings.background:
        images = as_in_a_field(images, settings.background)
    if settings.flip != "none" or settings.zoom or settings.shift:
        images = warp(images, random_view(images, settings), (images.shape[2], images.shape[3]), "reflection")
    return recolour(images, settings.colour)
