"""Transfer learning: where weights start, which stay frozen, and how fast the others move."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed  # type: ignore[attr-defined]
from torch import Tensor, nn

from phytoscope.errors import UserError
from phytoscope.modelfile import WEIGHTS, read_card, verified
from phytoscope.training.settings import Start, Training
from phytoscope.trunks.base import Trunk
from phytoscope.trunks.transformer import TransformerTrunk


def freeze(trunk: Trunk, settings: Training) -> None:
    """`auto` freezes the first half of a convolutional trunk, and all of any other."""
    if not settings.transfers:
        return
    count = len(trunk.stage_modules())
    stages = settings.frozen_stages
    if stages == "auto":
        stages = "all" if trunk.delicate else count // 2
    trunk.freeze(count if stages == "all" else stages, settings.frozen_norm)


def rated_parameters(model: nn.Module, trunk: Trunk | None, settings: Training) -> list[tuple[nn.Parameter, float]]:
    """Each parameter's share of the learning rate: less in the trunk, and less again in each earlier stage."""
    shares: dict[nn.Parameter, float] = {}
    if trunk is not None and settings.transfers:
        auto_rate, auto_decay = (0.03, 0.85) if trunk.delicate else (0.5, 1.0)
        rate = auto_rate if settings.trunk_rate == "auto" else settings.trunk_rate
        decay = auto_decay if settings.layer_decay == "auto" else settings.layer_decay
        shares = dict.fromkeys(trunk.parameters(), rate)
        for depth, stage in enumerate(reversed(trunk.stage_modules())):
            shares.update(dict.fromkeys(stage.parameters(), rate * decay**depth))
    return [(weight, shares.get(weight, 1.0)) for weight in model.parameters()]


def _carry_classes(saved: Tensor, fresh: Tensor, saved_classes: list[str], classes: list[str]) -> Tensor:
    """A layer with an equal share of rows for each class, in which known classes keep what they learned."""
    if saved.shape != (len(fresh) // len(classes) * len(saved_classes), *fresh.shape[1:]):
        return fresh
    known = dict(zip(saved_classes, saved.chunk(len(saved_classes)), strict=True))
    return torch.cat([known.get(name, rows) for name, rows in zip(classes, fresh.chunk(len(classes)), strict=True)])


def start_from(model: nn.Module, start: Start, classes: list[str]) -> None:
    """Load a saved model, or a file of its trunk's weights. Classes are matched by name; new ones start afresh."""
    path = Path(start.path)
    state = model.state_dict()
    if path.is_dir():
        card = read_card(path)
        saved, saved_classes = load_file(verified(path, WEIGHTS, card)), card.classes
    else:
        try:
            saved, saved_classes = (
                {f"trunk.{name}": value for name, value in load_file(path).items()},
                classes,
            )
        except SafetensorError as error:
            raise UserError(f"{path} is not a safetensors file. Save the trunk's weights as one.") from error

    for name, fresh in state.items():
        value = saved.get(name)
        if value is not None and name.endswith("pos_embed") and isinstance(model.trunk, TransformerTrunk):
            state[name] = _resample_positions(value, model, card.canvas if path.is_dir() else None)
        elif value is not None and "per_class" in name and value.dim():
            background = [""] * ("background" in name)
            state[name] = _carry_classes(value, fresh, background + saved_classes, background + classes)
        elif value is not None and value.shape == fresh.shape:
            state[name] = value
        elif name.startswith("trunk.") and name not in ("trunk.mean", "trunk.deviation"):
            raise UserError(f"{path} has no weights that fit {name}. Use the trunk that it was trained with.")
    model.load_state_dict(state)


def _resample_positions(saved: Tensor, model: nn.Module, canvas: tuple[int, int] | None) -> Tensor:
    """A transformer's position embedding, learned at another image size."""
    network: Any = model.get_submodule("trunk.network")
    patch = network.patch_embed.patch_size[0]
    resampled: Tensor = resample_abs_pos_embed(
        saved,
        network.patch_embed.grid_size,
        [canvas[1] // patch, canvas[0] // patch] if canvas else None,
        0 if network.no_embed_class else network.num_prefix_tokens,
    )
    return resampled
