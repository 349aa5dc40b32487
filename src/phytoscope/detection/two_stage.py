"""The proposal network and the losses that Faster R-CNN and R-FCN share.

Regions are (photos, regions, 4). In the second stage class 0 is the background, and box codes are per class.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from phytoscope.canvas import Canvas
from phytoscope.detection.base import Detector
from phytoscope.detection.boxes import (
    IGNORED,
    BoxCoder,
    Truth,
    anchor_grid,
    clip,
    match,
    per_anchor,
    sample,
    suppress,
    take,
)
from phytoscope.detection.settings import Architecture
from phytoscope.errors import UserError
from phytoscope.trunks.base import Features, Trunk
from phytoscope.trunks.convolutional import ConvolutionalTrunk

CODER = BoxCoder()
ANCHOR_SIZES = [side / 600 for side in (64, 128, 256, 512)]
ANCHOR_SAMPLES = 256
PROPOSAL_NMS_IOU = 0.7
CANDIDATES_PER_PROPOSAL = 7
BOX_WEIGHT = 2


def small_start(layer: nn.Conv2d | nn.Linear, deviation: float) -> nn.Module:
    nn.init.normal_(layer.weight, std=deviation)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class ProposalNetwork(nn.Module):
    anchors: Tensor

    def __init__(self, shape: torch.Size, architecture: Architecture, canvas: Canvas) -> None:
        super().__init__()
        self.canvas, self.count = canvas, architecture.proposals
        shapes = [(size, ratio) for size in ANCHOR_SIZES for ratio in architecture.anchor_ratios]
        self.register_buffer("anchors", clip(anchor_grid(shape[2], shape[3], canvas, shapes), canvas), persistent=False)
        self.layers = nn.Sequential(
            small_start(nn.Conv2d(shape[1], architecture.width, 3, padding=1), 0.01),
            nn.ReLU(inplace=True),
            small_start(nn.Conv2d(architecture.width, 5 * len(shapes), 1), 0.01),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's object logit and box code."""
        outputs = per_anchor(self.layers(features), 5)
        return outputs[..., 0], outputs[..., 1:]

    @torch.no_grad()
    def propose(self, logits: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Regions, and a mask of those that are not padding."""
        scores, best = logits.sigmoid().topk(min(CANDIDATES_PER_PROPOSAL * self.count, logits.shape[1]))
        boxes = clip(take(CODER.decode(codes, self.anchors), best), self.canvas).nan_to_num()
        scores = scores.clamp(min=1e-9) * (boxes[..., 2:] - boxes[..., :2] >= 1).all(-1)
        scores, kept = suppress(boxes, scores, torch.zeros_like(best), PROPOSAL_NMS_IOU, self.count)
        return take(boxes, kept), scores > 0

    def losses(self, logits: Tensor, codes: Tensor, truth: Truth) -> dict[str, Tensor]:
        boxes, labels = match(truth, self.anchors, positive=0.7, negative=0.3, best_anchor=True)
        sampled, positive = sample(labels, ANCHOR_SAMPLES, 0.5), labels >= 0
        mistakes = F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        errors = F.smooth_l1_loss(codes, CODER.encode(boxes, self.anchors), reduction="none").sum(-1)
        count = sampled.sum().clamp(min=1)
        return {
            "proposal_object": (mistakes * sampled).sum() / count,
            "proposal_box": BOX_WEIGHT * (errors * (sampled & positive)).sum() / count,
        }


def region_losses(logits: Tensor, codes: Tensor, wanted_codes: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Takes what `score_regions` gives. IGNORED regions count for nothing."""
    counted = labels != IGNORED
    mistakes = F.cross_entropy(logits.transpose(1, 2), (labels + 1).clamp(min=0), reduction="none")
    own = codes.gather(2, labels.clamp(min=0)[..., None, None].expand(-1, -1, 1, 4))[:, :, 0]
    errors = F.smooth_l1_loss(own, wanted_codes, reduction="none").sum(-1)
    count = counted.sum().clamp(min=1)
    return {
        "class": (mistakes * counted).sum() / count,
        "box": BOX_WEIGHT * (errors * (labels >= 0)).sum() / count,
    }


class TwoStageDetector(Detector):
    capturable = False  # NMS of the proposals
    trunk: ConvolutionalTrunk

    def __init__(self, trunk: Trunk, architecture: Architecture, canvas: Canvas) -> None:
        if not isinstance(trunk, ConvolutionalTrunk):
            raise UserError(
                f"{architecture.architecture} needs a convolutional trunk that runs stage by stage, which "
                f"{architecture.trunk} is not. Choose a ResNet, or use.detector=dense."
            )
        super().__init__(trunk, architecture, canvas)
        self.proposer = ProposalNetwork(self.probe.maps[0].shape, architecture, canvas)

    def score_regions(self, features: Features, regions: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits (photos, regions, 1 + classes) and box codes (photos, regions, classes, 4)."""
        raise NotImplementedError

    def losses(self, features: Features, truth: Truth) -> dict[str, Tensor]:
        logits, codes = self.proposer(features.maps[0])
        regions, real = self.proposer.propose(logits, codes)
        regions, real = torch.cat([regions, truth.boxes], 1), torch.cat([real, truth.labels >= 0], 1)
        boxes, labels = match(truth, regions, positive=0.5, negative=0.5, best_anchor=False)
        count = min(self.architecture.roi_samples, regions.shape[1])
        sampled = sample(labels.masked_fill(~real, IGNORED), count, 0.25)
        chosen = sampled.float().topk(count).indices
        regions, labels = take(regions, chosen), labels.masked_fill(~sampled, IGNORED).gather(1, chosen)
        wanted = CODER.encode(take(boxes, chosen), regions)
        return self.proposer.losses(logits, codes, truth) | region_losses(
            *self.score_regions(features, regions), wanted, labels
        )

    def candidates(self, features: Features) -> tuple[Tensor, Tensor]:
        regions, real = self.proposer.propose(*self.proposer(features.maps[0]))
        logits, codes = self.score_regions(features, regions)
        return CODER.decode(codes, regions[:, :, None]), logits.softmax(-1)[..., 1:] * real[..., None]
