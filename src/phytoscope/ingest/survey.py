"""From listed files to labelled, grouped photos and every problem met on the way."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from phytoscope.errors import UserError
from phytoscope.ingest import groups, layout, merging, shortcut
from phytoscope.ingest.annotations import Annotations, is_annotation, read_annotations
from phytoscope.ingest.classes import class_key, unify_classes
from phytoscope.ingest.copies.fingerprint import FINGERPRINT
from phytoscope.ingest.copies.search import find_copies
from phytoscope.ingest.derive import MIN_PLAIN_SHARE
from phytoscope.ingest.matching import match_records
from phytoscope.ingest.paths import folder_of
from phytoscope.ingest.readers.parsing import text
from phytoscope.ingest.records import Format, Kind, Problems, Record
from phytoscope.ingest.scan import Look, Scan
from phytoscope.ingest.settings import IngestSettings
from phytoscope.listing import Entry, Reader
from phytoscope.store import Box, Collection, Photo, Provenance

PixelSink = Callable[[Iterator[tuple[str, bytes]]], object]


@dataclass(frozen=True)
class Survey:
    collection: Collection
    formats: list[str]
    problems: Problems
    copy_sets: list[list[Photo]]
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
    workers: int,
    store_pixels: PixelSink = _discard,
) -> Survey:
    """What is wrong with the data is returned. Only a bad setting or a changed file raises."""
    _check(settings)
    problems = Problems()
    with Reader() as reader:
        annotations = read_annotations(entries, reader, problems)
    has_boxes = any(record.boxes for record in annotations.records)
    with tempfile.TemporaryFile() as fingerprints:  # on disk: half a million take 2 GB
        scan = Scan(fingerprints, problems)
        candidates = [entry for entry in entries if not is_annotation(entry.name)]
        store_pixels(scan.pixels(candidates, settings.derive_boxes and not has_boxes, workers))
        numbers = np.arange(len(scan.looks))
        if settings.group_near_copies and scan.looks:
            fingerprints.flush()
            numbers = find_copies(np.asarray(np.memmap(fingerprints, FINGERPRINT, "r")), workers)
    copies = dict(zip(scan.looks, numbers.tolist(), strict=True))

    files = sorted(scan.keys)
    # Unreadable photos take part, or their labels could land on a namesake.
    records = match_records(annotations.records, [*files, *sorted(problems.files(Kind.UNREADABLE_PHOTO))], problems)
    photos = [_photo(file, scan, records.get(file, []), annotations, problems) for file in files]
    photos, undecided = _with_negatives(photos, records, settings, problems)
    folder_classes = layout.folder_classes(files, settings.class_depth) or _stripped_class(candidates, annotations)
    photos = layout.with_folder_labels(photos, folder_classes, problems)
    photos, classes = unify_classes(photos, problems)

    no_boxes_reason, derived = None, annotations.derived
    if not any(photo.boxes for photo in photos):
        photos = [replace(photo, boxes=None) for photo in photos]
        no_boxes_reason = _why_not_derived(photos, scan.looks, settings, has_boxes)
        if derived := no_boxes_reason is None:
            photos = [_with_derived_box(photo, scan.looks[photo.key], problems) for photo in photos]
    given_groups = {file: [class_key(r.group) for r in its if r.group] for file, its in records.items()}
    photos = groups.with_groups(layout.without_lone_split(photos), given_groups, copies)

    copy_sets = groups.sets_of(photos, lambda photo: copies[photo.key])
    groups.report_copies(copy_sets, problems)
    groups.report_leaks(photos, problems)
    for photo in photos:
        if not layout.is_labelled(photo):
            problems.add(photo.file, Kind.UNLABELLED, "has no class and no boxes, so it is kept out of training.")
    formats = {record.format.value for record in annotations.records if record.format != Format.SPLIT_LIST}
    from_folders = set(classes) & set(folder_classes.values())
    folder_names = {folder_classes.get(""), *"/".join(folder_classes).split("/")}
    provenance = replace(provenance, derived_boxes=provenance.derived_boxes or derived)
    return Survey(
        Collection(photos, classes, provenance, no_boxes_reason),
        ["class folders"] * bool(from_folders) + sorted(formats),
        problems,
        copy_sets,
        shortcut.probe(photos, {key: look.border for key, look in scan.looks.items()}),
        len({record.source for record in annotations.records}),
        undecided,
        sorted(_group_files(annotations.records) - _group_files(chain.from_iterable(records.values()))),
        [] if settings.class_depth else sorted(from_folders - folder_names),
    )


def _check(settings: IngestSettings) -> None:
    if not 0 <= settings.max_unusable <= 1:
        raise UserError(f"ingest.max_unusable is {settings.max_unusable}. Give a share from 0 to 1.")
    if settings.class_depth is not None and settings.class_depth < 1:
        raise UserError(f"ingest.class_depth is {settings.class_depth}. Give 1 or more, or null.")


def _photo(file: str, scan: Scan, records: list[Record], annotations: Annotations, problems: Problems) -> Photo:
    frame = scan.looks[scan.keys[file]].frame
    return Photo(
        file,
        scan.keys[file],
        frame.width,
        frame.height,
        group="",
        label=merging.merged_label(file, records, problems),
        boxes=merging.merged_boxes(file, frame, records, problems),
        split=layout.given_split(file, records, annotations.folder_splits),
    )


def _group_files(records: Iterable[Record]) -> set[str]:
    return {record.source for record in records if record.group}


def _stripped_class(entries: list[Entry], annotations: Annotations) -> dict[str, str]:
    """A lone class folder looks like a wrapper, which the listing has taken off the names."""
    if annotations.records or not entries or "/" in entries[0].name:
        return {}
    last_two = "/".join(text(entries[0].member).split("/")[-2:])
    return {"": label} if (label := layout.folder_classes([last_two], None).get(folder_of(last_two))) else {}


def _with_negatives(
    photos: list[Photo], records: dict[str, list[Record]], settings: IngestSettings, problems: Problems
) -> tuple[list[Photo], list[str]]:
    """Applies YOLO's convention that a photo without a label file shows nothing, where that is safe."""
    missing = layout.without_label_files([photo.file for photo in photos], records, problems)
    if settings.missing_labels_are_negatives is None:
        # A folder without any label file has not been labelled at all.
        labelled_folders = {folder_of(photo.file) for photo in photos if photo.boxes is not None}
        missing = [file for file in missing if folder_of(file) in labelled_folders]
        if len(missing) > max(1, layout.FEW_MISSING_LABELS * len(photos)):
            return photos, missing
    elif not settings.missing_labels_are_negatives:
        return photos, []
    for file in missing:
        problems.add(file, Kind.ASSUMED_NEGATIVE, "has no YOLO label file, so it counts as showing nothing.")
    negatives = set(missing)
    return [replace(photo, boxes=()) if photo.file in negatives else photo for photo in photos], []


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
