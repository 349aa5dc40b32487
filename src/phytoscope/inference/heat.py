"""Where in a photo a classifier found the evidence for its answer."""

import numpy as np
from numpy.typing import NDArray

from phytoscope.inference.model import Model, Outputs

GRID = 6
HOT_SHARE = 0.25  # of the cells; any more, and noise colours the background


def _by_covering(model: Model, image: NDArray[np.uint8], logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much the winning class's lead falls when each cell is covered with the photo's mean colour."""
    rows, columns = (np.arange(side) * GRID // side for side in image.shape[:2])
    cells, cover = rows[:, None] * GRID + columns, image.mean((0, 1)).astype(np.uint8)
    covered = model.run([np.where(cells[..., None] == cell, cover, image) for cell in range(GRID**2)])["logits"]
    fall = logits - covered
    lead: NDArray[np.float32] = fall[:, logits.argmax()] - fall.mean(1)
    return lead.reshape(GRID, GRID)


def heat_map(model: Model, image: NDArray[np.uint8], outputs: Outputs) -> list[list[float]]:
    """Rows of values from 0 to 1, given the model's outputs for this one image."""
    evidence = outputs["heat"] if "heat" in outputs else _by_covering(model, image, outputs["logits"])
    above = (evidence.astype(float) - np.quantile(evidence, 1 - HOT_SHARE)).clip(0)
    heat: list[list[float]] = (above / max(above.max(), 1e-12)).round(2).tolist()
    return heat
