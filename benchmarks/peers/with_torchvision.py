"""torchvision's SSD and Faster R-CNN, with the trunk, anchors, proposals and augmentation of ours."""

from itertools import pairwise

import torch
from common import bf16, job, now, on_gpu, report, training_photos, workers
from torch import nn
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.rpn import RPNHead
from torchvision.models.detection.ssd import SSD
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign, box_convert
from torchvision.transforms import v2

CLASSES = 1 + 4
*TO_STRIDE_16, LAST_STAGE = list(resnet18().children())[:-2]


class Trunk(nn.Sequential):
    out_channels = 256

    def forward(self, images):
        return super().forward(images.contiguous(memory_format=torch.channels_last))


class Levels(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        extras = (
            nn.Sequential(
                Conv2dNormActivation(inputs, outputs // 2, 1), Conv2dNormActivation(outputs // 2, outputs, 3, 2)
            )
            for inputs, outputs in pairwise((512, 512, 256, 256, 128))
        )
        self.stages = nn.ModuleList([Trunk(*TO_STRIDE_16), LAST_STAGE, *extras])

    def forward(self, features):
        return {str(level): (features := stage(features)) for level, stage in enumerate(self.stages)}


class Anchors(DefaultBoxGenerator):
    """Three a cell on the finest level, and six on the others."""

    def __init__(self) -> None:
        super().__init__([[2], *[[2, 3]] * 5], 0.2, 0.95)
        self._wh_pairs[0] = self._wh_pairs[0][[0, 2, 3]]

    def num_anchors_per_location(self):
        return [len(pairs) for pairs in self._wh_pairs]


def faster_rcnn() -> nn.Module:
    proposer = RPNHead(128, 12)
    proposer.conv = Conv2dNormActivation(256, 128, 3, norm_layer=None)
    return FasterRCNN(
        Trunk(*TO_STRIDE_16),
        min_size=job.side,
        rpn_anchor_generator=AnchorGenerator((tuple(size * job.side / 600 for size in (64, 128, 256, 512)),)),
        rpn_head=proposer,
        rpn_pre_nms_top_n_train=2100,
        rpn_post_nms_top_n_train=300,
        box_roi_pool=MultiScaleRoIAlign(["0"], 14, 1),
        box_head=Trunk(nn.MaxPool2d(2), LAST_STAGE, nn.AdaptiveAvgPool2d(1)),
        box_predictor=FastRCNNPredictor(512, CLASSES),
        box_batch_size_per_image=64,
    )


AUGMENT = v2.Compose(
    [
        v2.RandomHorizontalFlip(),
        v2.RandomVerticalFlip(),
        v2.RandomAffine(0, (0.1, 0.1), (0.77, 1.3), interpolation=v2.InterpolationMode.BILINEAR),
        v2.ColorJitter(0.2, 0.2, 0.2),
        v2.SanitizeBoundingBoxes(),
    ]
)


def augmented(batch):
    examples = []
    for image, rows in batch:
        boxes = box_convert(rows[:, 1:] * job.side, "cxcywh", "xyxy")
        boxes = tv_tensors.BoundingBoxes(boxes, format="xyxy", canvas_size=(job.side, job.side))
        examples.append(AUGMENT(tv_tensors.Image(image), {"boxes": boxes, "labels": rows[:, 0].long() + 1}))
    return examples


model = SSD(Levels(), Anchors(), (job.side, job.side), CLASSES) if job.network == "ssd" else faster_rcnn()
model.to(job.device, memory_format=torch.channels_last).train()
optimizer, marks = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), []
loader = DataLoader(
    training_photos(),
    job.batch,
    True,
    collate_fn=augmented,
    num_workers=workers,
    persistent_workers=on_gpu,
    pin_memory=on_gpu,
)
for _ in range(job.epochs):
    marks.append(now())
    for batch in loader:
        images = [image.to(job.device, non_blocking=True) / 255 for image, _ in batch]
        targets = [{name: value.to(job.device, non_blocking=True) for name, value in each.items()} for _, each in batch]
        with torch.autocast(job.device, torch.bfloat16, enabled=bf16):
            loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
    marks.append(now())
report(marks, len(loader.dataset))
