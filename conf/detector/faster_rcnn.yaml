defaults:
  - _base
  - _self_

architecture: faster_rcnn
clip: 10
epochs: ${budget.faster_rcnn.epochs}
proposals: ${budget.faster_rcnn.proposals}
roi_samples: ${budget.faster_rcnn.roi_samples}
crop_size: ${budget.faster_rcnn.crop_size}
