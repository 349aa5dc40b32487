"""Checks one record's boxes against its photo and moves them into the upright, full-size frame."""

import math
from dataclasses import dataclass, replace

from phytoscope.ingest.records import Format, Kind, Problems, Record
from phytoscope.store import Box, Corners

MAX_BOXES = 10_000  # per photo
_SHAPE_TOLERANCE = 0.02  # resizing rounds each side
_ROUNDING = 0.05  # pixels; an overshoot this small is not worth listing


@dataclass(frozen=True, slots=True)
class Frame:
    width: int  # upright
    height: int
    orientation: int  # EXIF

    @property
    def stored_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)


def repaired_boxes(record: Record, photo: str, frame: Frame, problems: Problems) -> tuple[Box, ...] | None:
    """None when they cannot be used: a photo whose boxes were all bad is not a negative."""
    if not record.boxes:
        return record.boxes

    def report(kind: Kind, what: str) -> None:
        problems.add(photo, kind, f"in {record.source}, {what}")

    if len(record.boxes) > MAX_BOXES:
        report(Kind.UNUSABLE_BOXES, f"it has over the limit of {MAX_BOXES:,} boxes. Cut it into tiles.")
        return None
    upright = frame.width, frame.height
    declared = record.size if record.size and all(1 <= side < 1e9 for side in record.size) else None
    if record.size and not declared:
        report(Kind.SIZE_MISSING, f"its size is missing or 0, so the photo's {_shown(upright)} is used.")
    drawn_on = min((upright, frame.stored_size), key=lambda size: _distortion(declared or upright, size))
    if declared and _distortion(declared, drawn_on) > _SHAPE_TOLERANCE:
        report(
            Kind.UNUSABLE_BOXES,
            f"its size is {_shown(declared)}, but the photo is {_shown(upright)}, another shape. If it was "
            "cropped or turned after labelling, label it again; if not, correct the size.",
        )
        return None
    if drawn_on != upright:
        report(Kind.BOXES_ROTATED, "the boxes ignore the photo's EXIF rotation, so they were turned with it.")
    elif frame.orientation != 1 and (not declared or frame.stored_size == upright):
        report(Kind.ASSUMED_UPRIGHT, "nothing tells if the boxes follow the EXIF rotation; assumed they do.")
    if declared and declared != drawn_on and not record.relative:
        report(Kind.BOXES_SCALED, f"the boxes were scaled from {_shown(declared)} to {_shown(drawn_on)}.")
    if record.relative and record.format == Format.CSV:
        report(Kind.BOXES_SCALED, "no coordinate is above 1, so they are read as fractions of the photo.")

    units = (1, 1) if record.relative else declared or upright
    kept: dict[Box, None] = {}
    for box in record.boxes:
        shown = f"the {box.label} box ({', '.join(f'{value:g}' for value in box.xyxy)})"
        if not box.label or not all(map(math.isfinite, box.xyxy)):
            report(Kind.BOX_DROPPED, f"{shown} lacks {'a number' if box.label else 'a class'}.")
            continue
        whole = _in_pixels(box.xyxy, units, frame, frame.orientation if drawn_on != upright else 1)
        x0, y0, x1, y1 = (min(max(0.0, v), float(side)) for v, side in zip(whole, upright * 2, strict=True))
        repaired = replace(box, xyxy=(x0, y0, x1, y1))
        if x1 <= x0 or y1 <= y0:
            report(Kind.BOX_DROPPED, f"{shown} is empty or outside the photo.")
        elif repaired in kept:
            report(Kind.BOX_DROPPED, f"{shown} is repeated.")
        else:
            kept[repaired] = None
            if box.xyxy[0] > box.xyxy[2] or box.xyxy[1] > box.xyxy[3]:
                report(Kind.BOX_REORDERED, f"{shown} had its corners swapped.")
            if math.dist(whole, repaired.xyxy) > _ROUNDING:
                report(Kind.BOX_CLIPPED, f"{shown} was clipped to the photo.")
    if not kept:
        report(Kind.UNUSABLE_BOXES, "none of its boxes can be used. Label it again.")
    return tuple(kept) or None


def _shown(size: tuple[float, float]) -> str:
    return f"{size[0]:g}×{size[1]:g}"


def _distortion(size: tuple[float, float], other: tuple[float, float]) -> float:
    return abs(math.log(size[0] * other[1] / (size[1] * other[0])))


def _in_pixels(xyxy: Corners, units: tuple[float, float], frame: Frame, orientation: int) -> Corners:
    """Ordered corners in the upright photo, from corners in a frame that `orientation` makes upright."""
    xs, ys = [x / units[0] for x in xyxy[::2]], [y / units[1] for y in xyxy[1::2]]
    if orientation > 4:
        xs, ys = ys, xs
    if orientation in (2, 3, 6, 7):
        xs = [1 - x for x in xs]
    if orientation in (3, 4, 7, 8):
        ys = [1 - y for y in ys]
    xs, ys = [round(x * frame.width, 3) for x in xs], [round(y * frame.height, 3) for y in ys]
    return min(xs), min(ys), max(xs), max(ys)
