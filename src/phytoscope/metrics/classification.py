"""Accuracy, F1, sensitivity and specificity, with intervals over groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phytoscope.metrics.bootstrap import Floats, Integers, mean_of_known, ratio, resample, with_interval

BINS = 15


@dataclass(frozen=True)
class ClassScores:
    overall: dict[str, float]
    per_class: dict[str, Floats]  # NaN where a class has no photos
    confusion: Integers  # (actual, predicted)
    resampled: Floats  # accuracy under each column of `resample`


def score_classes(actual: Integers, predicted: Integers, groups: Integers, classes: int) -> ClassScores:
    weights = resample(int(groups.max()) + 1)

    def totals(labels: Integers, counted: Floats) -> Floats:
        by_class: Floats = sparse.csr_array((counted, (labels, groups)), (classes, len(weights))) @ weights
        return by_class

    ones = np.ones(len(actual))
    right, present, named = (
        totals(actual, ones * (actual == predicted)),
        totals(actual, ones),
        totals(predicted, ones),
    )
    f1 = np.where(present > 0, ratio(2 * right, present + named), np.nan)
    accuracy = right.sum(0) / present.sum(0)
    overall = with_interval("accuracy", accuracy, len(actual))
    overall |= with_interval("macro_f1", mean_of_known(f1), len(actual))

    confusion: NDArray[Any] = np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)
    others = len(actual) - confusion.sum(1)
    per_class = {
        "sensitivity": ratio(confusion.diagonal(), confusion.sum(1)),
        "specificity": ratio(others - (confusion.sum(0) - confusion.diagonal()), others),
        "f1": f1[:, 0],
    }
    return ClassScores(overall, per_class, confusion, accuracy)


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over 15 bins. torchmetrics' would load torch for this."""
    if not np.isfinite(confidence).all():
        return np.nan
    bins = (confidence * BINS).clip(0, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(bins))
