"""Inception-v2 (BN-Inception; Ioffe and Szegedy 2015), with the widths of TensorFlow's detection trunk.

Deviation: padding is symmetric, where TensorFlow pads one pixel more at the right and the bottom.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

# 1×1 | reduction, 3×3 | reduction, two 3×3 | projection after pooling. No 1×1 branch: the block halves the map.
WIDTHS = {
    "mixed_3b": (64, 64, 64, 64, 96, 32),
    "mixed_3c": (64, 64, 96, 64, 96, 64),
    "mixed_4a": (0, 128, 160, 64, 96, 0),
    "mixed_4b": (224, 64, 96, 96, 128, 128),
    "mixed_4c": (192, 96, 128, 96, 128, 128),
    "mixed_4d": (160, 128, 160, 128, 160, 96),
    "mixed_4e": (96, 128, 192, 160, 192, 96),
    "mixed_5a": (0, 128, 192, 192, 256, 0),
    "mixed_5b": (352, 192, 320, 160, 224, 128),
    "mixed_5c": (352, 192, 320, 192, 224, 128),
}


def unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, eps=1e-3), nn.ReLU(inplace=True))


class Mixed(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...], max_pool: bool) -> None:
        super().__init__()
        single, narrow, wide, deep_narrow, deep, pooled = widths
        stride = 1 if single else 2
        branches: list[nn.Module] = [
            nn.Sequential(unit(inputs, narrow, 1), unit(narrow, wide, 3, stride)),
            nn.Sequential(unit(inputs, deep_narrow, 1), unit(deep_narrow, deep, 3), unit(deep, deep, 3, stride)),
        ]
        if single:
            pool = nn.MaxPool2d(3, 1, 1) if max_pool else nn.AvgPool2d(3, 1, 1, count_include_pad=False)
            branches = [unit(inputs, single, 1), *branches, nn.Sequential(pool, unit(inputs, pooled, 1))]
        else:
            branches.append(nn.MaxPool2d(3, 2, 1))
        self.branches = nn.ModuleList(branches)
        self.outputs = single + wide + deep + (pooled or inputs)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self.branches], 1)


def inception_v2_stages(early_stride_16: bool) -> list[nn.Module]:
    """Five stages. SSD reads stride 16 early, at Mixed_4c; two-stage detectors read it at Mixed_4e."""
    stem = nn.Sequential(nn.Conv2d(3, 24, 7, 2, 3, groups=3, bias=False), unit(24, 64, 1))
    stages: list[nn.Module] = [stem, nn.Sequential(nn.MaxPool2d(3, 2, 1), unit(64, 64, 1), unit(64, 192, 3))]
    ends = {"mixed_3c", "mixed_4c" if early_stride_16 else "mixed_4e", "mixed_5c"}
    pending: OrderedDict[str, nn.Module] = OrderedDict(pool=nn.MaxPool2d(3, 2, 1))
    channels = 192
    for name, widths in WIDTHS.items():
        pending[name] = block = Mixed(channels, widths, max_pool=name == "mixed_5c")
        channels = block.outputs
        if name in ends:
            stages.append(nn.Sequential(pending))
            pending = OrderedDict()
    return stages
