"""One photo from all that the annotation files say about it."""

from collections import defaultdict

import numpy as np

from phytoscope.ingest.classes import class_key
from phytoscope.ingest.records import Kind, Problems, Record
from phytoscope.ingest.repair import Frame, repaired_boxes
from phytoscope.store import Box

_SAME_BOX_PIXELS = 1.5  # formats round differently, and some count pixels from 1


def merged_boxes(photo: str, frame: Frame, records: list[Record], problems: Problems) -> tuple[Box, ...] | None:
    """The most trusted record's boxes. Only its repairs are listed, and any record that disagrees."""
    versions = []
    for record in records:
        if record.boxes is not None:
            repairs = Problems()
            versions.append((record, repaired_boxes(record, photo, frame, repairs), repairs))
    if not versions:
        return None
    # An empty file beside a full one is likelier stale than right.
    versions.sort(key=lambda version: (not version[1], version[1] is not None))
    chosen, boxes, repairs = versions[0]
    problems += repairs
    for record, others, _ in versions[1:]:
        if boxes is not None and (others is None or not _same(boxes, others)):
            both = chosen.source + (" holds two sets of" if record.source == chosen.source else "")
            if record.source != chosen.source:
                both += f" and {record.source} disagree on its"
            advice = f"{both} boxes. One set, from {chosen.source}, is used; remove the wrong one."
            problems.add(photo, Kind.ANNOTATIONS_DISAGREE, advice)
    return boxes


def merged_label(photo: str, records: list[Record], problems: Problems) -> str | None:
    labelled = {class_key(record.label): record for record in records if record.label}
    if len(labelled) > 1:
        claims = " and ".join(f"{record.label} in {record.source}" for record in list(labelled.values())[:3])
        problems.add(photo, Kind.LABEL_CONFLICT, f"it is {claims}, so it has no class. Keep one label.")
    return next(iter(labelled.values())).label if len(labelled) == 1 else None


def _same(first: tuple[Box, ...], second: tuple[Box, ...]) -> bool:
    return len(first) == len(second) and _all_found(first, second) and _all_found(second, first)


def _all_found(wanted: tuple[Box, ...], among: tuple[Box, ...]) -> bool:
    by_class = defaultdict(list)
    for box in among:
        by_class[class_key(box.label)].append(box.xyxy)
    corners = {key: np.array(boxes) for key, boxes in by_class.items()}
    return all(
        class_key(box.label) in corners
        and np.abs(corners[class_key(box.label)] - box.xyxy).max(axis=1).min() <= _SAME_BOX_PIXELS
        for box in wanted
    )
