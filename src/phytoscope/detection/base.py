"""What every detector offers, and the one post-processor."""

from importlib import import_module
from typing import NamedTuple

import torch
from torch import Tensor, nn

from phytoscope.canvas import Canvas
from phytoscope.detection.boxes import Truth, clip, scale, suppress, take
from phytoscope.detection.settings import Architecture
from phytoscope.methods import own_model
from phytoscope.training.familiar import Familiar
from phytoscope.training.images import as_float
from phytoscope.trunks.base import Features, Trunk

CANDIDATES_PER_DETECTION = 10


class Detections(NamedTuple):
    """Best first. An empty place scores 0."""

    boxes: Tensor  # (photos, detections, 4), in fractions of the photo
    scores: Tensor  # (photos, detections)
    labels: Tensor  # (photos, detections)


class Detector(nn.Module):
    """A layer whose outputs go class by class has `per_class` in its name, and `background` too if that comes first.

    `start_from` matches their classes by it.
    """

    capturable = True

    def __init__(self, trunk: Trunk, architecture: Architecture, canvas: Canvas) -> None:
        super().__init__()
        self.trunk, self.architecture, self.canvas = trunk, architecture, canvas
        with torch.no_grad():
            self.probe = self.eval().features(torch.zeros(1, 3, canvas.height, canvas.width))  # for its shapes
        self.familiar = Familiar(self.probe.summary.shape[1])

    def features(self, images: Tensor) -> Features:
        features: Features = self.trunk(images)
        return features

    def losses(self, features: Features, truth: Truth) -> dict[str, Tensor]:
        raise NotImplementedError

    def candidates(self, features: Features) -> tuple[Tensor, Tensor]:
        """Boxes (photos, candidates, classes or 1, 4) and their scores (photos, candidates, classes)."""
        raise NotImplementedError

    def detect(self, features: Features) -> Detections:
        boxes, scores = self.candidates(features)
        classes, count = scores.shape[2], int(self.architecture.max_detections)
        scores, best = scores.flatten(1).topk(min(CANDIDATES_PER_DETECTION * count, scores.shape[1] * classes))
        boxes = clip(take(boxes.flatten(1, 2), best if boxes.shape[2] == classes else best // classes), self.canvas)
        labels = best % classes
        scores = scores * (boxes[..., 2:] - boxes[..., :2] > 0.1).all(-1)
        scores, kept = suppress(boxes, scores, labels, self.architecture.nms_iou, count)
        fractions = scale(take(boxes, kept), 1 / self.canvas.width, 1 / self.canvas.height).clamp(max=1)
        return Detections(fractions, scores, labels.gather(1, kept))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Takes bytes of shape (photos, height, width, 3)."""
        features = self.features(as_float(images))
        return {**self.detect(features)._asdict(), "strangeness": self.familiar(features.summary)}


def build_detector(architecture: Architecture, classes: int, canvas: Canvas, pretrained: bool) -> Detector:
    name, source = architecture.architecture, architecture.source
    network = own_model("detector", name, source) if source else import_module(f"phytoscope.detection.{name}").Model
    detector: Detector = network(architecture, classes, canvas, pretrained)
    return detector.to(memory_format=torch.channels_last)
