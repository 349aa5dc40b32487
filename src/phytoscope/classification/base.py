"""What every classifier offers."""

from importlib import import_module

import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.classification.settings import NETWORKS, Architecture
from phytoscope.methods import own_model
from phytoscope.training.familiar import Familiar
from phytoscope.training.images import as_float
from phytoscope.trunks.base import Trunk


class Classifier(nn.Module):
    """`embed` turns images in 0..1 into (photos, channels), and `per_class` turns those into logits."""

    per_class: nn.Module
    familiar: Familiar

    @property
    def transferred(self) -> Trunk | None:
        """The part that may be pretrained."""
        return None

    @property
    def embedding_is_fixed(self) -> bool:
        """Whether training leaves `embed` alone, so that it can be computed once."""
        return False

    def embed(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def classify(self, embeddings: Tensor) -> Tensor:
        logits: Tensor = self.per_class(embeddings)
        return logits.float()

    def judge(self, embeddings: Tensor) -> dict[str, Tensor]:
        return {"logits": self.classify(embeddings), "strangeness": self.familiar(embeddings).float()}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Takes bytes of shape (photos, height, width, 3)."""
        return self.judge(self.embed(as_float(images)))


class LayerStack(Classifier):
    """Convolutions, then dense layers, initialised as Keras does."""

    def __init__(self, convolutions: list[nn.Module], dense: list[nn.Module], classes: int, canvas: Canvas) -> None:
        super().__init__()
        self.convolutions, self.dense = nn.Sequential(*convolutions), nn.Sequential(nn.Flatten(), *dense)
        with torch.no_grad():
            channels = self.eval().embed(torch.zeros(1, 3, canvas.height, canvas.width)).shape[1]
        self.per_class, self.familiar = nn.Linear(channels, classes), Familiar(channels)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def embed(self, images: Tensor) -> Tensor:
        embeddings: Tensor = self.dense(self.convolutions(images))
        return embeddings


def convolution(inputs: int, outputs: int, kernel: int = 3, padding: int = 0) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=padding), nn.ReLU(inplace=True))


def dense(outputs: int) -> nn.Module:
    return nn.Sequential(nn.LazyLinear(outputs), nn.ReLU(inplace=True))


def build_classifier(architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> Classifier:
    if architecture.source:
        network = own_model("classifier", architecture.architecture, architecture.source)
    else:
        module, name = NETWORKS[architecture.architecture]
        network = getattr(import_module(f"phytoscope.classification.{module}"), name)
    classifier: Classifier = network(architecture, classes, canvas, pretrained)
    return classifier.to(memory_format=torch.channels_last)
