"""From listed files to labelled, grouped photos and every problem met on the way."""

import math
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from phytoscope.errors import UserError
from phytoscope.ingest import groups, shortcut
from phytoscope.ingest.annotations import is_annotation, read_annotations
from phytoscope.ingest.bursts import find_bursts
from phytoscope.ingest.classes import mapped_classes, unify_classes
from phytoscope.ingest.copies.fingerprint import FINGERPRINT
from phytoscope.ingest.copies.search import find_copies
from phytoscope.ingest.derive import MIN_PLAIN_SHARE
from phytoscope.ingest.labelling import Labelled, Layer, add_layer
from phytoscope.ingest.metadata import in_one_spelling
from phytoscope.ingest.records import Format, Kind, Problems, Record
from phytoscope.ingest.scan import Look, Scan
from phytoscope.ingest.settings import IngestSettings
from phytoscope.listing import ADDED, Entry, Reader
from phytoscope.store import DETAILED_SIDE, STORED_SIDE, Box, Collection, Photo, Provenance
from phytoscope.tiling import LOST_BELOW, USUAL_SIDE, small_share

PixelSink = Callable[[Iterator[tuple[str, bytes]]], object]
PHONE_SIDE = 3500


@dataclass(frozen=True)
class Survey:
    collection: Collection
    formats: list[str]
    problems: Problems
    copy_sets: list[list[Photo]]
    longest_burst: int
    shortcut: shortcut.Shortcut | None
    annotation_files: int  # that were understood
    undecided: list[str]  # photos without a YOLO label file, too many to assume that they are negatives
    idle_group_files: list[str]  # tables of groups that name none of the photos
    nested_classes: list[str]  # named by more than one level of folders, by a guess


def _discard(pixels: Iterator[tuple[str, bytes]]) -> None:
    deque(pixels, maxlen=0)


def survey(
    entries: list[Entry],
    provenance: Provenance,
    settings: IngestSettings,
    workers: int = 0,
    store_pixels: PixelSink = _discard,
) -> Survey:
    """What is wrong with the data is returned. Only a bad setting or a changed file raises."""
    _check(settings)
    problems, layers = Problems(), _layers(entries)
    records = [record for layer in layers for record in layer.annotations.records]
    has_boxes, side = any(record.boxes for record in records), _stored_side(records)
    with tempfile.TemporaryFile() as fingerprints:  # on disk: half a million take 2 GB
        scan = Scan(fingerprints, problems)
        candidates = [entry for entry in entries if not is_annotation(entry.name)]
        store_pixels(scan.pixels(candidates, settings.derive_boxes and not has_boxes, side, workers))
        numbers = np.arange(len(scan.looks))
        if settings.group_near_copies and scan.looks:
            fingerprints.flush()
            numbers = find_copies(np.asarray(np.memmap(fingerprints, FINGERPRINT, "r")), workers)
    copies = dict(zip(scan.looks, numbers.tolist(), strict=True))

    labelled = Labelled()
    for layer in layers:
        add_layer(labelled, layer, scan, settings, problems)
    photos = mapped_classes(labelled.photos, settings.class_map, problems) if settings.class_map else labelled.photos
    photos, classes = unify_classes(in_one_spelling(photos), problems)

    no_boxes_reason, derived = None, any(layer.annotations.derived for layer in layers)
    if not any(photo.boxes for photo in photos):
        photos = [replace(photo, boxes=None) for photo in photos]
        no_boxes_reason = _why_not_derived(photos, scan.looks, settings, has_boxes)
        if derived := no_boxes_reason is None:
            photos = [_with_derived_box(photo, scan.looks[photo.key], problems) for photo in photos]
    bursts = find_bursts({key: look.shot for key, look in scan.looks.items()}, settings.burst_seconds)
    photos = groups.with_groups(photos, labelled.groups, copies, bursts)

    copy_sets = groups.sets_of(photos, lambda photo: copies[photo.key])
    groups.report_copies(copy_sets, problems)
    groups.report_leaks(photos, problems)
    for photo in photos:
        if not photo.is_labelled:
            problems.add(photo.file, Kind.UNLABELLED, "has no class and no boxes, so it is kept out of training.")
    formats = {record.format.value for record in records if record.format != Format.SPLIT_LIST}
    folder_classes = labelled.folder_classes
    from_folders = set(classes) & set(folder_classes.values())
    folder_names = {*(folder_classes.get(layer.prefix) for layer in layers), *"/".join(folder_classes).split("/")}
    reduced = any(max(photo.width, photo.height) > STORED_SIDE for photo in photos)
    provenance = replace(
        provenance, derived_boxes=provenance.derived_boxes or derived, stored_side=side if reduced else STORED_SIDE
    )
    return Survey(
        Collection(photos, classes, provenance, no_boxes_reason),
        ["class folders"] * bool(from_folders) + sorted(formats),
        problems,
        copy_sets,
        max(map(len, bursts), default=0),
        shortcut.probe(photos, {key: look.border for key, look in scan.looks.items()}),
        sum(len({record.source for record in layer.annotations.records}) for layer in layers),
        labelled.undecided,
        labelled.idle_group_files,
        [] if settings.class_depth or settings.levels else sorted(from_folders - folder_names),
    )


