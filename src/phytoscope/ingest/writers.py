"""Annotations in other tools' formats. Each photo's `file` is its plain name in `images/<split>/`."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import yaml

from phytoscope.ingest.paths import stem_of
from phytoscope.outputs import write_json
from phytoscope.store import SPLITS, TEST, TRAIN, VALIDATION, Box, Collection, Photo, numbered
from phytoscope.text import FOR_PROGRAMS, write_csv

IMAGES = "images"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def write_text(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", newline="\n")


def _by_split(collection: Collection) -> dict[str, list[Photo]]:
    parts = {split or "": [p for p in collection.photos if p.split == split] for split in (*SPLITS, None)}
    return {split: photos for split, photos in parts.items() if photos}


def _pixels(value: float) -> int | float:
    """Whole numbers stay whole, for the many readers that call int() on them."""
    return int(value) if value == int(value) else round(value, 3)


def _add_fields(parent: Element, **fields: object) -> None:
    for tag, value in fields.items():
        SubElement(parent, tag).text = str(value)


def _write_voc(collection: Collection, out: Path) -> None:
    for photo in collection.photos:
        root = Element("annotation")
        _add_fields(root, filename=photo.file)
        _add_fields(SubElement(root, "size"), width=photo.width, height=photo.height, depth=3)
        for box in photo.boxes or ():
            item = SubElement(root, "object")
            _add_fields(item, name=box.label, pose="Unspecified", truncated=0, difficult=int(box.ignore))
            _add_fields(SubElement(item, "bndbox"), **dict(zip(_CORNERS, map(_pixels, box.xyxy), strict=True)))
        indent(root)
        write_text(out / IMAGES / (photo.split or "") / f"{stem_of(photo.file)}.xml", tostring(root, "unicode"))


def _write_coco(collection: Collection, out: Path) -> None:
    class_ids = {name: number for number, name in enumerate(collection.classes, 1)}
    for split, photos in _by_split(collection).items():
        boxes = [(number, box) for number, photo in enumerate(photos, 1) for box in photo.boxes or ()]
        document = {
            "info": {},
            "categories": [{"id": number, "name": name} for name, number in class_ids.items()],
            "images": [
                {"id": number, "file_name": photo.file, "width": photo.width, "height": photo.height}
                for number, photo in enumerate(photos, 1)
            ],
            "annotations": [
                {"id": number, "image_id": image_id, "category_id": class_ids[box.label], **_coco_box(box)}
                for number, (image_id, box) in enumerate(boxes, 1)
            ],
        }
        write_json(out / "annotations" / f"instances_{split or 'default'}.json", document)


def _coco_box(box: Box) -> dict[str, object]:
    x0, y0, x1, y1 = box.xyxy
    return {
        "bbox": [_pixels(value) for value in (x0, y0, x1 - x0, y1 - y0)],
        "area": _pixels((x1 - x0) * (y1 - y0)),
        "segmentation": [],
        "iscrowd": int(box.crowd),
        "ignore": int(box.ignore),
    }


def _write_yolo(collection: Collection, out: Path) -> None:
    class_ids = numbered(collection.classes)
    for photo in collection.photos:
        lines = [_yolo_line(box, class_ids[box.label], photo) for box in photo.boxes or () if not box.ignore]
        write_text(out / "labels" / (photo.split or "") / f"{stem_of(photo.file)}.txt", "".join(lines))
    present = _by_split(collection)
    keys = {TRAIN: "train", VALIDATION: "val", TEST: "test"}
    folders = {key: f"{IMAGES}/{split}" for split, key in keys.items() if split in present}
    document = {**(folders or {"train": IMAGES}), "names": dict(enumerate(collection.classes))}
    write_text(out / "data.yaml", yaml.safe_dump(document, allow_unicode=True, sort_keys=False))


def _yolo_line(box: Box, class_id: int, photo: Photo) -> str:
    x0, y0, x1, y1 = (v / side for v, side in zip(box.xyxy, (photo.width, photo.height) * 2, strict=True))
    return f"{class_id} {(x0 + x1) / 2:.8f} {(y0 + y1) / 2:.8f} {x1 - x0:.8f} {y1 - y0:.8f}\n"


def _write_csv(collection: Collection, out: Path) -> None:
    header = ["filename", "width", "height", "class", *_CORNERS]
    if any(box.ignore for photo in collection.photos for box in photo.boxes or ()):
        header += ["difficult", "iscrowd"]
    for split, photos in _by_split(collection).items():
        rows = (
            [photo.file, photo.width, photo.height, *cells][: len(header)]
            for photo in photos
            for cells in [_csv_cells(box) for box in photo.boxes or ()] or [[""] * len(header)]
        )
        write_csv(out / (f"{split}_labels.csv" if split else "boxes.csv"), header, rows, FOR_PROGRAMS)


def _csv_cells(box: Box) -> list[object]:
    return [box.label, *map(_pixels, box.xyxy), int(box.ignore), int(box.crowd)]


WRITERS: dict[str, Callable[[Collection, Path], None]] = {
    "voc": _write_voc,
    "coco": _write_coco,
    "yolo": _write_yolo,
    "csv": _write_csv,
}
