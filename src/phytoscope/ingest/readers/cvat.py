"""CVAT for images: one XML file for a whole task."""

import re
from xml.etree.ElementTree import Element

from phytoscope.ingest.paths import split_named
from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import BrokenFileError, is_set, number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.store import Box, Corners


def read(source: str, root: Element) -> list[Record]:
    if root.find("track") is not None:
        raise BrokenFileError("is in CVAT's video format", "Export it as 'CVAT for images'.")
    return [_record(source, image) for image in root.iterfind("image")]


def _record(source: str, image: Element) -> Record:
    tags = {text(tag.get("label")) for tag in image.iterfind("tag")}
    return Record(
        source,
        Format.CVAT,
        (text(image.get("name")),),
        tuple(_box(shape) for shape in image if shape.tag != "tag"),
        (number(image.get("width")), number(image.get("height"))),
        label=tags.pop() if len(tags) == 1 else None,
        split=split_named(image.get("subset", "")),
    )


def _box(shape: Element) -> Box:
    difficult = is_set(shape.findtext("attribute[@name='difficult']"))
    return Box(text(shape.get("label")), _corners(shape), ignore=difficult)


def _corners(shape: Element) -> Corners:
    match shape.tag:
        case "box":
            box = shapes.corners(map(shape.get, ("xtl", "ytl", "xbr", "ybr")))
            return shapes.around_rotated(box, shape.get("rotation"))
        case "ellipse":
            return shapes.around_ellipse(map(shape.get, ("cx", "cy", "rx", "ry")), shape.get("rotation"))
        case "mask":
            return shapes.from_top_left(map(shape.get, ("left", "top", "width", "height")))
    return shapes.around_points(re.split("[,;]", shape.get("points", "")))
