"""A survey as counts, warnings and reasons to stop; as JSON and as text."""

from collections import Counter
from dataclasses import asdict
from itertools import groupby
from typing import Any

from phytoscope.errors import UserError
from phytoscope.ingest.classes import labels_of
from phytoscope.ingest.paths import suffix_of
from phytoscope.ingest.readers.yolo import is_name_list
from phytoscope.ingest.records import Kind, Problem
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import Survey
from phytoscope.store import SPLITS
from phytoscope.text import printable
from phytoscope.tiling import USUAL_SIDE, needs_tiles, small_box, typical_side

NO_SPLIT = "not split"
_EXAMPLES = 5
_ESSENTIAL = (".csv", ".tsv", ".yaml", ".yml")
_LARGE_GROUP, _LARGE_GROUP_SHARE = 20, 0.1
_LOSSES = (
    Kind.UNREADABLE_PHOTO,
    Kind.BROKEN_ANNOTATION,
    Kind.UNUSABLE_BOXES,
    Kind.AMBIGUOUS_PHOTO,
    Kind.MISSING_PHOTO,
    Kind.IGNORED_FILE,
)
_REPAIRS = (Kind.BOXES_ROTATED, Kind.BOXES_SCALED, Kind.BOX_REORDERED, Kind.BOX_CLIPPED, Kind.SIZE_MISSING)


def counts(found: Survey) -> dict[str, float]:
    photos, kinds = found.collection.photos, Counter(problem.kind for problem in set(found.problems))
    return {
        "photos": len(photos),
        "classes": len(found.collection.classes),
        "boxes": sum(len(photo.boxes or ()) for photo in photos),
        "groups": len({photo.group for photo in photos}),
        "negative_photos": sum(photo.boxes == () for photo in photos),
        "unlabelled_photos": kinds[Kind.UNLABELLED],
        "unreadable_photos": kinds[Kind.UNREADABLE_PHOTO],
        "missing_photos": kinds[Kind.MISSING_PHOTO],
        "broken_annotations": kinds[Kind.BROKEN_ANNOTATION],
        "dropped_boxes": kinds[Kind.BOX_DROPPED],
        "repaired_photos": len(found.problems.files(*_REPAIRS)),
        "copies": kinds[Kind.COPY],
        "label_conflicts": kinds[Kind.LABEL_CONFLICT],
        "split_leaks": kinds[Kind.SPLIT_LEAK],
    }


def photos_per_class(found: Survey) -> dict[str, dict[str, int]]:
    """By class, then by given split."""
    photos = found.collection.photos
    tally = Counter((label, photo.split or NO_SPLIT) for photo in photos for label in set(labels_of(photo)))
    splits = sorted({split for _, split in tally}, key=(*SPLITS, NO_SPLIT).index)
    return {label: {split: tally[label, split] for split in splits} for label in found.collection.classes}


def warnings(found: Survey) -> list[str]:
    """What casts doubt on a score."""
    doubts = [found.shortcut.warning()] if found.shortcut and found.shortcut.far_above_chance else []
    for kind, doubt in {
        Kind.LABEL_CONFLICT: "Photos labelled differently from their copy, or in two ways",
        Kind.ANNOTATIONS_DISAGREE: "Photos whose annotations disagree",
    }.items():
        if files := found.problems.files(kind):
            doubts.append(f"{doubt}: {len(files)}, such as {min(files)}. Some labels are wrong.")
    largest = max(found.copy_sets, key=len, default=[])
    usual = max(_LARGE_GROUP, _LARGE_GROUP_SHARE * len(found.collection.photos))
    if len(largest) > usual:
        doubts.append(
            f"{len(largest)} photos look like copies of {largest[0].file}, so they all fall in one split. "
            "If they show different plants, set ingest.group_near_copies=false."
        )
    if found.longest_burst > usual:
        doubts.append(
            f"One camera took {found.longest_burst} photos without a pause, so they all fall in one split. "
            "If they show different plants, lower ingest.burst_seconds."
        )
    if found.nested_classes:
        doubts.append(
            f"Folders within folders were read as classes such as '{found.nested_classes[0]}'. "
            "If only the outer folders are classes, set ingest.class_depth=1; "
            "if they are farms or seasons, name them, as in ingest.levels=farm/class."
        )
    return doubts


def notes(found: Survey) -> list[str]:
    photos, lines = found.collection.photos, []
    if needs_tiles(photos):
        small, side = small_box(photos), typical_side(photos)
        lines.append(
            f"Small boxes are about {small * side:.0f} px, and would be {small * USUAL_SIDE:.0f} px in a resized "
            "photo. The detector works on overlapping tiles instead, unless detector.tiles is false."
        )
    if columns := sorted({name for photo in photos for name, _ in photo.metadata}):
        lines.append(f"Metadata: {', '.join(columns)}.")
    if proposed := sum(photo.unreviewed and photo.is_labelled for photo in photos):
        lines.append(f"{proposed:,} photos are model-labelled and unreviewed, so they only train.")
    return lines


