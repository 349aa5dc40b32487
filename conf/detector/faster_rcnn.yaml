defaults:
  - _base
  - _self_

architecture: faster_rcnn
clip: 10
