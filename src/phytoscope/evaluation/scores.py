"""Scores as they are written down: the headline figures, and a row per class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phytoscope.canvas import labelled_regions
from phytoscope.evaluation.running import truths_of
from phytoscope.metrics.bootstrap import Floats, Integers, group_ids
from phytoscope.metrics.detection import score_detections
from phytoscope.metrics.matching import Found
from phytoscope.store import Photo, Provenance

DIGITS = 6


@dataclass(frozen=True)
class Scores:
    headline: dict[str, Any]
    per_class: list[dict[str, Any]]  # a class without truth has None for its scores


def rounded(figures: dict[str, float]) -> dict[str, float | None]:
    return {name: round(float(value), DIGITS) if np.isfinite(value) else None for name, value in figures.items()}


def labelled(headline: dict[str, Any], provenance: Provenance, boxes: bool) -> dict[str, Any]:
    """A score never travels without saying what it was measured on."""
    marks = {"data": f"{provenance.source} (drawn)" if provenance.drawn else provenance.source}
    return headline | marks | ({"boxes": "derived"} if boxes and provenance.derived_boxes else {})


def _scores(
    overall: dict[str, float],
    per_class: dict[str, Floats],
    counts: Integers,
    classes: list[str],
    extra: dict[str, int],
) -> Scores:
    rows = [
        {
            "class": name,
            "count": int(counts[index]),
            **rounded({key: values[index] for key, values in per_class.items()}),
        }
        for index, name in enumerate(classes)
    ]
    return Scores({**rounded(overall), **extra, "unscored_classes": int((counts == 0).sum())}, rows)


def detector_scores(found: Found, photos: Sequence[Photo], classes: list[str], split: str) -> Scores:
    truths = truths_of(photos, classes)
    scores = score_detections(found, truths, group_ids([photo.group for photo in photos]), len(classes))
    counts = np.bincount(truths.label[~truths.ignore], minlength=len(classes))
    return _scores(scores.overall, scores.per_class, counts, classes, {f"{split}_photos": len(photos)})


def actual_classes(photos: Sequence[Photo], classes: list[str]) -> Integers:
    ids = {name: index for index, name in enumerate(classes)}
    return np.array([ids[label] for photo in photos for label, _ in labelled_regions(photo)])


def classifier_scores(probabilities: Floats, photos: Sequence[Photo], classes: list[str], split: str) -> Scores:
    from phytoscope.metrics.classification import calibration_error, score_classes  # needs torch

    actual = actual_classes(photos, classes)
    groups = group_ids([photo.group for photo in photos for _ in labelled_regions(photo)])
    scores = score_classes(actual, probabilities.argmax(1), groups, len(classes))
    overall = scores.overall | {"calibration_error": calibration_error(probabilities, actual)}
    crops = {f"{split}_crops": len(actual)} if photos[0].label is None else {}
    return _scores(
        overall, scores.per_class, scores.confusion.sum(1), classes, {f"{split}_photos": len(photos), **crops}
    )
