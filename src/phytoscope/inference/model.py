"""A saved or exported model as a function of arrays. Only a saved one needs torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phytoscope.modelfile import Card, read_card

Outputs = dict[str, NDArray[Any]]
Network = Callable[[NDArray[np.uint8]], Outputs]


@dataclass(frozen=True)
class Model:
    """Gives `strangeness`, and `boxes`, `scores` and `labels` (detectors) or `logits` and perhaps `heat`."""

    card: Card
    network: Network

    def run(self, images: Sequence[NDArray[np.uint8]]) -> Outputs:
        """Outputs for one or more images of the card's canvas."""
        return self.network(np.stack(images))


def load_model(folder: Path, device: str = "auto") -> Model:
    card = read_card(folder)
    if card.exported:
        from phytoscope.inference.onnx_network import onnx_network

        return Model(card, onnx_network(folder, card))
    from phytoscope.inference.torch_network import torch_network

    return Model(card, torch_network(folder, card, device))


def joined(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    odds = np.exp(logits.astype(float) - logits.max(-1, keepdims=True))
    probabilities: NDArray[np.float64] = odds / odds.sum(-1, keepdims=True)
    return probabilities


def logit(scores: NDArray[Any]) -> NDArray[np.float64]:
    clipped = scores.astype(float).clip(1e-12, 1 - 1e-9)
    logits: NDArray[np.float64] = np.log(clipped / (1 - clipped))
    return logits


def class_probabilities(card: Card, logits: NDArray[Any]) -> NDArray[np.float64]:
    return softmax(logits * card.calibration[0])


def box_confidences(card: Card, scores: NDArray[Any]) -> NDArray[np.float64]:
    """The chance that each detection is right. The order of scores is kept, and with it the AP."""
    slope, offset = card.calibration
    return np.where(scores > 0, 1 / (1 + np.exp(-slope * logit(scores) - offset)), 0)
