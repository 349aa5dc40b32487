"""COCO: one JSON file for many photos."""

from typing import Any

from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import BrokenFileError, is_set, number, text
from phytoscope.ingest.records import Format, Kind, Problems, Record
from phytoscope.store import Box


def read(source: str, document: dict[str, Any], problems: Problems) -> list[Record]:
    classes = {text(category["id"]): text(category["name"]) for category in document["categories"]}
    boxes: dict[str, list[Box]] = {text(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]):
        raise BrokenFileError("gives two photos the same id")
    for annotation in document["annotations"]:
        image_id = text(annotation.get("image_id"))
        if image_id in boxes:
            boxes[image_id].append(_box(annotation, classes))
        else:
            problems.add(source, Kind.BOX_DROPPED, f"a box is on image id {image_id}, which it does not list.")
    return [
        Record(
            source,
            Format.COCO,
            (text(image["file_name"]),),
            tuple(boxes[text(image["id"])]),
            (number(image.get("width")), number(image.get("height"))),
        )
        for image in document["images"]
    ]


def _box(annotation: dict[str, Any], classes: dict[str, str]) -> Box:
    match annotation:
        case {"bbox": [_, *_] as box, "attributes": {"rotation": degrees}}:
            xyxy = shapes.around_rotated(shapes.from_top_left(box), degrees)
        case {"bbox": [_, *_] as box}:
            xyxy = shapes.from_top_left(box)
        case {"segmentation": [*polygons]}:
            xyxy = shapes.around_points(value for polygon in polygons for value in polygon)
        case _:
            xyxy = shapes.NO_BOX
    crowd = is_set(annotation.get("iscrowd"))
    label = classes.get(text(annotation.get("category_id")), "")
    return Box(label, xyxy, ignore=crowd or is_set(annotation.get("ignore")), crowd=crowd)
