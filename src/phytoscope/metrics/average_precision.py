"""One class's average precision, the paper's 11-point kind and COCO's, in many resamples at once."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phytoscope.metrics.bootstrap import Floats, Integers
from phytoscope.metrics.matching import HIT, IGNORED, MISS, Outcomes

VOC_RECALLS = np.array([step / 10 for step in range(11)])  # linspace's 0.3 is above 3/10
COCO_RECALLS = np.linspace(0, 1, 101)  # as pycocotools has them
SCORES = "ap50_voc11", "ap50", "ap50_95"
Counts = NDArray[np.int32]  # a row for each resample


def _summed_precision(outcomes: Outcomes, drawn: Counts, seen: Counts, reached: Counts) -> Floats:
    """Interpolated precision, summed over the recall levels.

    `drawn` is how often each detection is drawn, `seen` how many are drawn up to and with it, and `reached[:, n]`
    how many levels n hits reach.
    """
    hit, ignored = np.flatnonzero(outcomes == HIT), outcomes == IGNORED
    if ignored.any():
        seen = seen - (drawn * ignored).cumsum(1, np.int32)
    true = drawn.take(hit, 1).cumsum(1, np.int32)
    precision = np.maximum.accumulate((true / seen.take(hit, 1).clip(1))[:, ::-1], 1)[:, ::-1]
    levels = np.diff(reached.take(true + np.arange(0, reached.size, reached.shape[1])[:, None]), prepend=0)
    total: Floats = np.einsum("rh,rh->r", precision, levels)
    return total


class Ranking:
    """Detections best first. `outcomes` has a column for VOC's rule, then one for each of COCO's IoUs.

    `groups` is each detection's group, and `objects` the number of truths in each group.
    """

    def __init__(self, outcomes: Outcomes, groups: Integers, objects: Integers) -> None:
        # Most detections miss by every rule. They are only counted, with the next one that is kept.
        kept = (outcomes != MISS).any(1)
        place = kept.cumsum() - kept
        counted = place < kept.sum()
        ones = np.ones(counted.sum(), np.int32)
        self._arrivals = sparse.csc_array((ones, (groups[counted], place[counted])), (len(objects), kept.sum()))
        self._outcomes, self._groups, self._objects = outcomes[kept].T, groups[kept], sparse.csr_array(objects)
        self.size = int(max(kept.sum(), objects.sum()))

    def scores(self, weights: Counts) -> Floats:
        """(SCORES, resamples), from how often each resample draws each group. NaN where it draws no truth."""
        drawn, seen = weights.take(self._groups, 1), np.ascontiguousarray(weights @ self._arrivals).cumsum(1, np.int32)
        truths = weights.take(self._objects.indices, 1) @ self._objects.data
        recalls = np.arange(truths.max() + 1) / truths[:, None].clip(1)

        def by_rule(rules: Outcomes, levels: Floats) -> Floats:
            reached = np.searchsorted(levels, recalls, "right").astype(np.int32)
            return np.array([_summed_precision(each, drawn, seen, reached) for each in rules]) / len(levels)

        (voc,), coco = by_rule(self._outcomes[:1], VOC_RECALLS), by_rule(self._outcomes[1:], COCO_RECALLS)
        return np.where(truths > 0, [voc, coco[0], coco.mean(0)], np.nan)
