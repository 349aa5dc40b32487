"""Which detections are hits, by VOC's rule and by COCO's, for all photos at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phytoscope.metrics.bootstrap import Floats, Integers

MISS, HIT, IGNORED = 0, 1, 2
COCO_IOUS = np.linspace(0.5, 0.95, 10)
Outcomes = NDArray[np.int8]


class Truths(NamedTuple):
    photo: Integers
    label: Integers
    xyxy: Floats
    ignore: NDArray[np.bool_]
    crowd: NDArray[np.bool_]


class Found(NamedTuple):
    photo: Integers
    label: Integers
    xyxy: Floats
    score: Floats

    def best_first(self) -> "Found":
        order = np.argsort(-self.score, kind="stable")
        return Found(self.photo[order], self.label[order], self.xyxy[order], self.score[order])


class Pairs(NamedTuple):
    """Detections and truths of one photo and class that overlap by at least a half, in detection order."""

    found: Integers
    truth: Integers
    iou: Floats


def _starts(sorted_ids: Integers) -> Integers:
    return np.flatnonzero(np.diff(sorted_ids, prepend=-1))


def overlapping(found: Found, truths: Truths) -> Pairs:
    classes = 1 + max(found.label.max(initial=0), truths.label.max(initial=0))
    truth_keys, found_keys = truths.photo * classes + truths.label, found.photo * classes + found.label
    order = np.argsort(truth_keys, kind="stable")
    first, end = (np.searchsorted(truth_keys[order], found_keys, side) for side in ("left", "right"))
    counts = end - first
    left = np.repeat(np.arange(len(counts)), counts)
    right = order[np.arange(len(left)) + np.repeat(first - (counts.cumsum() - counts), counts)]

    # Most pairs of a crowded photo lie side by side, which one axis shows at a fraction of the memory.
    near = (found.xyxy[left, 0] < truths.xyxy[right, 2]) & (found.xyxy[left, 2] > truths.xyxy[right, 0])
    left, right = left[near], right[near]
    a, b = found.xyxy[left], truths.xyxy[right]
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(1)
    own, other = (a[:, 2:] - a[:, :2]).prod(1), (b[:, 2:] - b[:, :2]).prod(1)
    iou = shared / np.where(truths.crowd[right], own, own + other - shared).clip(1e-12)
    close = iou >= 0.5
    return Pairs(left[close], right[close], iou[close])


def voc_outcomes(found: Found, truths: Truths, pairs: Pairs) -> Outcomes:
    """A detection tries only its closest truth, and misses if a better-scored one took it. `found` is best first."""
    order = np.lexsort((-pairs.iou, pairs.found))
    closest = order[_starts(pairs.found[order])]
    detection, truth = pairs.found[closest], pairs.truth[closest]
    outcomes = np.full(len(found.score), MISS, np.int8)
    outcomes[detection[np.unique(truth, return_index=True)[1]]] = HIT
    outcomes[detection[truths.ignore[truth]]] = IGNORED
    return outcomes


def ranked_outcomes(found: Found, truths: Truths) -> tuple[Found, Outcomes]:
    """Detections best first, with their outcomes by VOC's rule."""
    found = found.best_first()
    outcomes = voc_outcomes(found, truths, overlapping(found, truths))
    return found, outcomes


def coco_outcomes(found: Found, truths: Truths, pairs: Pairs) -> Outcomes:
    """(detections, COCO_IOUS). A detection takes its closest free truth, an ignored one only for want of another.

    Each round serves the next detection of every photo, so the loop is as long as the most crowded photo.
    """
    outcomes = np.full((len(found.score), len(COCO_IOUS)), MISS, np.int8)
    taken = np.zeros((len(truths.photo), len(COCO_IOUS)), bool)
    detections, of_pair = np.unique(pairs.found, return_inverse=True)
    by_photo = np.argsort(found.photo[detections], kind="stable")
    photos = found.photo[detections][by_photo]
    turn = np.empty(len(detections), np.int64)
    turn[by_photo] = np.arange(len(photos)) - np.searchsorted(photos, photos)

    order = np.lexsort((pairs.iou, ~truths.ignore[pairs.truth], pairs.found, turn[of_pair]))  # the favourite last
    for round_ in np.split(order, _starts(turn[of_pair][order]))[1:]:
        detection, truth, iou = pairs.found[round_], pairs.truth[round_], pairs.iou[round_]
        free = (iou[:, None] >= COCO_IOUS) & (~taken[truth] | truths.crowd[truth, None])
        choice = np.maximum.reduceat(np.where(free, np.arange(len(round_))[:, None], -1), _starts(detection))
        pair, threshold = choice[choice >= 0], np.nonzero(choice >= 0)[1]
        taken[truth[pair], threshold] = True
        outcomes[detection[pair], threshold] = np.where(truths.ignore[truth[pair]], IGNORED, HIT)
    return outcomes
