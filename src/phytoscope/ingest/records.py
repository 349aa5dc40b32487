"""What every reader produces, and the problems that it and the later steps report."""

from dataclasses import dataclass
from enum import StrEnum

from phytoscope.store import Box


class Format(StrEnum):
    """Where two formats disagree the earlier wins: labelling tools write those, scripts the later ones."""

    VOC = "VOC"
    LABELME = "LabelMe"
    CVAT = "CVAT"
    LABEL_STUDIO = "Label Studio"
    COCO = "COCO"
    YOLO = "YOLO"
    CSV = "CSV"
    SPLIT_LIST = "split list"


@dataclass(frozen=True, slots=True)
class Record:
    """What one annotation file says about one photo, unchecked."""

    source: str
    format: Format
    names: tuple[str, ...] = ()  # what the file calls the photo, likeliest first
    boxes: tuple[Box, ...] | None = None
    size: tuple[float, float] | None = None  # declared width and height
    relative: bool = False  # boxes are fractions of the photo's sides
    label: str | None = None
    group: str | None = None
    split: str | None = None
    metadata: tuple[tuple[str, str], ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Whether the file describes a single photo, and is named after it."""
        return self.format in (Format.VOC, Format.LABELME, Format.YOLO)


class Kind(StrEnum):
    """From the gravest to the most harmless, the order in which they are shown."""

    UNREADABLE_PHOTO = "unreadable_photo"
    BROKEN_ANNOTATION = "broken_annotation"
    UNUSABLE_BOXES = "unusable_boxes"
    AMBIGUOUS_PHOTO = "ambiguous_photo"
    MISSING_PHOTO = "missing_photo"
    LABEL_CONFLICT = "label_conflict"
    ANNOTATIONS_DISAGREE = "annotations_disagree"
    SPLIT_LEAK = "split_leak"
    UNLABELLED = "unlabelled"
    BOX_DROPPED = "box_dropped"
    IGNORED_FILE = "ignored_file"
    SIMILAR_CLASSES = "similar_classes"
    CLASS_NAMES_MISSING = "class_names_missing"
    ASSUMED_NEGATIVE = "assumed_negative"
    ASSUMED_UPRIGHT = "assumed_upright"
    NO_DERIVED_BOX = "no_derived_box"
    COPY = "copy"
    CLASS_DROPPED = "class_dropped"
    CLASS_MERGED = "class_merged"
    BOXES_ROTATED = "boxes_rotated"
    BOXES_SCALED = "boxes_scaled"
    BOX_REORDERED = "box_reordered"
    BOX_CLIPPED = "box_clipped"
    SIZE_MISSING = "size_missing"
    PHOTO_CONVERTED = "photo_converted"


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    kind: Kind
    message: str  # names the file, so that it can be shown alone


class Problems(list[Problem]):
    def add(self, file: str, kind: Kind, what: str) -> None:
        self.append(Problem(file, kind, f"{file}: {what}"))

    def files(self, *kinds: Kind) -> set[str]:
        return {problem.file for problem in self if problem.kind in kinds}

    def gravest_first(self) -> list[Problem]:
        rank = {kind: position for position, kind in enumerate(Kind)}
        return sorted(dict.fromkeys(self), key=lambda problem: (rank[problem.kind], problem.file))
