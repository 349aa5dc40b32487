defaults:
  - /_training@_here_
  - _self_

trunk: ${budget.anchored.trunk}
frozen_stages: ${budget.anchored.frozen_stages}
auto_size: ${budget.anchored.auto_size}
epochs: ${budget.anchored.epochs}
min_steps: ${budget.anchored.min_steps}
batch_size: ${budget.anchored.batch_size}
width: ${budget.anchored.width} # channels of the head
averaging: 0.05
tiles: auto # cut large photos into overlapping tiles when their boxes are tiny
fine_level: auto # dense: add a stride-8 level for small boxes
anchor_ratios: [0.5, 1, 2]
proposals: 300 # at least; raised to four for each box of the most crowded photo
roi_samples: 64
crop_size: 14
nms_iou: 0.6
max_detections: auto
