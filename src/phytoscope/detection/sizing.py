"""The settings left at `auto`, worked out from the training boxes."""

import numpy as np

from phytoscope.canvas import Canvas
from phytoscope.detection.settings import Architecture, DetectorSettings
from phytoscope.store import Photo
from phytoscope.trunks.names import side_multiple

SMALL_BOX_PIXELS = 22  # what the short side of a small box should span: a cell and a half
FINE_LEVEL_BELOW = 16
SMALL_BOX_PERCENTILE = 10
MOST_STRETCHED = 3


def size_up(photos: list[Photo], settings: DetectorSettings) -> tuple[Canvas, Architecture]:
    """A canvas of the photos' typical shape, large enough for their small boxes, and a head to match."""
    short_sides = [
        min(right - left, bottom - top) / np.sqrt(photo.width * photo.height)
        for photo in photos
        for left, top, right, bottom in (box.xyxy for box in photo.boxes or ())
    ]
    small = float(np.percentile(short_sides, SMALL_BOX_PERCENTILE))
    if settings.image_size == "auto":
        side = float(np.clip(SMALL_BOX_PIXELS / small, *settings.auto_size))
        aspect = np.exp(np.mean([np.log(photo.width / photo.height) for photo in photos]))
        stretch = float(np.sqrt(np.clip(aspect, 1 / MOST_STRETCHED, MOST_STRETCHED)))
    else:
        side, stretch = settings.image_size, 1
    multiple = side_multiple(settings.trunk)
    canvas = Canvas(*(round(length / multiple) * multiple for length in (side * stretch, side / stretch)))

    chosen = settings.model_dump(include=set(Architecture.model_fields))
    most = max(len(photo.boxes or ()) for photo in photos)
    if settings.fine_level == "auto":
        chosen["fine_level"] = small * side < FINE_LEVEL_BELOW
    if settings.max_detections == "auto":
        chosen["max_detections"] = max(100, 2 * most)
    chosen["proposals"] = max(settings.proposals, 4 * most)
    return canvas, Architecture(**chosen)
