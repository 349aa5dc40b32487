"""Photos and crops at a model's input size. Training and prediction both resize here."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phytoscope.photos import decode
from phytoscope.store import Corners, Photo

WHOLE: Corners = (0.0, 0.0, 1.0, 1.0)


class Canvas(NamedTuple):
    width: int
    height: int


def fractions(xyxy: Corners, width: int, height: int) -> Corners:
    return xyxy[0] / width, xyxy[1] / height, xyxy[2] / width, xyxy[3] / height


def labelled_regions(photo: Photo) -> list[tuple[str, Corners]]:
    """What a classifier sees of a photo: all of it if it has a class, otherwise each box."""
    if photo.label is not None:
        return [(photo.label, WHOLE)]
    boxes = [box for box in photo.boxes or () if not box.ignore]
    return [(box.label, fractions(box.xyxy, photo.width, photo.height)) for box in boxes]


def stretch(image: Image.Image, canvas: Canvas, region: Corners = WHOLE) -> NDArray[np.uint8]:
    """A region, given in fractions of the photo, as (height, width, 3)."""
    left, top, right, bottom = region
    box = (left * image.width, top * image.height, right * image.width, bottom * image.height)
    return np.asarray(image.resize(canvas, Image.Resampling.BICUBIC, box))


def least_size(canvas: Canvas, regions: Sequence[Corners]) -> tuple[int, int]:
    """How large a photo must be decoded for each region to fill the canvas."""
    narrowest = min((right - left for left, _, right, _ in regions), default=1)
    lowest = min((bottom - top for _, top, _, bottom in regions), default=1)
    return ceil(canvas.width / max(narrowest, 1e-3)), ceil(canvas.height / max(lowest, 1e-3))


def cut_out(data: bytes, name: str, canvas: Canvas, regions: Sequence[Corners]) -> list[NDArray[np.uint8]]:
    image = decode(data, name, least_size(canvas, regions)).image
    return [stretch(image, canvas, region) for region in regions]
