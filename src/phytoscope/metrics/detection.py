"""Average precision, the paper's 11-point kind and COCO's, with intervals over groups."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phytoscope.metrics.bootstrap import Floats, Integers, mean_of_known, ratio, resample, with_interval
from phytoscope.metrics.matching import (
    HIT,
    IGNORED,
    MISS,
    Found,
    Outcomes,
    Truths,
    coco_outcomes,
    overlapping,
    ranked_outcomes,
    voc_outcomes,
)

VOC_RECALLS = np.array([step / 10 for step in range(11)])  # linspace's 0.3 is above 3/10
COCO_RECALLS = np.linspace(0, 1, 101)  # as pycocotools has them


@dataclass(frozen=True)
class DetectionScores:
    overall: dict[str, float]
    per_class: dict[str, Floats]  # NaN where a class has no truth
    resampled: Floats  # the 11-point mAP under each column of `resample`


def average_precision(outcomes: Outcomes, groups: Integers, truths: Floats, weights: Floats, recalls: Floats) -> Floats:
    """One class's AP under each column of `weights`, from its detections best first and its count of truths."""
    hit = outcomes == HIT
    hits = int(hit.sum())
    next_hit = hit.cumsum()
    missed = (outcomes == MISS) & (next_hit < hits)
    before_each = sparse.csr_array((np.ones(missed.sum()), (next_hit[missed], groups[missed])), (hits, len(weights)))
    true, false = weights[groups[hit]].cumsum(0), (before_each @ weights).cumsum(0)
    precision = np.maximum.accumulate(ratio(true, true + false, 0)[::-1])[::-1]
    reached = np.diff(np.searchsorted(recalls, ratio(true, truths, 0), "right"), axis=0, prepend=0)
    return np.where(truths > 0, (precision * reached).sum(0) / len(recalls), np.nan)


def score_detections(found: Found, truths: Truths, photo_groups: Integers, classes: int) -> DetectionScores:
    found = found.best_first()
    pairs = overlapping(found, truths)
    voc, coco = voc_outcomes(found, truths, pairs), coco_outcomes(found, truths, pairs)
    weights = resample(int(photo_groups.max()) + 1)

    rows = []
    for label in range(classes):
        mine = found.label == label
        groups = photo_groups[found.photo[mine]]
        count = weights[photo_groups[truths.photo[(truths.label == label) & ~truths.ignore]]].sum(0)
        by_iou = [average_precision(outcomes, groups, count, weights, COCO_RECALLS) for outcomes in coco[mine].T]
        rows.append([average_precision(voc[mine], groups, count, weights, VOC_RECALLS), by_iou[0], np.mean(by_iou, 0)])

    overall, per_class = {}, {}
    for name, values in zip(("ap50_voc11", "ap50", "ap50_95"), np.swapaxes(rows, 0, 1), strict=True):
        overall.update(with_interval(f"m{name}", mean_of_known(values), max(1, int((~truths.ignore).sum()))))
        per_class[name] = values[:, 0]
    return DetectionScores(overall, per_class, mean_of_known(np.array(rows)[:, 0]))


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
