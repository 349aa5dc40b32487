"""The `ingest:` section of params.yaml."""

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass
class IngestSettings:
    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}  # YOLO's classes may be bare ids

    # Stop when a larger share of the photos is unusable.
    max_unusable: float = 0.05
    # Whether a photo without a YOLO label file has nothing to find. null: yes if they are few, else ask.
    missing_labels_are_negatives: bool | None = None
    # Keep recompressed, resized, flipped and slightly cropped copies in one split, like identical files.
    group_near_copies: bool = True
    # Where photos have classes but no boxes, derive one box per photo if the background is plain.
    derive_boxes: bool = True
    # How many levels of folders name a class. null: down to the first folder that holds photos.
    class_depth: int | None = None
    # What each level of folders names, as in farm/season/class.
    levels: str | None = None
    # Photos that one camera took at most this far apart form a group. 0 turns it off.
    burst_seconds: float = 5
    # New names for classes; null drops one.
    class_map: dict[str, str | None] = field(default_factory=dict)
