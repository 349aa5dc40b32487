"""LabelMe: one JSON file per photo."""

import math
from typing import Any

from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import is_set, number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.store import Box


def read(source: str, document: dict[str, Any]) -> list[Record]:
    flags = [text(flag) for flag, ticked in (document.get("flags") or {}).items() if is_set(ticked)]
    record = Record(
        source,
        Format.LABELME,
        (text(document.get("imagePath")),),
        tuple(map(_box, document["shapes"])),
        (number(document.get("imageWidth")), number(document.get("imageHeight"))),
        label=flags[0] if len(flags) == 1 else None,
    )
    return [record]


def _box(shape: dict[str, Any]) -> Box:
    coordinates = [value for point in shape["points"] for value in point]
    xyxy = shapes.around_points(coordinates)
    if shape.get("shape_type") == "circle":
        x, y, rim_x, rim_y = shapes.corners(coordinates)
        radius = math.hypot(rim_x - x, rim_y - y)
        xyxy = shapes.around_ellipse((x, y, radius, radius), 0)
    return Box(text(shape.get("label")), xyxy, ignore=is_set(shape.get("difficult")))
