"""Intervals from resampling whole groups, because photos of one leaf succeed and fail together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phytoscope.metrics.repeats import Z

RESAMPLES = 1000
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def group_ids(groups: Sequence[str]) -> Integers:
    return np.unique(groups, return_inverse=True)[1]


def resample(groups: int) -> Floats:
    """(groups, 1 + RESAMPLES): how often each group is drawn. The first column is the data as they are."""
    draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
    return np.column_stack([np.ones(groups), draws.T])


def wilson(share: float, count: int) -> tuple[float, float]:
    centre, spread = (
        share + Z**2 / (2 * count),
        Z * np.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)),
    )
    return max(0, (centre - spread) / (1 + Z**2 / count)), min(1, (centre + spread) / (1 + Z**2 / count))


def with_interval(name: str, values: Floats, examples: int) -> dict[str, float]:
    """A score and its 95% interval, from its value under each column of `resample`.

    The percentiles alone flatter twice, so they are widened. With no mistakes to resample they claim certainty,
    where Wilson's interval does not; and a weak class of one group is often not drawn, which only lifts a mean.
    """
    score = float(values[0])
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    least, most = wilson(score, examples)
    low = max(0, min(low, least, score - Z * np.nanstd(values[1:])))
    return {name: score, f"{name}_low": float(low), f"{name}_high": float(max(high, most))}


def ratio(numerator: Floats, denominator: Floats, empty: float = np.nan) -> Floats:
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    shares: Floats = np.divide(numerator, denominator, out=np.full(shape, empty, float), where=denominator > 0)
    return shares


def mean_of_known(values: Floats) -> Floats:
    """The mean over the first axis, of the classes that can be scored."""
    return ratio(np.nansum(values, 0), np.isfinite(values).sum(0))
