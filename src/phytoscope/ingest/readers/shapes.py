"""Enclosing boxes of the other shapes that labelling tools draw."""

import math
from collections.abc import Iterable

from phytoscope.ingest.readers.parsing import number
from phytoscope.store import Corners

NO_BOX: Corners = (math.nan,) * 4


def corners(values: Iterable[object]) -> Corners:
    numbers = [number(value) for value in values]
    return (numbers[0], numbers[1], numbers[2], numbers[3]) if len(numbers) == 4 else NO_BOX


def from_top_left(values: Iterable[object]) -> Corners:
    left, top, width, height = corners(values)
    return left, top, left + width, top + height


def from_centre(values: Iterable[object]) -> Corners:
    x, y, width, height = corners(values)
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around_points(coordinates: Iterable[object]) -> Corners:
    """From x, y, x, y, ..."""
    numbers = [number(value) for value in coordinates]
    if not numbers or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        return NO_BOX
    xs, ys = numbers[::2], numbers[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around_rotated(box: Corners, degrees: object, pivot: tuple[float, float] | None = None) -> Corners:
    """A box turned clockwise about `pivot`, by default its centre."""
    if not _radians(degrees):
        return box
    cos, sin = math.cos(_radians(degrees)), math.sin(_radians(degrees))
    x, y = pivot or ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    offsets = [(corner_x - x, corner_y - y) for corner_x in box[::2] for corner_y in box[1::2]]
    return around_points(v for dx, dy in offsets for v in (x + dx * cos - dy * sin, y + dx * sin + dy * cos))


def around_ellipse(centre_and_radii: Iterable[object], degrees: object) -> Corners:
    x, y, across, down = corners(centre_and_radii)
    cos, sin = math.cos(_radians(degrees)), math.sin(_radians(degrees))
    return from_centre((x, y, 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)))


def _radians(degrees: object) -> float:
    return math.radians(number(degrees)) if math.isfinite(number(degrees)) else 0.0
