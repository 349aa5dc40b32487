"""A detector's mAP with intervals over groups, its best threshold, and its mistakes."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from phytoscope.metrics.average_precision import COCO_RECALLS, SCORES, Ranking
from phytoscope.metrics.bootstrap import Floats, Integers, mean_of_known, resample, with_interval
from phytoscope.metrics.matching import (
    HIT,
    IGNORED,
    MISS,
    Found,
    Truths,
    coco_outcomes,
    overlapping,
    ranked_outcomes,
    voc_outcomes,
)

THREADS = min(4, os.cpu_count() or 1)
CELLS_AT_ONCE = 400_000  # detections × resamples; bounds the memory


@dataclass(frozen=True)
class DetectionScores:
    overall: dict[str, float]
    per_class: dict[str, Floats]  # NaN where a class has no truth
    resampled: Floats  # the 11-point mAP under each column of `resample`


def score_detections(found: Found, truths: Truths, photo_groups: Integers, classes: int) -> DetectionScores:
    found = found.best_first()
    pairs = overlapping(found, truths)
    outcomes = np.column_stack([voc_outcomes(found, truths, pairs), coco_outcomes(found, truths, pairs)])
    weights = resample(int(photo_groups.max()) + 1).T.astype(np.int32, order="C")

    by_class = []
    with ThreadPoolExecutor(THREADS) as pool:
        for label in range(classes):
            mine, wanted = found.label == label, (truths.label == label) & ~truths.ignore
            objects = np.bincount(photo_groups[truths.photo[wanted]], minlength=weights.shape[1])
            ranking = Ranking(outcomes[mine], photo_groups[found.photo[mine]], objects)
            parts = min(len(weights), max(THREADS, len(weights) * ranking.size // CELLS_AT_ONCE))
            by_class.append(np.hstack(list(pool.map(ranking.scores, np.array_split(weights, parts)))))

    scores, overall = dict(zip(SCORES, np.stack(by_class, 1), strict=True)), {}
    for name, values in scores.items():
        overall.update(with_interval(f"m{name}", mean_of_known(values), max(1, int((~truths.ignore).sum()))))
    per_class = {name: values[:, 0] for name, values in scores.items()}
    return DetectionScores(overall, per_class, mean_of_known(scores["ap50_voc11"]))


def best_threshold(found: Found, truths: Truths) -> float:
    """The score above which detections have the highest F1."""
    found, outcomes = ranked_outcomes(found, truths)
    if not (outcomes == HIT).any():
        return 0.5
    f1 = 2 * (outcomes == HIT).cumsum() / ((outcomes != IGNORED).cumsum() + (~truths.ignore).sum())
    last = int(f1.argmax())
    return float(found.score[last : last + 2].sum() / 2)  # midway to the first one left out


def pooled_curve(found: Found, truths: Truths) -> list[tuple[float, float]]:
    """Recall and interpolated precision at IoU 0.5, with all classes' detections in one ranking."""
    found, outcomes = ranked_outcomes(found, truths)
    hits = (outcomes[outcomes != IGNORED] == HIT).cumsum()
    precision = np.maximum.accumulate(np.append(hits / np.arange(1, len(hits) + 1), 0)[::-1])[::-1]
    recalls = COCO_RECALLS[::2]
    reached = np.searchsorted(hits, recalls * (~truths.ignore).sum())
    return list(zip(recalls.tolist(), precision[reached].tolist(), strict=True))


def mistakes_per_photo(found: Found, truths: Truths, threshold: float, photos: int) -> tuple[Integers, Integers]:
    """Missed objects and false alarms, among the detections that are shown."""
    found, outcomes = ranked_outcomes(found, truths)
    hits, false = (
        np.bincount(found.photo[(found.score >= threshold) & (outcomes == each)], minlength=photos)
        for each in (HIT, MISS)
    )
    return np.bincount(truths.photo[~truths.ignore], minlength=photos) - hits, false
