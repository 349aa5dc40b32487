defaults:
  - _base
  - _self_

architecture: pretrained
trunk: vit_small_patch14_dinov2.lvd142m
frozen_stages: ${budget.pretrained.frozen_stages}
auto_size: ${budget.pretrained.auto_size}
epochs: ${budget.pretrained.epochs}
min_steps: ${budget.pretrained.min_steps}
batch_size: 64
views: auto # on a frozen trunk: how many views of each photo have their features computed
label_smoothing: 0.1
