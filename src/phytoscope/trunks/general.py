"""Any other timm network, as a trunk of one stage."""

import math
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from phytoscope.trunks.base import Features, Trunk


class GeneralTrunk(Trunk):
    def __init__(self, network: Any, mean: tuple[float, ...], deviation: tuple[float, ...], resized: bool) -> None:
        super().__init__(mean, deviation)
        self.network = network
        published = network.pretrained_cfg
        self.size = published["input_size"][1:] if resized and published.get("fixed_input_size") else None

    def stage_modules(self) -> list[nn.Module]:
        return [self.network]

    def _last_map(self, images: Tensor) -> Tensor:
        last: Tensor = self.network.forward_features(images)
        if last.dim() == 3:  # tokens, of which the last make a square
            side = math.isqrt(last.shape[1])
            last = last[:, -(side**2) :].unflatten(1, (side, side))
        return last.permute(0, 3, 1, 2) if last.shape[3] == self.network.num_features else last

    def forward(self, images: Tensor) -> Features:
        images = self.normalise(F.interpolate(images, self.size, mode="bilinear") if self.size else images)
        if hasattr(self.network, "forward_intermediates"):
            every = self.network.forward_intermediates(images, intermediates_only=True)
            maps = list({int(each.shape[2]): each for each in every}.values())[-3:]  # the last of each resolution
        else:
            maps = [self._last_map(images)]
        return Features(maps, maps[-1].mean((2, 3)))
