"""Pascal VOC: one XML file per photo."""

import math
from xml.etree.ElementTree import Element

from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import is_set, number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.store import Box, Corners


def read(source: str, root: Element) -> list[Record]:
    boxes = tuple(
        Box(text(item.findtext("name")), _corners(item), ignore=is_set(item.findtext("difficult")))
        for item in root.iter("object")
    )
    size = number(root.findtext("size/width")), number(root.findtext("size/height"))
    return [Record(source, Format.VOC, (text(root.findtext("filename")),), boxes, size)]


def _corners(item: Element) -> Corners:
    if (rotated := item.find("robndbox")) is not None:
        box = shapes.from_centre(map(rotated.findtext, ("cx", "cy", "w", "h")))
        return shapes.around_rotated(box, math.degrees(number(rotated.findtext("angle"))))
    if (upright := item.find("bndbox")) is not None:
        box = shapes.corners(map(upright.findtext, ("xmin", "ymin", "xmax", "ymax")))
        return shapes.around_rotated(box, item.findtext("attributes/attribute[name='rotation']/value"))
    return shapes.around_points(node.text for node in item.iterfind("polygon//") if node.tag[0] in "xy")
