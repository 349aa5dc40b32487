"""The apple paper's deep baselines, with the filter counts of its Table 3. docs/apple-paper.md lists what is ours."""

import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.classification.base import LayerStack, convolution, dense
from phytoscope.classification.settings import Architecture
from phytoscope.training.dropout import MapDropout


def normalised(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs, padding=1), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(normalised(32, 64), normalised(64, 32))

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = features + self.layers(features)
        return summed


class Fire(nn.Module):
    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.squeeze = convolution(inputs, filters, 1)
        self.narrow, self.wide = convolution(filters, filters, 1), convolution(filters, filters, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        squeezed = self.squeeze(features)
        return torch.cat([self.narrow(squeezed), self.wide(squeezed)], 1)


class PlainCnn(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        layers = [convolution(3, 32), nn.MaxPool2d(2), convolution(32, 64), nn.MaxPool2d(2)]
        super().__init__(layers, [dense(128), nn.Dropout(architecture.dropout)], classes, canvas)


class SmallResNet(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        layers = [normalised(3, 32), Residual(), nn.MaxPool2d(2), Residual(), nn.MaxPool2d(2), Residual()]
        super().__init__([*layers, nn.AdaptiveAvgPool2d(1)], [nn.Dropout(architecture.dropout)], classes, canvas)


class SmallSqueezeNet(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        pool = nn.MaxPool2d(2)
        layers = [Fire(3, 128), pool, Fire(256, 64), pool, Fire(128, 32), pool]
        super().__init__(layers, [nn.Dropout(architecture.dropout)], classes, canvas)


class MiniVggNet(LayerStack):
    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        between = [nn.MaxPool2d(2), MapDropout(architecture.dropout)]
        layers = [
            normalised(3, 128),
            normalised(128, 128),
            *between,
            normalised(128, 64),
            normalised(64, 64),
            *between,
        ]
        super().__init__(layers, [dense(512), nn.BatchNorm1d(512), nn.Dropout(0.5)], classes, canvas)
