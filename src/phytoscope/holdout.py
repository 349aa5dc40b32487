"""Which farms, seasons or other values of a metadata column are kept from training."""

import hashlib
from collections import Counter, defaultdict

from phytoscope.errors import UserError, nearest
from phytoscope.store import TEST, TRAIN, VALIDATION, Photo, column_key

FEWEST_TO_VALIDATE_APART = 6  # with fewer values, training cannot spare another for validation


def seeded_order(names: list[str], seed: int) -> list[str]:
    """By a hash of each name, so that new names move only those at a boundary."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def values_of(photos: list[Photo], column: str) -> list[str]:
    values = [dict(photo.metadata).get(column_key(column), "") for photo in photos]
    if not any(values):
        columns = sorted({name for photo in photos for name, _ in photo.metadata})
        hint = (
            f"Did you mean {nearest(column, columns)}?" if columns else "Add it in metadata.csv, or by ingest.levels."
        )
        raise UserError(f"split.holdout is {column}, but no photo has that column. {hint}")
    if not all(values):
        raise UserError(
            f"{values.count('')} photos have no {column}, such as {photos[values.index('')].file}, so they could come "
            f"from a held-out {column}. Give each one in a table such as data/metadata.csv."
        )
    return values


def split_by_value(
    photos: list[Photo], column: str, named: list[str], shares: dict[str, float], seed: int
) -> dict[str, str]:
    """Each value's split. A value that alone has some class is the last to be held out."""
    values = values_of(photos, column)
    sizes, classes = Counter(values), defaultdict(set)
    for photo, value in zip(photos, values, strict=True):
        classes[value].update(photo.classes)
    spelled = {value.casefold(): value for value in sizes}
    for name in named:
        if name.casefold() not in spelled:
            raise UserError(f"split.held_out: no photo's {column} is {name}. Did you mean {nearest(name, sizes)}?")
    splits = dict.fromkeys(seeded_order(list(sizes), seed), TRAIN) | {spelled[name.casefold()]: TEST for name in named}
    if len(sizes) < 2 or TRAIN not in splits.values():
        raise UserError(
            f"Holding out by {column} leaves nothing to train on. It needs two values or more, one to train."
        )

    wanted = [TEST] * (not named) + [VALIDATION] * (len(sizes) >= FEWEST_TO_VALIDATE_APART and shares[VALIDATION] > 0)
    for split in wanted:
        missing = shares[split] * len(photos)
        while len(training := [value for value in splits if splits[value] == TRAIN]) > 1:
            owners = Counter(name for value in training for name in classes[value])
            value = min(training, key=lambda each: any(owners[name] == 1 for name in classes[each]))
            if split in splits.values() and missing < sizes[value] / 2:
                break
            splits[value], missing = split, missing - sizes[value]
    return splits
