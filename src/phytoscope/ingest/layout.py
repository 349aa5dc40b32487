"""What the folders say: classes, a given split, and what a missing YOLO label file means."""

from dataclasses import replace

from phytoscope.ingest import paths
from phytoscope.ingest.classes import class_key, labels_of
from phytoscope.ingest.paths import folder_of, stem_of
from phytoscope.ingest.records import Format, Kind, Problems, Record
from phytoscope.store import SPLITS, Photo

FEW_MISSING_LABELS = 0.1  # Ultralytics advises up to 10% of background photos
LEVEL_SEPARATOR = " - "
_NOT_CLASSES = ("unlabelled", "unlabeled", "unsorted")


def folder_classes(files: list[str], depth: int | None) -> dict[str, str]:
    """The class that each folder of photos would stand for."""
    levels = {
        folder: tuple(part for part in paths.place(folder) if not paths.split_named(part))
        for folder in sorted(set(map(folder_of, files)))
    }
    levels = {folder: parts for folder, parts in levels.items() if parts and class_key(parts[0]) not in _NOT_CLASSES}
    if not levels:
        return {}
    first, last = min(levels.values()), max(levels.values())
    common = paths.shared_start(first, last) - (first == last)  # folders that hold all the classes
    hold_photos = set(levels.values())
    classes = {}
    for folder, parts in levels.items():
        ends = (end for end in range(common + 1, len(parts) + 1) if parts[:end] in hold_photos)
        name = parts[common : common + depth if depth else next(ends, common)]
        if name and class_key(name[0]) not in _NOT_CLASSES:
            classes[folder] = LEVEL_SEPARATOR.join(name)
    return classes


def with_folder_labels(
    photos: list[Photo], classes: dict[str, str], known: list[str], problems: Problems
) -> list[Photo]:
    """Beside annotations, folders are classes only if some share a name with one; else they are sites."""
    annotated = {class_key(label) for photo in photos for label in labels_of(photo)} | set(map(class_key, known))
    if annotated and annotated.isdisjoint(map(class_key, classes.values())):
        return photos
    in_conflict = problems.files(Kind.LABEL_CONFLICT)
    labelled = []
    for photo in photos:
        label = classes.get(folder_of(photo.file))
        if photo.label and label and class_key(photo.label) != class_key(label):
            advice = f"it is labelled {photo.label} but lies in the folder of {label}. The label is used."
            problems.add(photo.file, Kind.ANNOTATIONS_DISAGREE, advice)
        labelled.append(photo if photo.label or photo.file in in_conflict else replace(photo, label=label))
    return labelled


def given_split(file: str, records: list[Record], folder_splits: dict[str, str]) -> str | None:
    """A list or column outranks the photo's folder, and that the annotation file's name or folder."""
    claims = [record.split for record in records if record.split]
    if not claims and (split := paths.split_of_folder(folder_of(file)) or folder_splits.get(folder_of(file))):
        return split
    claims = claims or [split for record in records if (split := _split_of_source(record))]
    return max(claims, key=SPLITS.index, default=None)  # a photo in two lists is held out


def _split_of_source(record: Record) -> str | None:
    if record.is_sidecar:
        return paths.split_of_folder(folder_of(record.source))
    return paths.split_of_annotations(record.source)


def without_lone_split(photos: list[Photo]) -> list[Photo]:
    """Labelled photos that all lie in `train`, or all in `test`, have not been split."""
    if len({photo.split for photo in photos if photo.is_labelled}) > 1:
        return photos
    return [replace(photo, split=None) if photo.split else photo for photo in photos]


def without_label_files(files: list[str], records: dict[str, list[Record]], problems: Problems) -> list[str]:
    """Photos that lack a YOLO label file, where the folder has such files at all."""
    if not any(record.format == Format.YOLO for its in records.values() for record in its):
        return []
    refused = {stem_of(file) for file in problems.files(Kind.BROKEN_ANNOTATION, Kind.AMBIGUOUS_PHOTO)}
    return [
        file
        for file in files
        if stem_of(file) not in refused and all(record.boxes is None for record in records.get(file, []))
    ]
