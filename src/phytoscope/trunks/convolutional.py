"""A convolutional network cut into stages, each ending in the last map of one resolution."""

from typing import Any

from timm.models import FeatureListNet
from torch import Tensor, nn

from phytoscope.trunks.base import Features, Trunk


class ConvolutionalTrunk(Trunk):
    delicate = False

    def __init__(self, stages: list[nn.Module], mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__(mean, deviation)
        self.stages = nn.ModuleList(stages)

    def stage_modules(self) -> list[nn.Module]:
        return list(self.stages)

    def maps(self, images: Tensor, stages: int | None = None) -> list[Tensor]:
        """The output of each of the first `stages`; of all but the last with -1."""
        maps = [self.normalise(images)]
        for stage in self.stage_modules()[:stages]:
            maps.append(stage(maps[-1]))
        return maps[1:]

    def forward(self, images: Tensor) -> Features:
        maps = self.maps(images)[-3:]  # strides 8, 16 and 32
        return Features(maps, maps[-1].mean((2, 3)))


def stages_of(network: Any) -> list[nn.Module]:
    """Cut a timm network where it reports a feature map."""
    taps = [tap["module"] for tap in network.feature_info]
    layers = FeatureListNet(network, tuple(range(len(taps))), flatten_sequential=any("." in tap for tap in taps))
    stages: list[nn.Module] = []
    pending = nn.Sequential()
    for name, layer in layers.items():
        pending.add_module(name, layer)
        if name in layers.return_layers:
            stages.append(pending)
            pending = nn.Sequential()
    return stages
