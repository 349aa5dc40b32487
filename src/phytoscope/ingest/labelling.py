"""The labels that one folder gives: the first of a data set, or one that was added to it later."""

import re
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain

from phytoscope.ingest import layout, merging, metadata
from phytoscope.ingest.annotations import Annotations, is_annotation
from phytoscope.ingest.classes import class_key, labels_of
from phytoscope.ingest.matching import match_records
from phytoscope.ingest.paths import folder_of, name_of
from phytoscope.ingest.readers.parsing import text
from phytoscope.ingest.records import Kind, Problem, Problems, Record
from phytoscope.ingest.scan import Scan
from phytoscope.ingest.settings import IngestSettings
from phytoscope.listing import Entry
from phytoscope.store import Photo

# A proposal is marked in its photo's name, the one thing that every labelling tool hands back.
PROPOSED, REVIEWED = "_proposed_", "-reviewed/"
_PROPOSED_NAME = re.compile(rf"\d{PROPOSED}")


@dataclass
class Layer:
    """A folder that is read by itself. Its names lack the prefix that they have in the data set."""

    prefix: str
    entries: list[Entry]
    annotations: Annotations
    problems: Problems


@dataclass
class Labelled:
    photos: list[Photo] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)  # by file, of every layer so far
    groups: dict[str, list[str]] = field(default_factory=dict)  # given ones, by key
    folder_classes: dict[str, str] = field(default_factory=dict)
    undecided: list[str] = field(default_factory=list)
    idle_group_files: list[str] = field(default_factory=list)


def _stripped_class(layer: Layer) -> dict[str, str]:
    """A lone class folder looks like a wrapper, which the listing has taken off the names."""
    entries = [entry for entry in layer.entries if not is_annotation(entry.name)]
    if layer.annotations.records or not entries or "/" in entries[0].name:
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


def _corrected(earlier: Photo, later: Photo) -> Photo:
    """A photo keeps its first name and split, and takes its latest labels. A proposal never replaces a person's."""
    photo = replace(earlier, metadata=tuple(dict(earlier.metadata + later.metadata).items()))
    if not later.is_labelled or (later.unreviewed and earlier.is_labelled and not earlier.unreviewed):
        return photo
    label, boxes = later.label, later.boxes
    if boxes is None and not earlier.unreviewed:  # boxes that only repeated the photo's class follow it
        old = class_key(earlier.label or "")
        boxes = earlier.boxes and tuple(
            replace(box, label=label) if label and class_key(box.label) == old else box for box in earlier.boxes
        )
    if label is None and earlier.label:  # a class stands unless the new boxes replace the ones that bore it out
        bore, bears = ({class_key(box.label) for box in each or ()} for each in (earlier.boxes, boxes))
        label = earlier.label if class_key(earlier.label) in bears or bore == bears else None
    return replace(photo, label=label, boxes=boxes, unreviewed=later.unreviewed)


def _merge(photos: list[Photo], later: list[Photo]) -> list[Photo]:
    known, corrections = {photo.key for photo in photos}, dict[str, list[Photo]]()
    for photo in later:
        corrections.setdefault(photo.key, []).append(photo)
    kept = [reduce(_corrected, corrections.get(photo.key, ()), photo) for photo in photos]
    return kept + [photo for photo in later if photo.key not in known]


def add_layer(found: Labelled, layer: Layer, scan: Scan, settings: IngestSettings, problems: Problems) -> None:
    prefix, annotations, own_problems = layer.prefix, layer.annotations, layer.problems
    own = {entry.name: entry for entry in layer.entries if prefix + entry.name in scan.keys}
    unreadable = problems.files(Kind.UNREADABLE_PHOTO)
    # Unreadable photos take part, or their labels could land on a namesake.
    names = [*sorted(own), *(entry.name for entry in layer.entries if prefix + entry.name in unreadable)]
    records, earlier_records = match_records(annotations.records, names, own_problems, found.keys)
    levels = {}
    if settings.levels:
        levels = metadata.from_levels({name: entry.member for name, entry in own.items()}, settings.levels, not prefix)

    def photo_of(file: str, key: str, its: list[Record], columns: dict[str, str]) -> Photo:
        frame = scan.looks[key].frame
        columns = columns | metadata.from_records(file, its, own_problems)
        found.groups.setdefault(key, []).extend(class_key(record.group) for record in its if record.group)
        return Photo(
            file,
            key,
            frame.width,
            frame.height,
            group="",
            label=merging.merged_label(file, its, own_problems),
            boxes=merging.merged_boxes(file, frame, its, own_problems),
            split=layout.given_split(file, its, annotations.folder_splits),
            metadata=tuple(pair for pair in columns.items() if pair[0] != metadata.CLASS_LEVEL),
            unreviewed=bool(_PROPOSED_NAME.search(name_of(file))) and not prefix.endswith(REVIEWED),
        )

    photos = [photo_of(name, own[name].sha256, records.get(name, []), levels.get(name, {})) for name in sorted(own)]
    photos, undecided = _with_negatives(photos, records, settings, own_problems)
    if levels:
        classes = {
            folder_of(file): its[metadata.CLASS_LEVEL] for file, its in levels.items() if metadata.CLASS_LEVEL in its
        }
    else:
        classes = layout.folder_classes(sorted(own), settings.class_depth) or _stripped_class(layer)
    # Where the earlier photos have only boxes, a new folder is likelier a site than a class.
    known = (
        [] if any(photo.label for photo in found.photos) else list(chain.from_iterable(map(labels_of, found.photos)))
    )
    photos = layout.without_lone_split(layout.with_folder_labels(photos, classes, known, own_problems))
    photos = [replace(photo, file=prefix + photo.file) for photo in photos] if prefix else photos
    relabelled = [photo_of(file, found.keys[file], its, {}) for file, its in earlier_records.items()]

    used = {record.source for record in chain(*records.values(), *earlier_records.values()) if record.group}
    found.idle_group_files += sorted(
        {prefix + r.source for r in annotations.records if r.group and r.source not in used}
    )
    found.photos = _merge(found.photos, photos + relabelled)
    found.keys |= {photo.file: photo.key for photo in photos}
    found.folder_classes |= {prefix + folder: name for folder, name in classes.items()}
    found.undecided += [prefix + file for file in undecided]
    problems += [Problem(prefix + each.file, each.kind, prefix + each.message) for each in own_problems]
