"""Intervals from resampling whole groups, because photos of one leaf succeed and fail together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def group_ids(groups: Sequence[str]) -> Integers:
    return np.unique(groups, return_inverse=True)[1]


def resample(groups: int) -> Floats:
    """(groups, 1 + RESAMPLES): how often each group is drawn. The first column is the data as they are."""
    draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
    return np.column_stack([np.ones(groups), draws.T])


def with_interval(name: str, values: Floats) -> dict[str, float]:
    """A score and its 95% percentile interval, from its value under each column of `resample`."""
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}


def ratio(numerator: Floats, denominator: Floats, empty: float = np.nan) -> Floats:
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    shares: Floats = np.divide(numerator, denominator, out=np.full(shape, empty, float), where=denominator > 0)
    return shares


def mean_of_known(values: Floats) -> Floats:
    """The mean over the first axis, of the classes that can be scored."""
    return ratio(np.nansum(values, 0), np.isfinite(values).sum(0))
