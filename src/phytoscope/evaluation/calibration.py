"""Fitting, on validation photos, what makes a model's confidence mean something."""

import numpy as np
from scipy import optimize, special

from phytoscope.inference.model import logit
from phytoscope.metrics.bootstrap import Floats, Integers
from phytoscope.metrics.matching import HIT, IGNORED, Found, Truths, ranked_outcomes

FAMILIAR_SHARE = 0.975
SLOPES = (0.05, 10.0)
LEAST_SCORE = 0.02  # the many detections below it are never shown, and would rule the fit


def class_slope(logits: Floats, actual: Integers) -> float:
    """Temperature scaling. The targets allow for one more mistake, or a flawless small set would breed certainty."""
    doubt = 1 / (len(actual) + 2)

    def loss(slope: float) -> float:
        surprise = -special.log_softmax(logits * slope, 1)
        return float((1 - doubt) * surprise[np.arange(len(actual)), actual].mean() + doubt * surprise.mean())

    return round(float(optimize.minimize_scalar(loss, bounds=SLOPES).x), 4)


def box_slope_and_offset(found: Found, truths: Truths) -> tuple[float, float]:
    """Platt scaling of detection scores against hits."""
    found, outcomes = ranked_outcomes(found, truths)
    counted = (outcomes != IGNORED) & (found.score >= LEAST_SCORE)
    hit, logits = outcomes[counted] == HIT, logit(found.score[counted])
    if hit.all() or not hit.any():
        return 1, 0
    targets = np.where(hit, (hit.sum() + 1) / (hit.sum() + 2), 1 / ((~hit).sum() + 2))

    def loss(line: Floats) -> float:
        scaled = line[0] * logits + line[1]
        return float((np.logaddexp(0, scaled) - targets * scaled).mean())

    slope, offset = optimize.minimize(loss, [1, 0], bounds=[SLOPES, (-20, 20)]).x
    return round(float(slope), 4), round(float(offset), 4)


def unfamiliar_above(strangeness: Floats) -> float:
    return round(float(np.quantile(strangeness, FAMILIAR_SHARE, method="higher")) + 1e-4, 4)
