"""The packed store: every photo's pixels in one Arrow file, and what is known of them in Parquet.

The two are separate so that a changed label leaves the pixels, and all that needs only them, alone.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from phytoscope.errors import require_known_format

FORMAT_VERSION = 1
TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")

NOTHING_FOUND = "nothing found"
STORED_SIDE, DETAILED_SIDE = 2048, 8192  # the store's longest side: usually, and where boxes are tiny

Corners = tuple[float, float, float, float]


def column_key(name: str) -> str:
    """A metadata column's name, however it is typed."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def numbered(classes: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(classes)}


@dataclass(frozen=True, slots=True)
class Box:
    label: str
    xyxy: Corners  # pixels of the upright, full-size photo
    ignore: bool = False  # COCO's iscrowd and VOC's difficult: neither a hit nor a miss
    crowd: bool = False  # an ignored region that may hold many objects


@dataclass(frozen=True, slots=True)
class Photo:
    file: str  # relative to the user's folder, with forward slashes
    key: str  # hash of the original file's bytes; names its row in the pixels
    width: int  # of the upright, full-size photo
    height: int
    group: str  # photos that share one are never separated
    label: str | None = None
    boxes: tuple[Box, ...] | None = None  # None: nobody drew boxes; empty: there is nothing to find
    split: str | None = None
    fold: int | None = None
    metadata: tuple[tuple[str, str], ...] = ()  # columns such as farm or season, with their values
    unreviewed: bool = False  # its labels are a model's proposals, so it can only train

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or self.boxes is not None

    @property
    def classes(self) -> list[str]:
        """Its own class, or else those of its boxes."""
        return [self.label] if self.label is not None else [box.label for box in self.boxes or ()]


def by_column(photos: Iterable[Photo]) -> dict[str, dict[str, str]]:
    """Metadata by column, then by file."""
    columns: dict[str, dict[str, str]] = {}
    for photo in photos:
        for column, value in photo.metadata:
            columns.setdefault(column, {})[photo.file] = value
    return columns


@dataclass(frozen=True)
class Provenance:
    """What every score on these photos has to be shown with."""

    source: str = "photos"
    drawn: bool = False
    derived_boxes: bool = False
    stored_side: int = STORED_SIDE  # larger photos were reduced to this, as prediction then reduces them too


@dataclass(frozen=True)
class Collection:
    """A data set's annotations, or one model's share of them with the split filled in (a manifest)."""

    photos: list[Photo]
    classes: list[str]
    provenance: Provenance = field(default_factory=Provenance)
    no_boxes_reason: str | None = None

    def part(self, split: str) -> list[Photo]:
        return [photo for photo in self.photos if photo.split == split]

    def held_out(self, split: str) -> list[Photo]:
        """The photos of a split that some fit did not train on. Of the training photos, those in a fold."""
        return [photo for photo in self.part(split) if split != TRAIN or photo.fold is not None]


_BOX = pa.struct({"label": pa.string(), "xyxy": pa.list_(pa.float64()), "ignore": pa.bool_(), "crowd": pa.bool_()})
_PHOTO = pa.schema(
    {
        "file": pa.string(),
        "key": pa.string(),
        "width": pa.int32(),
        "height": pa.int32(),
        "group": pa.string(),
        "label": pa.string(),
        "boxes": pa.list_(_BOX),
        "split": pa.string(),
        "fold": pa.int32(),
        "metadata": pa.map_(pa.string(), pa.string()),
        "unreviewed": pa.bool_(),
    }
)
_PIXELS = pa.schema({"key": pa.string(), "image": pa.large_binary()})


def _stamped(schema: pa.Schema, **facts: object) -> pa.Schema:
    return schema.with_metadata({"phytoscope": json.dumps({"format_version": FORMAT_VERSION, **facts})})


def _facts(schema: pa.Schema, path: Path) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(schema.metadata[b"phytoscope"])
    require_known_format(path, facts["format_version"], FORMAT_VERSION)
    return facts


def write_collection(path: Path, collection: Collection) -> None:
    photos = collection.photos
    columns = {name: [getattr(photo, name) for photo in photos] for name in _PHOTO.names}
    columns["boxes"] = [
        None if boxes is None else [(box.label, box.xyxy, box.ignore, box.crowd) for box in boxes]
        for boxes in columns["boxes"]
    ]
    schema = _stamped(
        _PHOTO,
        classes=collection.classes,
        provenance=asdict(collection.provenance),
        no_boxes_reason=collection.no_boxes_reason,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, schema=schema), path)


def read_collection(path: Path) -> Collection:
    table = pq.ParquetFile(path).read()
    facts = _facts(table.schema, path)
    rows = table.to_pylist()
    for row in rows:
        row["metadata"] = tuple(row["metadata"])
        if row["boxes"] is not None:
            row["boxes"] = tuple(Box(**{**box, "xyxy": tuple(box["xyxy"])}) for box in row["boxes"])
    photos = [Photo(**row) for row in rows]
    return Collection(photos, facts["classes"], Provenance(**facts["provenance"]), facts["no_boxes_reason"])


def write_pixels(path: Path, images: Iterable[tuple[str, bytes]]) -> None:
    """Stream (key, encoded photo) pairs to disk. Each photo is upright, RGB and bounded in size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remaining = iter(images)
    with pa.ipc.new_file(str(path), _stamped(_PIXELS)) as writer:
        while chunk := list(islice(remaining, 64)):
            writer.write_batch(pa.record_batch(list(zip(*chunk, strict=True)), schema=_PIXELS))


class Pixels:
    """Encoded photos by key, memory-mapped."""

    def __init__(self, path: Path) -> None:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        _facts(reader.schema, path)
        table = reader.read_all()
        self._images = table["image"]
        self._rows = {key: row for row, key in enumerate(table["key"].to_pylist())}

    def __getitem__(self, key: str) -> bytes:
        image: bytes = self._images[self._rows[key]].as_py()
        return image
