"""The apple paper's two networks (its Table 1), and the attention that it proposes as future work."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.classification.base import LayerStack, convolution, dense
from phytoscope.classification.settings import Architecture
from phytoscope.training.dropout import MapDropout

CHANNELS = (3, 128, 64, 64, 32, 32)
ATTENDED_SHARE = 0.25


class Attention(nn.Module):
    """Weighs each cell of a map. Hard attention keeps the best quarter, and learns through the soft weights."""

    def __init__(self, channels: int, hard: bool) -> None:
        super().__init__()
        self.score, self.hard = nn.Conv2d(channels, 1, 1), hard

    def forward(self, features: Tensor) -> Tensor:
        scores = self.score(features).flatten(1)
        weights = scores.softmax(1) * scores.shape[1]
        if self.hard:
            best = scores.topk(max(1, round(ATTENDED_SHARE * scores.shape[1]))).indices
            weights = torch.zeros_like(weights).scatter(1, best, 1) + (weights - weights.detach())
        attended: Tensor = features * weights.view_as(features[:, :1])
        return attended


def attention(kind: str) -> list[nn.Module]:
    return [] if kind == "none" else [Attention(CHANNELS[-1], hard=kind == "hard")]


class Dcnn350(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        layers = [layer for pair in pairwise(CHANNELS) for layer in (convolution(*pair), nn.MaxPool2d(2))]
        drop = nn.Dropout(architecture.dropout)
        super().__init__([*layers, *attention(architecture.attention)], [drop, dense(256), drop], classes, canvas)


class Dcnn32(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        first, second, third, fourth, fifth = (convolution(*pair) for pair in pairwise(CHANNELS))
        drop, pool = MapDropout(architecture.dropout), nn.MaxPool2d(2)
        layers = [
            first,
            second,
            drop,
            third,
            fourth,
            pool,
            drop,
            fifth,
            pool,
            *attention(architecture.attention),
            drop,
        ]
        super().__init__(layers, [dense(256), drop, dense(128)], classes, canvas)
