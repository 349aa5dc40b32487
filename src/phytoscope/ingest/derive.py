"""One box round the leaf or fruit, for photos that have a class and a plain background."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from phytoscope.store import Corners

MIN_PLAIN_SHARE = 0.8  # of a data set's photos

# A linear stand-in for Lab's a and b, a tenth of the cost.
_TO_CHROMA = np.array([[0.37, -0.55, 0.18], [0.14, 0.40, -0.54]], np.float32)
_PLANT_TINT = 12  # a border this yellow or green is the leaf itself
_MAX_TINT = 40  # or a bright lesion would draw the threshold above a dull leaf
_SHADED_RIM = 0.7  # how far from the background to Otsu's threshold a pixel must be
_MAX_ROUGHNESS = 6  # grey levels between neighbouring background pixels
_MAX_COLOUR_SPREAD = 6
_MIN_MAIN_SHARE = 0.7  # less, and the photo shows several things
_MIN_AREA, _MAX_AREA = 0.01, 0.9


@dataclass(frozen=True, slots=True)
class Subject:
    xyxy: Corners  # fractions of the photo's sides
    on_plain_background: bool  # False when it fills the frame


def find_subject(thumbnail: Image.Image) -> Subject | None:
    """The largest patch that is greener, yellower or redder than the border. None amid clutter."""
    chroma = np.tensordot(_TO_CHROMA, np.asarray(thumbnail, np.float32), (1, 2))  # (a or b, rows, columns)
    backdrop = _backdrop(chroma)
    a, b = chroma - backdrop[:, None, None]
    tinted = _foreground(np.maximum(b - a, a + b / 2).clip(0, _MAX_TINT).astype(np.uint8))
    patches, count = ndimage.label(tinted)
    if not count:
        return None
    areas = np.bincount(patches.ravel())[1:]
    rows, columns = ndimage.find_objects(patches)[areas.argmax()]
    height, width = tinted.shape
    xyxy = columns.start / width, rows.start / height, columns.stop / width, rows.stop / height
    if areas.max() < max(_MIN_AREA * tinted.size, _MIN_MAIN_SHARE * areas.sum()):
        return None
    if areas.max() > _MAX_AREA * tinted.size:
        return Subject(xyxy, on_plain_background=False)
    grey = np.asarray(thumbnail.convert("L"), np.int16)
    behind = ~tinted[1:, 1:]
    steps = np.abs(grey[1:, 1:] - grey[1:, :-1]) + np.abs(grey[1:, 1:] - grey[:-1, 1:])
    roughness = _median(steps[behind]) / 2
    spread = _median(np.hypot(a, b)[~tinted])
    return Subject(xyxy, True) if roughness <= _MAX_ROUGHNESS and spread <= _MAX_COLOUR_SPREAD else None


def _median(values: NDArray[np.number]) -> float:
    """Without the checks that make numpy's own cost more than the rest of this module."""
    return float(np.sort(values)[len(values) // 2])


def _backdrop(chroma: NDArray[np.float32]) -> NDArray[np.float32]:
    """The colour of the border's greyer half, since a leaf may reach the edge."""
    sides = chroma[:, :3], chroma[:, -3:], chroma[:, 3:-3, :3], chroma[:, 3:-3, -3:]
    border = np.hstack([side.reshape(2, -1) for side in sides])
    a, b = map(_median, border[:, np.argsort(np.hypot(*border))[: border.shape[1] // 2]])
    return np.array((0, 0) if b - a > _PLANT_TINT else (a, b), np.float32)


def _foreground(tint: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Otsu's split, lowered to take in the leaf's shaded rim."""
    counts = np.bincount(tint.ravel(), minlength=2)
    below, sums = counts.cumsum()[:-1], (counts * np.arange(len(counts))).cumsum()
    low, high = sums[:-1] / below.clip(1), (sums[-1] - sums[:-1]) / (tint.size - below).clip(1)
    best = (below * (tint.size - below) * (high - low) ** 2).argmax()
    threshold = low[best] + _SHADED_RIM * ((low[best] + high[best]) / 2 - low[best])
    return np.asarray(tint > min(threshold, _PLANT_TINT))
