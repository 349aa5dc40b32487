"""Saved models on PyTorch, always in full precision, so that a score does not depend on the hardware's formats."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import nn

from phytoscope.errors import UserError
from phytoscope.inference.model import Network, Outputs, joined
from phytoscope.modelfile import WEIGHTS, Card, verified
from phytoscope.training.hardware import choose_hardware
from phytoscope.training.images import pass_size


def _build(card: Card) -> nn.Module:
    module: nn.Module
    if card.kind == "detector":
        from phytoscope.detection import base, settings

        module = base.build_detector(settings.Architecture(**card.architecture), len(card.classes), card.canvas, False)
    else:
        from phytoscope.classification.base import build_classifier
        from phytoscope.classification.settings import Architecture

        module = build_classifier(Architecture(**card.architecture), len(card.classes), card.canvas, False)
    return module


def load_module(folder: Path, card: Card) -> nn.Module:
    weights = load_file(verified(folder, WEIGHTS, card))
    try:
        module = _build(card)
        module.load_state_dict(weights)
    except (AttributeError, ImportError, KeyError, RuntimeError, ValueError) as error:
        raise UserError(
            f"The weights in {folder} do not fit the network that its model.json describes "
            f"({str(error).splitlines()[0]}). Copy the model again, or upgrade phytoscope and timm."
        ) from error
    return module.eval().requires_grad_(False)


def torch_network(folder: Path, card: Card, device: str) -> Network:
    chosen = choose_hardware(device).device
    module = load_module(folder, card).to(chosen)

    @torch.inference_mode()
    def run(images: NDArray[np.uint8]) -> Outputs:
        batch = torch.from_numpy(images)
        passes = (module(some.to(chosen)) for some in batch.split(pass_size(batch, chosen)))
        return joined([{name: value.cpu().numpy() for name, value in outputs.items()} for outputs in passes])

    return run
