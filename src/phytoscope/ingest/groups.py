"""Groups that a split must not separate, and what the audit says about them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from phytoscope.ingest.classes import labels_of
from phytoscope.ingest.records import Kind, Problems
from phytoscope.store import SPLITS, Photo


def components(count: int, links: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each of `count` nodes, the same for those that (links, 2) connects."""
    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def with_groups(
    photos: list[Photo], given: dict[str, list[str]], copies: dict[str, int], bursts: list[list[str]]
) -> list[Photo]:
    """Joins photos that share a `given` group, a set of `copies` or a burst, all by key.

    A group is named after its own members alone, so other photos may come and go without moving it.
    """
    first_with: dict[Hashable, int] = {}
    burst_of = {key: [("burst", number)] for number, keys in enumerate(bursts) for key in keys}
    links = [
        (position, first_with.setdefault(tie, position))
        for position, photo in enumerate(photos)
        for tie in list[Hashable]((copies[photo.key], *given.get(photo.key, ()), *burst_of.get(photo.key, ())))
    ]
    numbers = components(len(photos), np.array(links, np.int64).reshape(-1, 2)).tolist()
    names: dict[int, tuple[bool, str]] = {}
    for photo, number in zip(photos, numbers, strict=True):
        name = (False, min(given[photo.key])) if given.get(photo.key) else (True, photo.key[:16])
        names[number] = min(name, names.get(number, name))
    return [replace(photo, group=names[number][1]) for photo, number in zip(photos, numbers, strict=True)]


def sets_of(photos: Iterable[Photo], tie: Callable[[Photo], Hashable]) -> list[list[Photo]]:
    """The sets of two or more photos that share a tie."""
    tied = defaultdict(list)
    for photo in photos:
        tied[tie(photo)].append(photo)
    return [members for members in tied.values() if len(members) > 1]


def report_copies(copy_sets: list[list[Photo]], problems: Problems) -> None:
    for first, *others in copy_sets:
        for photo in others:
            how = "identical to" if photo.key == first.key else "a near copy of"
            problems.add(photo.file, Kind.COPY, f"{how} {first.file}; they stay in one split.")
        reference, *labelled = [photo for photo in (first, *others) if photo.is_labelled] or [first]
        for photo in labelled:
            if _classes(photo) != _classes(reference):
                conflict = f"labelled {_classes(photo)}, but its copy {reference.file} is {_classes(reference)}"
                problems.add(photo.file, Kind.LABEL_CONFLICT, f"{conflict}. Correct or remove one.")


def _classes(photo: Photo) -> str:
    return photo.label or " and ".join(sorted(set(labels_of(photo)))) or "empty"


def report_leaks(photos: list[Photo], problems: Problems) -> None:
    """Photos that a kept split drops, because their group is held out too."""
    in_given_split = (photo for photo in photos if photo.split and photo.is_labelled)
    for members in sets_of(in_given_split, lambda photo: photo.group):
        kept = max(members, key=lambda photo: SPLITS.index(str(photo.split)))
        for photo in members:
            if photo.split != kept.split:
                leak = f"in {photo.split}, but a copy of, or grouped with, {kept.file} in {kept.split}"
                problems.add(photo.file, Kind.SPLIT_LEAK, f"{leak}. It is dropped if the given split is kept.")
