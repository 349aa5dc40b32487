"""A vision transformer as a trunk."""

from typing import Any

import torch
from torch import Tensor, nn

from phytoscope.trunks.base import Features, Trunk


class TransformerTrunk(Trunk):
    """Each block is a stage. Its one map joins two depths, as the last block alone forgets edges and texture."""

    def __init__(self, network: Any, mean: tuple[float, ...], deviation: tuple[float, ...], last_only: bool) -> None:
        super().__init__(mean, deviation)
        self.network = network
        self.quarters = (4,) if last_only else (1, 2, 3, 4)

    def stage_modules(self) -> list[nn.Module]:
        first, *later = self.network.blocks
        return [nn.ModuleList([self.network.patch_embed, first]), *later]

    def freeze(self, stages: int, norms: bool = False) -> None:
        super().freeze(stages, norms)
        for embedding in self.network.parameters(recurse=False):
            embedding.requires_grad_(not stages)

    def evidence(self, last_map: Tensor, weights: Tensor) -> Tensor:
        squares = (last_map - last_map.mean((2, 3), keepdim=True)).square()
        shares_of_spread = squares / (squares.mean((2, 3), keepdim=True) + 1e-6).sqrt()
        return super().evidence(last_map, weights) + super().evidence(shares_of_spread, weights.chunk(3, 1)[1])

    def forward(self, images: Tensor) -> Features:
        depth = len(self.network.blocks)
        taps = self.network.forward_intermediates(
            self.normalise(images),
            [depth * quarter // 4 - 1 for quarter in self.quarters],
            norm=True,
            return_prefix_tokens=True,
            intermediates_only=True,
        )
        maps = [patches for patches, _ in taps]
        # A lesion covers few patches, so it shows in their spread more than in their mean.
        spreads = [(patches.var((2, 3), correction=0) + 1e-6).sqrt() for patches in maps]
        summary = [*(tokens[:, 0] for _, tokens in taps), *spreads, *(patches.mean((2, 3)) for patches in maps)]
        return Features([torch.cat(maps[-2:], 1)], torch.cat(summary, 1))
