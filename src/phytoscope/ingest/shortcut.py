"""How well the border of a photo alone predicts its class. A model can learn that instead of the disease."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from PIL import Image

from phytoscope.ingest.classes import labels_of
from phytoscope.store import Photo

_MAX_PHOTOS = 4000
_MIN_GROUPS = 5  # per class
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Shortcut:
    accuracy: float  # the mean over classes
    chance: float
    photos: int
    far_above_chance: bool

    def warning(self) -> str:
        return (
            f"Eight pixels at the edge of each photo are enough to name the class of {self.accuracy:.0%} of "
            f"them, where guessing gets {self.chance:.0%}. The background or lighting gives the class away, "
            "so scores here will overstate how a model does on photos taken elsewhere."
        )


def border_colours(thumbnail: Image.Image) -> bytes:
    """At the corners and the middle of each side."""
    pixels = np.asarray(thumbnail)
    at = [0, len(pixels) // 2, -1]
    return np.delete(pixels[at][:, at].reshape(9, 3), 4, axis=0).tobytes()


def probe(photos: list[Photo], borders: dict[str, bytes]) -> Shortcut | None:
    """Gives each photo the class of the most similar border in another group. None with too few photos."""
    classes = {photo.file: {photo.label} if photo.label else set(labels_of(photo)) for photo in photos}
    single = sorted((photo for photo in photos if len(classes[photo.file]) == 1), key=lambda photo: photo.key)
    sample = [(photo, min(classes[photo.file])) for photo in single[:_MAX_PHOTOS]]
    groups_of = Counter(label for _, label in {(photo.group, label) for photo, label in sample})
    sample = [(photo, label) for photo, label in sample if groups_of[label] >= _MIN_GROUPS]
    names, labels = np.unique([label for _, label in sample], return_inverse=True)
    if len(names) < 2:
        return None
    groups = np.unique([photo.group for photo, _ in sample], return_inverse=True)[1]
    colours = np.array([list(borders[photo.key]) for photo, _ in sample], np.float32)  # exact products
    lengths, right = (colours**2).sum(axis=1), np.empty(len(sample))
    for start in range(0, len(sample), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances = np.where(groups[rows, None] == groups, np.inf, lengths - 2 * colours[rows] @ colours.T)
        closest = distances == distances.min(axis=1, keepdims=True)  # white borders tie
        right[rows] = (closest & (labels[rows, None] == labels)).sum(axis=1) / closest.sum(axis=1)
    counts, chance = np.bincount(labels), 1 / len(names)
    accuracy = float((np.bincount(labels, right) / counts).mean())
    luck = 3 * math.sqrt(chance * (1 - chance) * (1 / counts).sum()) / len(names)
    far = accuracy > chance + max(luck, 0.1, chance / 2)
    return Shortcut(round(accuracy, 4), round(chance, 4), len(sample), far)
