"""What every trunk offers."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn


class Features(NamedTuple):
    maps: list[Tensor]  # (photos, channels, rows, columns) each, finest first
    summary: Tensor  # (photos, channels): the photo as a whole, ending in the mean of the last map


class Trunk(nn.Module):
    """Takes (photos, 3, height, width) in 0..1. Its stages can be frozen from the first on."""

    mean: Tensor
    deviation: Tensor
    delicate = True  # its features serve as they are, and fine-tuning must be slow

    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(3, 1, 1))
        self.frozen_stages = 0
        self._in_eval: list[nn.Module] = []

    def stage_modules(self) -> list[nn.Module]:
        raise NotImplementedError

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation

    def evidence(self, last_map: Tensor, weights: Tensor) -> Tensor:
        """(photos, rows, columns): what each cell gives to the summary's product with `weights` (photos, channels)."""
        return (last_map * weights[:, -last_map.shape[1] :, None, None]).sum(1)

    def freeze(self, stages: int, norms: bool = False) -> None:
        """Stop the first `stages` from learning, and with `norms` every BatchNorm too."""
        self.frozen_stages = stages
        self._in_eval = self.stage_modules()[:stages]
        if norms:
            self._in_eval += [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]
        for module in [self] if self.frozen else self._in_eval:
            module.requires_grad_(False)

    @property
    def frozen(self) -> bool:
        return self.frozen_stages >= len(self.stage_modules())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._in_eval:
            module.eval()
        return self
