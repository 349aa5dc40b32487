"""Training, validation and test photos, by group, and each model's manifest of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from phytoscope.errors import UserError
from phytoscope.holdout import seeded_order, split_by_value, values_of
from phytoscope.outputs import write_json
from phytoscope.resolved import Settings
from phytoscope.store import (
    NOTHING_FOUND,
    SPLITS,
    TEST,
    TRAIN,
    VALIDATION,
    Collection,
    Photo,
    by_column,
    column_key,
    read_collection,
    write_collection,
)
from phytoscope.text import printable

FEWEST_GROUPS = len(SPLITS)
NEGATIVES_FOR_A_CLASS = 0.05  # the share of photos without boxes or class from which they form a class
Groups = dict[str, list[Photo]]


class SplitSettings(Settings):
    seed: Annotated[int, Field(ge=0)]
    validation: Annotated[float, Field(ge=0, lt=1)]
    test: Annotated[float, Field(gt=0, lt=1)]
    keep_given: bool
    holdout: str | None = None
    held_out: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=list)
    folds: Annotated[int, Field(ge=0, le=100)]

    @model_validator(mode="after")
    def _leaves_photos_for_each_job(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave nothing to train on; their sum must be below 1")
        if self.folds == 1 or not (self.validation or self.folds):
            raise ValueError("folds is 0 or at least 2, and validation may be 0 only with folds")
        if self.held_out and not self.holdout:
            raise ValueError("held_out names values of a column, so name that column as holdout")
        return self


def _strata(groups: Groups, seed: int) -> tuple[list[list[str]], list[str]]:
    """Groups by their commonest class, each list in seeded order; and those too rare to hold out.

    The order is a hash of the group's name, so added photos move only groups at a boundary.
    """
    counts = {name: Counter(label for photo in photos for label in photo.classes) for name, photos in groups.items()}
    groups_with = Counter(label for count in counts.values() for label in count)
    by_class: dict[str, list[str]] = defaultdict(list)
    for name, count in counts.items():
        by_class[max(sorted(count), key=count.__getitem__, default="")].append(name)

    strata, leftovers, rare = [], [], []
    for label, names in sorted(by_class.items()):
        if len(names) >= FEWEST_GROUPS:
            strata.append(names)
        elif groups_with[label] >= FEWEST_GROUPS:  # the class is in enough groups, but seldom leads one
            leftovers += names
        else:
            rare += names
    if len(leftovers) >= FEWEST_GROUPS:
        strata.append(leftovers)
    else:
        rare += leftovers
    return [seeded_order(names, seed) for names in strata], rare


def _deal(groups: Groups, shares: dict[str, float], seed: int) -> dict[str, str]:
    """Each group's split: `shares` of every class's photos are held out, and the rest train."""
    dealt = dict.fromkeys(groups, TRAIN)
    wanted = [(split, share) for split, share in shares.items() if share]
    for names in _strata(groups, seed)[0]:
        photos_before = [0, *accumulate(len(groups[name]) for name in names)]
        start, target = 0, 0.0
        for position, (split, share) in enumerate(wanted):
            target += share * photos_before[-1]
            ends = range(start + 1, len(names) - (len(wanted) - position) + 1)  # one group for each later split
            end = min((abs(photos_before[end] - target), end) for end in ends)[1]
            dealt.update(dict.fromkeys(names[start:end], split))
            start = end
    return dealt


def _folds(groups: Groups, count: int, seed: int) -> dict[str, int]:
    if len(groups) < count:
        raise UserError(f"split.folds is {count}, but only {len(groups)} groups of photos train. Lower it.")
    strata, rare = _strata(groups, seed)
    folds, overall = {}, [0] * count
    for names in [*strata, rare]:
        of_class = [0] * count
        for name in names:
            folds[name] = fold = min(zip(of_class, overall, range(count), strict=True))[2]
            of_class[fold] += len(groups[name])
            overall[fold] += len(groups[name])
    return folds


def _grouped(photos: Iterable[Photo]) -> Groups:
    groups: Groups = defaultdict(list)
    for photo in photos:
        groups[photo.group].append(photo)
    return groups


def _assign_reviewed(labelled: list[Photo], settings: SplitSettings) -> tuple[list[Photo], list[Photo]]:
    given: dict[str, str] = {}
    if settings.keep_given or settings.holdout:
        for split in SPLITS:  # a group that spans splits stays in the last of them
            given.update((photo.group, split) for photo in labelled if photo.split == split)
    kept, dropped = list[Photo](), list[Photo]()
    for photo in labelled:
        (kept if not given or photo.split in (None, given.get(photo.group)) else dropped).append(photo)
    if not settings.validation:
        given = {name: TRAIN if split == VALIDATION else split for name, split in given.items()}

    groups = _grouped(kept)
    shares = {TEST: settings.test, VALIDATION: settings.validation}
    missing = {split: share for split, share in shares.items() if split not in given.values()}
    splits = {
        **given,
        **_deal({name: groups[name] for name in groups if given.get(name) == TRAIN}, missing, settings.seed),
        **_deal({name: groups[name] for name in groups if name not in given}, shares, settings.seed),
    }
    training = {name: groups[name] for name in groups if splits[name] == TRAIN}
    folds = _folds(training, settings.folds, settings.seed) if settings.folds else {}
    return [replace(photo, split=splits[photo.group], fold=folds.get(photo.group)) for photo in kept], dropped


def assign(photos: list[Photo], settings: SplitSettings) -> tuple[list[Photo], list[Photo]]:
    """The labelled photos with split and fold filled in, and those dropped to keep the split honest."""
    labelled = [photo for photo in photos if photo.is_labelled]
    if column := settings.holdout:
        shares, reviewed = (
            {TEST: settings.test, VALIDATION: settings.validation},
            [p for p in labelled if not p.unreviewed],
        )
        values, splits = (
            values_of(labelled, column),
            split_by_value(reviewed, column, settings.held_out, shares, settings.seed),
        )
        labelled = [
            replace(photo, split=splits.get(value, TRAIN)) for photo, value in zip(labelled, values, strict=True)
        ]
    kept, dropped = _assign_reviewed([photo for photo in labelled if not photo.unreviewed], settings)

    # A proposal is never truth, so it trains, unless that would show the model a held-out group or place.
    held_out = {photo.group for photo in kept if photo.split != TRAIN or photo.fold is not None}
    for photo in (each for each in labelled if each.unreviewed):
        if photo.group in held_out or (column and photo.split != TRAIN):
            dropped.append(photo)
        else:
            kept.append(replace(photo, split=TRAIN))
    return kept, dropped


def detector_manifest(collection: Collection) -> Collection:
    photos = [replace(photo, label=None) for photo in collection.photos if photo.boxes is not None]
    if not any(photo.split == VALIDATION for photo in photos):  # a detector is not cross-validated
        photos = [replace(photo, split=VALIDATION) if photo.fold == 0 else photo for photo in photos]
    classes = sorted({label for photo in photos for label in photo.classes})
    return replace(collection, photos=[replace(photo, fold=None) for photo in photos], classes=classes)


def classifier_manifest(collection: Collection) -> Collection:
    """Whole photos where each has one class, otherwise their boxes. Whole photos do not depend on the boxes."""
    photos = [photo for photo in collection.photos if photo.classes]
    provenance = collection.provenance
    if all(len(set(photo.classes)) == 1 for photo in photos):
        if len(photos) <= (1 - NEGATIVES_FOR_A_CLASS) * len(collection.photos):
            photos = collection.photos  # or a healthy plant could only ever be given a disease
        photos = [replace(photo, label=[*photo.classes, NOTHING_FOUND][0], boxes=None) for photo in photos]
        provenance = replace(provenance, derived_boxes=False)
    else:
        photos = [replace(photo, label=None) for photo in photos if photo.boxes]
    return Collection(photos, sorted({label for photo in photos for label in photo.classes}), provenance)


def _shortage(manifest: Collection, model: str, settings: SplitSettings) -> str | None:
    present = {photo.split for photo in manifest.photos if photo.classes}
    if settings.folds and model == "classifier":
        present.add(VALIDATION)
    if not (empty := [split for split in SPLITS if split not in present]):
        return None
    return (
        f"The {model} would have no {' or '.join(empty)} photos: its {len(manifest.photos)} photos form "
        f"{len(_grouped(manifest.photos))} groups, and a class needs {FEWEST_GROUPS} (copies, and photos "
        "that groups.csv ties together, count as one). Add photos, 20 or more of each class if you can, "
        "or set split.keep_given=false if the folder's own split is the cause."
    )


def manifests(collection: Collection, settings: SplitSettings) -> tuple[Collection, Collection]:
    """The detector's and the classifier's. Too few boxes cost only the detector, where a classifier can train."""
    detector, classifier = detector_manifest(collection), classifier_manifest(collection)
    few_boxes = _shortage(detector, "detector", settings) if detector.classes else None
    if len(classifier.classes) > 1:
        obstacle = _shortage(classifier, "classifier", settings)
    elif detector.classes and not detector.provenance.derived_boxes:
        obstacle = few_boxes
    else:
        obstacle = (
            f"The photos have {len(classifier.classes)} class and no drawn boxes, so there is nothing to learn. "
            "Sort them into a folder per class, two or more (healthy is a class), or draw boxes on them."
        )
    if obstacle:
        raise UserError(obstacle)
    return Collection([], [], detector.provenance, few_boxes) if few_boxes else detector, classifier


def split(annotations: Path, settings: SplitSettings, out: Path, metrics: Path) -> None:
    collection = read_collection(annotations)
    photos, dropped = assign(collection.photos, settings)
    collection = replace(collection, photos=photos)
    bare = [replace(photo, metadata=()) for photo in photos]  # so that mending a farm's name trains nothing
    detector, classifier = manifests(replace(collection, photos=bare), settings)
    write_json(out / "metadata.json", by_column(photos))
    for name, manifest in {"all": collection, "detector": detector, "classifier": classifier}.items():
        write_collection(out / f"{name}.parquet", manifest)
    write_json(out / "dropped.json", [{"file": photo.file, "group": photo.group} for photo in dropped])
    counts = {name: len(collection.part(name)) for name in SPLITS}
    holdout = {}
    if column := settings.holdout:
        places = {name: sorted(set(values_of(part, column))) for name in SPLITS if (part := collection.part(name))}
        holdout = {"holdout": {"column": column_key(column), **places}}
        print(printable(f"Testing on the {column} {', '.join(places[TEST])}, which training never sees."))
    write_json(metrics, {**counts, "dropped": len(dropped), **holdout})
    print(", ".join(f"{count} {name}" for name, count in counts.items()), "photos.")
    if dropped:
        print(f"Left out {len(dropped)} photos whose copy or group is in a later split: see {out / 'dropped.json'}.")
