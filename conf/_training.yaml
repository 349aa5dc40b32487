defaults:
  - /_optimization@_here_
  - _self_

pretrained: true
frozen_stages: auto # a number, all, or auto: the first half of a convolutional trunk, and all of any other
frozen_norm: false
trunk_rate: auto # the trunk's share of the learning rate
layer_decay: auto # each earlier stage's share of the next one's rate
image_size: auto # pixels a side, or auto: from the photos, within auto_size
min_steps: 0 # small data sets train for more epochs, until they reach this
augmentation:
  flip: both
  zoom: 0.3
  shift: 0.1
  colour: 0.2
  mosaic: 0 # detectors: the share of views that join four photos
  background: 0 # classifiers: the share of views whose plain background is replaced