def reasons_to_stop(found: Survey, settings: IngestSettings) -> list[str]:
    photos, problems = found.collection.photos, found.problems
    unreadable, broken = problems.files(Kind.UNREADABLE_PHOTO), problems.files(Kind.BROKEN_ANNOTATION)
    unusable = len(unreadable | problems.files(Kind.UNUSABLE_BOXES))
    unusable += sum(problem.kind == Kind.AMBIGUOUS_PHOTO for problem in problems)
    reasons = [
        f"{bad} of {total} {what} cannot be used, over the limit of {settings.max_unusable:.0%}. "
        "Mend or remove them, or raise ingest.max_unusable."
        for what, bad, total in (
            ("photos", min(unusable, len(photos) + len(unreadable)), len(photos) + len(unreadable)),
            ("annotation files", len(broken), len(broken) + found.annotation_files),
        )
        if bad > settings.max_unusable * total
    ]
    # Going on without one of these would separate groups or misname classes, for every photo.
    if not reasons and settings.max_unusable < 1:
        essential = [file for file in sorted(broken) if suffix_of(file) in _ESSENTIAL or is_name_list(file)]
        reasons += [f"{file} cannot be read. Mend or remove it." for file in essential]
    reasons += [f"{file} names none of the photos. Correct its file names." for file in found.idle_group_files]
    if not photos:
        reasons.append("No photo could be read. Give the folder that holds the photos and their labels.")
    elif not any(photo.is_labelled for photo in photos):
        reasons.append(
            f"None of the {len(photos)} photos has a class or a box. Sort them into a folder per class, "
            "or put the export of a labelling tool beside them."
        )
    if found.undecided:
        reasons.append(
            f"{len(found.undecided)} of {len(photos)} photos have no YOLO label file, such as "
            f"{found.undecided[0]}. Set ingest.missing_labels_are_negatives to true if they show nothing "
            "to find, or to false if they are not labelled yet."
        )
    return reasons


def as_json(found: Survey) -> dict[str, Any]:
    return {
        "formats": found.formats,
        "classes": found.collection.classes,
        "counts": counts(found),
        "photos_per_class": photos_per_class(found),
        "derived_boxes": found.collection.provenance.derived_boxes,
        "no_boxes_reason": found.collection.no_boxes_reason,
        "shortcut": found.shortcut and asdict(found.shortcut),
        "notes": notes(found),
        "warnings": warnings(found),
        "copies": [[photo.file for photo in members] for members in found.copy_sets],
        "problems": [
            {"file": problem.file, "kind": problem.kind, "message": problem.message}
            for problem in found.problems.gravest_first()
        ],
    }


def photo_rows(found: Survey) -> list[dict[str, Any]]:
    return [
        {
            **{name: getattr(photo, name) for name in ("file", "width", "height", "label", "group", "split")},
            "boxes": [{"label": box.label, "xyxy": box.xyxy, "ignore": box.ignore} for box in photo.boxes or ()],
            "negative": photo.boxes == (),
            "metadata": dict(photo.metadata),
        }
        for photo in found.collection.photos
    ]


def summary(found: Survey) -> list[str]:
    total = counts(found)
    boxes = "derived boxes" if found.collection.provenance.derived_boxes else "boxes"
    lines = [
        f"{total['photos']:,} photos in {total['groups']:,} groups, {total['classes']} classes, "
        f"{total['boxes']:,} {boxes}. Labels: {', '.join(found.formats) or 'none found'}."
    ]
    if found.collection.classes and found.collection.no_boxes_reason:
        lines.append(found.collection.no_boxes_reason)
    return lines + notes(found) + [f"Warning: {warning}" for warning in warnings(found)]


def class_table(found: Survey) -> list[str]:
    if not (table := photos_per_class(found)):
        return []
    boxes = Counter(box.label for photo in found.collection.photos for box in photo.boxes or ())
    rows = [([*next(iter(table.values())), "boxes"], "class")]
    rows += [([*map(str, by_split.values()), str(boxes[label])], label) for label, by_split in table.items()]
    return ["".join(f"{cell:>11}" for cell in cells) + f"  {label}" for cells, label in rows]


def problem_lines(problems: list[Problem], examples: int | None, full_list: str) -> list[str]:
    lines = []
    for kind, of_kind in groupby(problems, key=lambda problem: problem.kind):
        messages = [problem.message for problem in of_kind]
        lines.append(f"{_heading(kind).capitalize()} ({len(messages):,})")
        lines += [f"  {message}" for message in messages[:examples]]
        if examples and len(messages) > examples:
            lines.append(f"  and {len(messages) - examples:,} more: see {full_list}")
    return lines


def require_usable(found: Survey, settings: IngestSettings, full_list: str) -> None:
    if reasons := reasons_to_stop(found, settings):
        losses = [problem for problem in found.problems.gravest_first() if problem.kind in _LOSSES]
        raise UserError("\n".join(map(printable, reasons + problem_lines(losses, _EXAMPLES, full_list))))


def print_summary(found: Survey, full_list: str) -> None:
    lines = summary(found)
    if kinds := Counter(_heading(problem.kind) for problem in found.problems.gravest_first()):
        lines.append(f"{full_list} lists: {', '.join(f'{kind} {count:,}' for kind, count in kinds.items())}.")
    print("\n".join(map(printable, lines)))


def _heading(kind: Kind) -> str:
    return kind.replace("_", " ")
