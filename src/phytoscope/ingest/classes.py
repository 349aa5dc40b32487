"""Class names: one class however it is typed, and a note where two look like a typing error."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from phytoscope.errors import UserError, nearest
from phytoscope.ingest.records import Kind, Problems
from phytoscope.store import Photo

_SPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
_TYPO_LENGTHS = range(5, 100)  # shorter names differ by one letter on purpose


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    return _tidy(unicodedata.normalize("NFKC", name)).casefold()


def _tidy(name: str) -> str:
    return _SPACE_OR_CONTROL.sub(" ", name).strip() or "?"


def labels_of(photo: Photo) -> list[str]:
    return [label for label in (photo.label, *(box.label for box in photo.boxes or ())) if label]


def mapped_classes(photos: list[Photo], class_map: dict[str, str | None], problems: Problems) -> list[Photo]:
    """A photo goes with its class, or with its last box: it does not show nothing."""
    present = {class_key(label): label for photo in photos for label in labels_of(photo)}
    for name in class_map:
        if present and class_key(name) not in present:
            raise UserError(
                f"ingest.class_map: there is no class {name}. Did you mean {nearest(name, present.values())}?"
            )
    targets = {class_key(name): target for name, target in class_map.items()}

    def renamed(label: str) -> str | None:
        return targets.get(class_key(label), label)

    kept = []
    for photo in photos:
        label = photo.label and renamed(photo.label)
        boxes = photo.boxes and tuple(replace(box, label=new) for box in photo.boxes if (new := renamed(box.label)))
        if not label and (photo.label or (photo.boxes and not boxes)):
            problems.add(photo.file, Kind.CLASS_DROPPED, "ingest.class_map drops its class, so it is left out.")
        else:
            kept.append(replace(photo, label=label, boxes=boxes))
    return kept


def unify_classes(photos: list[Photo], problems: Problems) -> tuple[list[Photo], list[str]]:
    """The photos with each class in its commonest spelling, and the sorted classes."""
    # Whole-photo labels outvote boxes, so that editing a box cannot rename the classifier's classes.
    photo_votes = Counter(photo.label for photo in photos)
    votes = Counter(label for photo in photos for label in labels_of(photo))
    example = {label: photo.file for photo in reversed(photos) for label in labels_of(photo)}
    names: dict[str, str] = {}
    for spelling in sorted(votes, key=lambda s: (-photo_votes[s], 0 if photo_votes[s] else -votes[s], s)):
        name = names.setdefault(class_key(spelling), _tidy(spelling))
        if name != spelling:
            problems.add(example[spelling], Kind.CLASS_MERGED, f"class '{spelling}' is read as '{name}'.")
            example.setdefault(name, example[spelling])
    classes = [names[key] for key in sorted(names)]
    for first, second in _similar_pairs(classes):
        advice = f"'{first}' and '{second}' are kept as two classes. If they are one, rename either."
        problems.add(example[second], Kind.SIMILAR_CLASSES, advice)

    def renamed(photo: Photo) -> Photo:
        if all(names[class_key(label)] == label for label in labels_of(photo)):
            return photo
        boxes = photo.boxes and tuple(replace(box, label=names[class_key(box.label)]) for box in photo.boxes)
        return replace(photo, label=photo.label and names[class_key(photo.label)], boxes=boxes)

    return [renamed(photo) for photo in photos], classes


def _similar_pairs(classes: list[str]) -> list[tuple[str, str]]:
    """Names that are the same but for punctuation and one letter."""
    seen: dict[str, str] = {}
    pairs = set()
    for name in classes:
        letters = re.sub(r"[\W_]", "", name.casefold())
        forms = {letters}
        if len(letters) in _TYPO_LENGTHS:
            forms |= {letters[:at] + letters[at + 1 :] for at, letter in enumerate(letters) if letter.isalpha()}
        pairs |= {(seen[form], name) for form in forms if seen.setdefault(form, name) != name}
    return sorted(pairs)
