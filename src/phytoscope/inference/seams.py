"""A detector's answer for whole photos, from its answers for their tiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phytoscope.canvas import WHOLE
from phytoscope.inference.model import Model, Outputs
from phytoscope.store import Corners
from phytoscope.tiling import OVERLAP

LEAST_SCORE = 0.005
AT_EDGE = 0.02  # of a tile's side: a box this close to a seam may go on beyond it
SAME_OBJECT = 0.5
Array = NDArray[Any]


def _area(boxes: Array) -> Array:
    area: Array = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)
    return area


def _common(first: Array, second: Array) -> Array:
    return np.concatenate(
        [np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])], -1
    )


def _merge(boxes: Array, labels: Array, regions: Array, cut: Array) -> list[int]:
    """The boxes to keep, of those given best first. A kept box that a seam cuts grows by its other pieces."""
    free, kept = np.ones(len(boxes), bool), []
    for best in range(len(boxes)):
        if not free[best]:
            continue
        free[best] = False
        kept.append(best)
        pieces = [(boxes[best].copy(), best)]
        for box, piece in pieces:
            near = np.flatnonzero(free & (boxes[:, :2] < box[2:]).all(1) & (boxes[:, 2:] > box[:2]).all(1))
            near = near[(regions[near] != regions[piece]).any(1)]
            # Two tiles can agree only about what both of them see. If they differ on its class, a box may end short
            # of the other only at a seam, or a lesion would be taken for the corner of a leaf.
            alike = (labels[near] == labels[piece])[:, None]
            own = _common(box, np.where(alike | cut[near], regions[near], WHOLE))
            others = _common(boxes[near], np.where(alike | cut[piece], regions[piece], WHOLE))
            shared = _area(_common(own, others))
            same = near[shared > SAME_OBJECT * (_area(own) + _area(others) - shared)]
            free[same] = False
            for other in same:
                reach = np.r_[np.minimum(boxes[best], boxes[other])[:2], np.maximum(boxes[best], boxes[other])[2:]]
                boxes[best] = np.where(cut[piece], reach, boxes[best])
                if cut[other].any():
                    pieces.append((boxes[other], other))
    return kept


def across_seams(outputs: Outputs, tiles: Sequence[Corners]) -> Outputs:
    """One photo's outputs, in which each object is found once."""
    tile, place = np.nonzero(outputs["scores"] >= LEAST_SCORE)
    order = np.argsort(-outputs["scores"][tile, place], kind="stable")
    tile, place = tile[order], place[order]
    inside, regions = outputs["boxes"][tile, place].astype(float), np.array(tiles)[tile]
    seam = np.abs(regions - WHOLE) > 1e-9
    gaps = np.abs(inside - WHOLE)
    # A box that stays in the outer half of an overlap is seen better by the next tile.
    central = ~(seam & (1 - np.roll(gaps, 2, 1) < OVERLAP / 2)).any(1)
    boxes = np.tile(regions[:, :2], 2) + inside * np.tile(regions[:, 2:] - regions[:, :2], 2)
    boxes, labels, scores = (
        boxes[central],
        outputs["labels"][tile, place][central],
        outputs["scores"][tile, place][central],
    )
    kept = _merge(boxes, labels, regions[central], (seam & (gaps < AT_EDGE))[central])
    return {
        "boxes": boxes[kept].clip(0, 1),
        "labels": labels[kept],
        "scores": scores[kept],
        "strangeness": np.array(np.median(outputs["strangeness"])),
    }


def detect(
    model: Model, images: Sequence[Sequence[NDArray[np.uint8]]], tiles: Sequence[Sequence[Corners]]
) -> list[Outputs]:
    """Each photo's outputs, from the images of its tiles. An untiled photo is its own one tile."""
    if model.card.tiled_side:
        return [across_seams(model.run(own), regions) for own, regions in zip(images, tiles, strict=True)]
    outputs = model.run([whole for (whole,) in images])
    return [{name: values[row] for name, values in outputs.items()} for row in range(len(images))]
