"""Accuracy, F1, sensitivity and specificity, with intervals over groups."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torchmetrics.functional.classification import multiclass_calibration_error, multiclass_confusion_matrix

from phytoscope.metrics.bootstrap import Floats, Integers, mean_of_known, ratio, resample, with_interval


@dataclass(frozen=True)
class ClassScores:
    overall: dict[str, float]
    per_class: dict[str, Floats]  # NaN where a class has no photos
    confusion: Integers  # (actual, predicted)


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
    overall = with_interval("accuracy", right.sum(0) / present.sum(0), len(actual))
    overall |= with_interval("macro_f1", mean_of_known(f1), len(actual))

    confusion = multiclass_confusion_matrix(torch.tensor(predicted), torch.tensor(actual), classes).numpy()
    others = len(actual) - confusion.sum(1)
    per_class = {
        "sensitivity": ratio(confusion.diagonal(), confusion.sum(1)),
        "specificity": ratio(others - (confusion.sum(0) - confusion.diagonal()), others),
        "f1": f1[:, 0],
    }
    return ClassScores(overall, per_class, confusion)


def calibration_error(probabilities: Floats, actual: Integers) -> float:
    """The expected gap between confidence and accuracy, over 15 bins."""
    return float(
        multiclass_calibration_error(torch.tensor(probabilities), torch.tensor(actual), probabilities.shape[1])
    )
