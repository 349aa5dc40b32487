"""Label Studio's JSON export: a list of tasks, with shapes in percent of the photo's sides."""

import re
from typing import Any
from urllib.parse import unquote

from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.photos import looks_like_photo
from phytoscope.store import Box, Corners

_UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]*$)")


def read(source: str, tasks: list[dict[str, Any]]) -> list[Record]:
    """A record for each finished annotation. Of several, ground truth first, then the latest."""
    records = []
    for task in tasks:
        finished = [item for item in task.get("annotations", []) if not item.get("was_cancelled")]
        for annotation in sorted(finished, key=lambda item: bool(item.get("ground_truth")))[::-1]:
            records.append(_record(source, _photo_names(task["data"]), annotation["result"]))
    return records


def _photo_names(data: dict[str, Any]) -> tuple[str, ...]:
    values = [text(value) for value in (data.get("image"), *data.values()) if value]
    address = next(filter(looks_like_photo, values), values[0])
    path = text(unquote(address.rpartition("?d=")[2].partition("?")[0]))
    return path, _UPLOAD_PREFIX.sub(r"\1", path), address


def _record(source: str, names: tuple[str, ...], results: list[dict[str, Any]]) -> Record:
    regions: dict[object, dict[str, Any]] = {}
    choices, size = [], None
    for position, result in enumerate(results):
        value = result.get("value", {})
        if "original_width" in result:  # a shape; its class may be in a second result with the same id
            size = number(result["original_width"]), number(result.get("original_height"))
        if value.keys() & {"x", "points", "rle"}:
            regions.setdefault(result.get("id", position), {}).update(value)
        else:
            choices += value.get("choices", [])
    boxes = tuple(Box(_label(region), _corners(region, size or (1, 1))) for region in regions.values())
    label = text(choices[0]) if len(choices) == 1 else None
    return Record(source, Format.LABEL_STUDIO, names, boxes, size, relative=True, label=label)


def _label(region: dict[str, Any]) -> str:
    return next((text(value[0]) for key, value in region.items() if key.endswith("labels") and value), "")


def _corners(region: dict[str, Any], size: tuple[float, float]) -> Corners:
    # Rotation needs square units, so work in percent of the width.
    aspect = size[1] / size[0] if size[0] > 0 and size[1] > 0 else 1
    x, y = number(region.get("x")), number(region.get("y")) * aspect
    if "points" in region:
        box = shapes.around_points(v for x, y in region["points"] for v in (x, number(y) * aspect))
    elif "radiusX" in region:
        radii = region["radiusX"], number(region.get("radiusY")) * aspect
        box = shapes.around_ellipse((x, y, *radii), region.get("rotation"))
    else:
        box = shapes.from_top_left((x, y, region.get("width"), number(region.get("height")) * aspect))
        box = shapes.around_rotated(box, region.get("rotation"), pivot=(x, y))
    return box[0] / 100, box[1] / aspect / 100, box[2] / 100, box[3] / aspect / 100