def _check(settings: IngestSettings) -> None:
    if not 0 <= settings.max_unusable <= 1:
        raise UserError(f"ingest.max_unusable is {settings.max_unusable}. Give a share from 0 to 1.")
    if settings.class_depth is not None and settings.class_depth < 1:
        raise UserError(f"ingest.class_depth is {settings.class_depth}. Give 1 or more, or null.")


def _layers(entries: list[Entry]) -> list[Layer]:
    """The first folder, then each addition."""
    by_prefix: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        prefix = "/".join(entry.name.split("/")[:2]) + "/" if entry.name.startswith(f"{ADDED}/") else ""
        by_prefix[prefix].append(replace(entry, name=entry.name.removeprefix(prefix)) if prefix else entry)
    layers = []
    with Reader() as reader:
        for prefix, own in sorted(by_prefix.items()):
            layers.append(Layer(prefix, own, read_annotations(own, reader, problems := Problems()), problems))
    return layers


def _stored_side(records: list[Record]) -> int:
    """Tiny boxes need the photos' full detail. Where a file gives no size, a phone's is assumed."""

    def side(record: Record) -> float:
        declared = math.sqrt(math.prod(record.size)) if record.size and min(record.size) >= 1 else PHONE_SIDE
        return 1 if record.relative else declared

    sides = ((box.xyxy, side(record)) for record in records for box in record.boxes or ())
    shares = (min(abs(x1 - x0), abs(y1 - y0)) / side for (x0, y0, x1, y1), side in sides)
    return DETAILED_SIDE if small_share(filter(math.isfinite, shares)) * USUAL_SIDE < LOST_BELOW else STORED_SIDE


def _why_not_derived(
    photos: list[Photo], looks: dict[str, Look], settings: IngestSettings, has_boxes: bool
) -> str | None:
    subjects = [looks[photo.key].subject for photo in photos if photo.label]
    if has_boxes:
        return "None of the boxes in the annotation files could be used; the audit lists why."
    if not subjects:
        return "The photos have no boxes."
    if not settings.derive_boxes:
        return "The photos have no boxes, and ingest.derive_boxes is off."
    plain = sum(subject.on_plain_background for subject in subjects if subject) / len(subjects)
    if plain >= MIN_PLAIN_SHARE:
        return None
    return (
        f"The photos have no boxes, and only {plain:.0%} show one leaf or fruit on a plain background "
        f"(deriving boxes needs {MIN_PLAIN_SHARE:.0%}). Draw boxes with a labelling tool to train a detector."
    )


def _with_derived_box(photo: Photo, look: Look, problems: Problems) -> Photo:
    if photo.label is None:
        return photo
    if look.subject is None:
        problems.add(photo.file, Kind.NO_DERIVED_BOX, "no one leaf or fruit stands out, so it gets no box.")
        return photo
    x0, y0, x1, y1 = look.subject.xyxy
    xyxy = x0 * photo.width, y0 * photo.height, x1 * photo.width, y1 * photo.height
    return replace(photo, boxes=(Box(photo.label, xyxy),))
