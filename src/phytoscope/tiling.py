"""When boxes are too small for a whole photo's canvas, and the overlapping tiles that are used instead."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from phytoscope.canvas import WHOLE, Canvas
from phytoscope.store import Corners, Photo

USUAL_SIDE = 448  # the most that the default detector gives a whole photo
LOST_BELOW = 7  # pixels of a box's short side: half a cell of the finest level of most trunks
OVERLAP = 0.15  # of a tile's side, at least
SMALL_PERCENTILE = 10


def small_share(shares: Iterable[float]) -> float:
    """The size that stands for a data set's small boxes."""
    return float(np.percentile(list(shares) or [1], SMALL_PERCENTILE))


def small_box(photos: Sequence[Photo]) -> float:
    """A small box's short side, as a share of its photo's side."""
    return small_share(
        min(right - left, bottom - top) / math.sqrt(photo.width * photo.height)
        for photo in photos
        for left, top, right, bottom in (box.xyxy for box in photo.boxes or ())
    )


def typical_side(photos: Sequence[Photo]) -> float:
    return float(np.median([math.sqrt(photo.width * photo.height) for photo in photos if photo.boxes] or [0]))


def needs_tiles(photos: Sequence[Photo], side: float = USUAL_SIDE) -> bool:
    """Whether small boxes are lost at `side`, in photos that have the detail to show them."""
    return small_box(photos) * side < LOST_BELOW and typical_side(photos) > 1.5 * side


def tiles(width: int, height: int, canvas: Canvas, tiled_side: int | None) -> list[Corners]:
    """Regions that each fill the canvas when the photo has the area of a square of `tiled_side`."""
    if tiled_side is None:
        return [WHOLE]

    def spans(length: int, tile: int) -> list[tuple[float, float]]:
        span = min(1, tile * math.sqrt(width * height) / (length * tiled_side))
        count = 1 + math.ceil((1 - span) / (span * (1 - OVERLAP)))
        return [(start, min(1, start + span)) for start in np.linspace(0, 1 - span, count).tolist()]

    return [
        (left, top, right, bottom)
        for top, bottom in spans(height, canvas.height)
        for left, right in spans(width, canvas.width)
    ]
