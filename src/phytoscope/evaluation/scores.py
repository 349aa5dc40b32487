"""Scores as they are written down: the headline figures, a row per class, and figures per farm or other column."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phytoscope.canvas import labelled_regions
from phytoscope.evaluation.running import truths_of
from phytoscope.metrics.bootstrap import Floats, Integers, group_ids
from phytoscope.metrics.classification import calibration_error, score_classes
from phytoscope.metrics.detection import score_detections
from phytoscope.metrics.matching import Found
from phytoscope.modelfile import HEADLINE
from phytoscope.outputs import write_json
from phytoscope.store import Photo, Provenance, numbered

DIGITS = 6
MOST_VALUES = 50  # a column with more is a measurement or a name
Metadata = dict[str, dict[str, str]]  # by column, then by file


class Answers(NamedTuple):
    """A classifier's, one per labelled photo or box."""

    label: Integers
    confidence: Floats

    @classmethod
    def of(cls, probabilities: Floats) -> "Answers":
        return cls(probabilities.argmax(1), probabilities.max(1))


@dataclass(frozen=True)
class Scores:
    headline: dict[str, Any]
    per_class: list[dict[str, Any]]  # a class without truth has None for its scores
    resampled: Floats  # the first score under each resample of the groups


def rounded(figures: dict[str, float]) -> dict[str, float | None]:
    return {name: round(float(value), DIGITS) if np.isfinite(value) else None for name, value in figures.items()}


def labelled(headline: dict[str, Any], provenance: Provenance, boxes: bool) -> dict[str, Any]:
    """A score never travels without saying what it was measured on."""
    marks = {"data": f"{provenance.source} (drawn)" if provenance.drawn else provenance.source}
    return headline | marks | ({"boxes": "derived"} if boxes and provenance.derived_boxes else {})


def _rows(per_class: dict[str, Floats], counts: Integers, classes: list[str]) -> list[dict[str, Any]]:
    return [
        {"class": name, "count": int(counts[index]), **rounded({key: each[index] for key, each in per_class.items()})}
        for index, name in enumerate(classes)
    ]


def _detector_scores(found: Found, photos: Sequence[Photo], classes: list[str], split: str) -> Scores:
    truths = truths_of(photos, classes)
    scores = score_detections(found, truths, group_ids([photo.group for photo in photos]), len(classes))
    counts = np.bincount(truths.label[~truths.ignore], minlength=len(classes))
    sizes = {f"{split}_photos": len(photos), "unscored_classes": int((counts == 0).sum())}
    return Scores(rounded(scores.overall) | sizes, _rows(scores.per_class, counts, classes), scores.resampled)


def _classifier_scores(answers: Answers, photos: Sequence[Photo], classes: list[str], split: str) -> Scores:
    ids = numbered(classes)
    actual = np.array([ids[label] for photo in photos for label, _ in labelled_regions(photo)])
    groups = group_ids([photo.group for photo in photos for _ in labelled_regions(photo)])
    scores = score_classes(actual, answers.label, groups, len(classes))
    overall = scores.overall | {"calibration_error": calibration_error(answers.confidence, answers.label == actual)}
    counts = scores.confusion.sum(1)
    sizes = {f"{split}_photos": len(photos)} | ({f"{split}_crops": len(actual)} if photos[0].label is None else {})
    sizes["unscored_classes"] = int((counts == 0).sum())
    return Scores(rounded(overall) | sizes, _rows(scores.per_class, counts, classes), scores.resampled)


def _breakdown(
    score: Callable[[list[int]], Scores], photos: Sequence[Photo], metadata: Metadata, keys: list[str]
) -> dict[str, Any]:
    columns = {}
    for column, values in metadata.items():
        rows = defaultdict(list)
        for row, photo in enumerate(photos):
            if photo.file in values:
                rows[values[photo.file]].append(row)
        if 0 < len(rows) <= MOST_VALUES and len(set(values.values())) <= len(values) / 2:
            scorable = (value for value in sorted(rows) if any(labelled_regions(photos[row]) for row in rows[value]))
            parts = {value: score(rows[value]).headline for value in scorable}
            columns[column] = {value: {key: part[key] for key in keys} for value, part in parts.items()}
    return columns


def score(
    predicted: Found | Answers,
    photos: Sequence[Photo],
    classes: list[str],
    split: str,
    metadata: Metadata | None = None,
) -> Scores:
    detects = isinstance(predicted, Found)
    owners = np.repeat(np.arange(len(photos)), [len(labelled_regions(photo)) for photo in photos])

    def of_rows(rows: list[int]) -> Scores:
        some = [photos[row] for row in rows]
        if isinstance(predicted, Answers):
            answers = Answers._make(column[np.isin(owners, rows)] for column in predicted)
            return _classifier_scores(answers, some, classes, split)
        found = Found._make(column[np.isin(predicted.photo, rows)] for column in predicted)
        return _detector_scores(found._replace(photo=np.searchsorted(rows, found.photo)), some, classes, split)

    scores, name = of_rows(list(range(len(photos)))), HEADLINE["detector" if detects else "classifier"]
    if columns := _breakdown(of_rows, photos, metadata or {}, [name, f"{name}_low", f"{name}_high", f"{split}_photos"]):
        scores.headline["by"] = columns
    return scores


def write_resampled(path: Path, scores: Scores, photos: Sequence[Photo]) -> None:
    """Models scored on the same photos get the same resamples, so these can be subtracted one from another."""
    which = hashlib.sha256(repr([(photo.key, photo.group) for photo in photos]).encode()).hexdigest()
    values = [round(value, DIGITS) if np.isfinite(value) else None for value in scores.resampled.tolist()]
    write_json(path, {"photos": which, "scores": values})
