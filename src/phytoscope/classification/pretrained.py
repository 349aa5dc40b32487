"""A linear head on a pretrained trunk's summary of the photo."""

import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.classification.base import Classifier
from phytoscope.classification.settings import Architecture
from phytoscope.training.familiar import Familiar
from phytoscope.training.images import as_float
from phytoscope.trunks.base import Trunk
from phytoscope.trunks.build import build_trunk


class Pretrained(Classifier):
    per_class: nn.Linear

    def __init__(self, architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> None:
        super().__init__()
        self.trunk = build_trunk(str(architecture.trunk), canvas, pretrained, last_only=architecture.features == "last")
        with torch.no_grad():
            channels = self.eval().embed(torch.zeros(1, 3, canvas.height, canvas.width)).shape[1]
        self.standardise = nn.BatchNorm1d(channels, affine=False)
        self.dropout = nn.Dropout(architecture.dropout)
        self.per_class, self.familiar = nn.Linear(channels, classes), Familiar(channels)
        # Adam moves each weight about equally, so a wide layer would otherwise overshoot at the same rate.
        self.gain = 8 / channels**0.5
        for weight in self.per_class.parameters():
            nn.init.zeros_(weight)

    @property
    def transferred(self) -> Trunk:
        return self.trunk

    @property
    def embedding_is_fixed(self) -> bool:
        return self.trunk.frozen

    def embed(self, images: Tensor) -> Tensor:
        summary: Tensor = self.trunk(images).summary
        return summary

    def classify(self, embeddings: Tensor) -> Tensor:
        return super().classify(self.dropout(self.standardise(embeddings)) * self.gain)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Adds `heat` (photos, rows, columns): what each cell of the last map gives to the winning class."""
        maps, summary = self.trunk(as_float(images))
        outputs = self.judge(summary)
        variance = self.standardise.get_buffer("running_var")
        weights = (self.per_class.weight - self.per_class.weight.mean(0)) / (variance + self.standardise.eps).sqrt()
        return {**outputs, "heat": self.trunk.evidence(maps[-1], weights[outputs["logits"].argmax(1)])}
