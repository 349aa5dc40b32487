"""Intervals over repeated measurements: folds or seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import special

Z = 1.959964


def mean_intervals(values: Sequence[float]) -> dict[str, float]:
    """The mean of repeated measurements, with the apple paper's 95% z and t intervals."""
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))
    t = float(special.stdtrit(len(values) - 1, 0.975))
    return {
        "mean": mean,
        "z_low": mean - Z * error,
        "z_high": mean + Z * error,
        "t_low": mean - t * error,
        "t_high": mean + t * error,
    }
