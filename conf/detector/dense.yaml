defaults:
  - _base
  - _self_

architecture: dense
trunk: vit_small_patch14_dinov2.lvd142m
frozen_stages: ${budget.dense.frozen_stages}
auto_size: ${budget.dense.auto_size}
epochs: ${budget.dense.epochs}
min_steps: ${budget.dense.min_steps}
batch_size: ${budget.dense.batch_size}
width: ${budget.dense.width}
nms_iou: 0.5
augmentation:
  mosaic: ${budget.dense.mosaic}
