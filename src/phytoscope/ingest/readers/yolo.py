"""YOLO, in Darknet's or Ultralytics' layout: one text file per photo, and a list of class names."""

import re
from dataclasses import dataclass
from typing import Any

from phytoscope.ingest.paths import folder_of, name_of, shared_start, suffix_of
from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import BrokenFileError, number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.store import Box

_LABEL_LINE = re.compile(r"^[ \t]*-?\d+(\.0*)?([ \t,]+[-+.\d][-+.\de]*){4}", re.MULTILINE)
_NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "predefined_classes.txt")
_MAX_FRACTION = 2  # a larger coordinate is in pixels


@dataclass(frozen=True)
class ClassNames:
    source: str
    by_id: dict[int, str]
    has_keypoints: bool = False


def has_labels(content: str) -> bool:
    return bool(_LABEL_LINE.search(content[:10_000]))


def is_name_list(path: str) -> bool:
    return suffix_of(path) in (".names", ".labels") or name_of(path).lower() in _NAME_LISTS


def names_from_list(source: str, content: str) -> ClassNames:
    return ClassNames(source, dict(enumerate(filter(None, map(text, content.splitlines())))))


def names_from_yaml(source: str, document: dict[str, Any]) -> ClassNames:
    names = document["names"]
    if isinstance(names, str):
        raise BrokenFileError("does not list its names", "Write them as names: [first, second].")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return ClassNames(source, {int(key): text(name) for key, name in pairs}, "kpt_shape" in document)


def nearest_names(folder: str, lists: list[ClassNames]) -> ClassNames | None:
    """Merged exports each bring their own list, in their own order."""

    def closeness(names: ClassNames) -> tuple[int, bool]:
        parts = tuple(filter(None, folder_of(names.source).split("/")))
        shared = shared_start(parts, tuple(folder.split("/")))
        return shared, shared == len(parts)

    best = max(lists, key=closeness, default=None)
    for other in lists:
        if best and closeness(other) == closeness(best) and other.by_id != best.by_id:
            raise BrokenFileError(
                f"could take its classes from {best.source} or {other.source}, which differ",
                "Remove the wrong list.",
            )
    return best


def read(source: str, content: str, names: ClassNames | None) -> list[Record]:
    lines = enumerate(content.splitlines(), 1)
    boxes = tuple(_box(row, line, names) for line, row in lines if row.strip() and not row.startswith("#"))
    return [Record(source, Format.YOLO, boxes=boxes, relative=True)]


def _box(row: str, line: int, names: ClassNames | None) -> Box:
    cells = row.split() if len(row.split()) >= 5 else row.split(",")
    class_id, *values = (number(cell.strip(", ")) for cell in cells)
    if len(values) < 4 or not class_id.is_integer() or class_id < 0:
        raise BrokenFileError("expected a class id and at least four numbers", line=line)
    if names and class_id not in names.by_id:
        raise BrokenFileError(
            f"class {class_id:.0f}, but {names.source} names only {len(names.by_id)} classes "
            f"({min(names.by_id, default=0)}-{max(names.by_id, default=0)})",
            "Export the labels again together with their class list.",
            line,
        )
    if any(value > _MAX_FRACTION for value in values[:4]):
        raise BrokenFileError("YOLO coordinates are fractions from 0 to 1, but these are not", line=line)
    is_box = len(values) <= 5 or (names and names.has_keypoints)  # a fifth number is a confidence
    xyxy = shapes.from_centre(values[:4]) if is_box else shapes.around_points(values)
    return Box(names.by_id[int(class_id)] if names else f"{class_id:.0f}", xyxy)
