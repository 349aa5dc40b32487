"""Labels each photo with the set of copies that it belongs to."""

import numpy as np
from numpy.typing import NDArray

from phytoscope.ingest.copies import alignment
from phytoscope.ingest.copies.neighbours import nearest
from phytoscope.ingest.groups import components
from phytoscope.ingest.workers import in_order
from phytoscope.progress import progress

_NEIGHBOURS = {"colours": 6, "layout": 4}
_SMALL_SET = 2000  # photos; a smaller set can afford more neighbours each
_MIN_COARSE_SCORE = 0.82
_MAX_FAILURES = 3  # alignments per photo, so that a set of look-alikes takes linear time too
_JOB = 1024  # pairs

Pairs = NDArray[np.int64]  # (pairs, 2)


def find_copies(fingerprints: NDArray[np.void], workers: int) -> NDArray[np.int64]:
    """A number per photo, the same for copies."""
    count, greys = len(fingerprints), fingerprints["grey"]
    copies = np.arange(count)
    if count < 2:
        return copies
    pairs, matches = _promising(_candidates(fingerprints, workers), greys, workers)
    failures, confirmed = np.zeros(count, int), np.empty((0, 2), np.int64)
    while True:
        worthwhile = (copies[pairs[:, 0]] != copies[pairs[:, 1]]) & (failures[pairs] < _MAX_FAILURES).all(1)
        pairs, matches = pairs[worthwhile], matches[worthwhile]
        if not len(pairs):
            return copies
        chosen = np.unique(np.unique(pairs, return_index=True)[1] // 2)  # each photo's best remaining pair
        jobs = ((greys[pairs[part]], matches[part]) for part in _parts(chosen))
        verdicts = np.concatenate(list(in_order(_verdicts, jobs, workers if len(chosen) > _JOB else 1)))
        failures[pairs[chosen[~verdicts]]] += 1
        confirmed = np.vstack([confirmed, pairs[chosen[verdicts]]])
        copies = components(count, confirmed)
        pairs, matches = np.delete(pairs, chosen, axis=0), np.delete(matches, chosen)


def _parts(rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    return [rows[start : start + _JOB] for start in range(0, len(rows), _JOB)]


def _candidates(fingerprints: NDArray[np.void], workers: int) -> Pairs:
    """Sorted, and each pair in both orders, since either photo may be the crop."""
    count = len(fingerprints)
    generosity = min(4, max(1, _SMALL_SET // count))
    jobs = ((np.array(fingerprints[name]), generosity * wanted) for name, wanted in _NEIGHBOURS.items())
    neighbours = np.hstack(list(in_order(nearest, jobs, workers if count > _SMALL_SET else 1)))
    photos = np.arange(count)[:, None]
    codes = np.unique([photos * count + neighbours, neighbours * count + photos])
    pairs = np.stack(np.divmod(codes, count), axis=1)
    return np.asarray(pairs[pairs[:, 0] != pairs[:, 1]])


def _promising(pairs: Pairs, greys: NDArray[np.uint8], workers: int) -> tuple[Pairs, NDArray[np.void]]:
    """The pairs that match coarsely, best first, each in its better order."""
    parts = _parts(pairs)
    jobs = ((part[:, 0], greys[np.unique(part[:, 0])], greys[part[:, 1]]) for part in parts)
    results = in_order(_coarse_matches, jobs, workers if len(greys) > _SMALL_SET else 1)
    matches = np.concatenate(list(progress(results, "Looking for copies", "batch", len(parts))))
    good = np.flatnonzero(matches["score"] >= _MIN_COARSE_SCORE)
    good = good[np.argsort(-matches["score"][good], kind="stable")]
    good = good[np.sort(np.unique(np.sort(pairs[good], axis=1), axis=0, return_index=True)[1])]
    return pairs[good], matches[good]


def _coarse_matches(photos: NDArray[np.int64], greys: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.void]:
    by_photo = np.split(others, np.flatnonzero(np.diff(photos)) + 1)
    return np.concatenate(list(map(alignment.coarse_matches, greys, by_photo)))


def _verdicts(pairs_of_greys: NDArray[np.uint8], matches: NDArray[np.void]) -> NDArray[np.bool_]:
    return np.array(list(map(alignment.is_copy, pairs_of_greys[:, 0], pairs_of_greys[:, 1], matches)))
