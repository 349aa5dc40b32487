"""Nearest neighbours in n log n time, by a forest of random-projection trees."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_LEAF = 512  # all pairs are compared only within one of these
_TREES = 10


def nearest(descriptors: NDArray[np.uint8], count: int) -> NDArray[np.int64]:
    """(rows, count): for each row, rows that are very likely its nearest. A row fills spare places itself."""
    rows = len(descriptors)
    # One integer holds distance and row, so that ties always break the same way.
    unfilled = (np.iinfo(np.int32).max * rows + np.arange(rows, dtype=np.int64))[:, None]
    best = unfilled.repeat(count, axis=1)
    for tree in range(_TREES if rows > _LEAF else 1):
        for leaf in _leaves(descriptors, np.random.default_rng(tree)):
            ranked = _distances(descriptors[leaf]) * rows + leaf
            np.fill_diagonal(ranked, unfilled[leaf, 0])
            closest = np.partition(ranked, min(count, len(leaf)) - 1, axis=1)[:, :count]
            merged = np.sort(np.hstack([best[leaf], closest]), axis=1)
            merged[:, 1:] = np.where(merged[:, 1:] == merged[:, :-1], unfilled[leaf], merged[:, 1:])
            best[leaf] = np.sort(merged, axis=1)[:, :count]
    return best % rows


def _distances(descriptors: NDArray[np.uint8]) -> NDArray[np.int64]:
    values = descriptors.astype(np.float32)  # exact: no sum of products passes 2**24
    products = (values @ values.T).astype(np.int64)
    lengths = products.diagonal().copy()
    products *= -2
    products += lengths
    products += lengths[:, None]
    return products


def _leaves(descriptors: NDArray[np.uint8], random: np.random.Generator) -> Iterator[NDArray[np.intp]]:
    """Halves the rows again and again, each time along the line between two of them."""
    pending = [np.arange(len(descriptors))]
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF:
            yield rows
            continue
        first, second = descriptors[random.choice(rows, 2, replace=False)].astype(np.float32)
        order = np.argsort(descriptors[rows].astype(np.float32) @ (first - second), kind="stable")
        pending += np.array_split(rows[order], 2)
