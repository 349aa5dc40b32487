"""The settings left at `auto`, worked out from the training boxes."""

import numpy as np

from phytoscope.canvas import Canvas
from phytoscope.detection.settings import Architecture, DetectorSettings
from phytoscope.store import Photo
from phytoscope.tiling import USUAL_SIDE, needs_tiles, small_box, typical_side
from phytoscope.trunks.names import side_multiple

SMALL_BOX_PIXELS = 22  # what the short side of a small box should span: a cell and a half
TILED_BOX_PIXELS = 11  # less, as the number of tiles grows with its square
TILE_SIDE = 224
FINE_LEVEL_BELOW = 16
MOST_STRETCHED = 3


def choose_canvas(photos: list[Photo], settings: DetectorSettings) -> tuple[Canvas, int | None]:
    """A canvas of the photos' typical shape that shows their small boxes; or a tile's, and the side to cut it from."""
    small, tiled = small_box(photos), settings.tiles
    side, stretch = float(TILE_SIDE if settings.image_size == "auto" else settings.image_size), 1.0
    if tiled == "auto":
        tiled = needs_tiles(photos, USUAL_SIDE if settings.image_size == "auto" else max(side, USUAL_SIDE))
    if settings.image_size == "auto" and not tiled:
        side = float(np.clip(SMALL_BOX_PIXELS / small, *settings.auto_size))
        aspect = np.exp(np.mean([np.log(photo.width / photo.height) for photo in photos]))
        stretch = float(np.sqrt(np.clip(aspect, 1 / MOST_STRETCHED, MOST_STRETCHED)))
    multiple = side_multiple(settings.trunk)
    canvas = Canvas(*(round(length / multiple) * multiple for length in (side * stretch, side / stretch)))
    return canvas, round(max(1.5 * side, min(TILED_BOX_PIXELS / small, typical_side(photos)))) if tiled else None


def choose_head(settings: DetectorSettings, small_box_pixels: float, most_boxes: int) -> Architecture:
    chosen = settings.model_dump(include=set(Architecture.model_fields))
    if settings.fine_level == "auto":
        chosen["fine_level"] = small_box_pixels < FINE_LEVEL_BELOW
    if settings.max_detections == "auto":
        chosen["max_detections"] = max(100, 2 * most_boxes)
    chosen["proposals"] = max(settings.proposals, 4 * most_boxes)
    return Architecture(**chosen)
