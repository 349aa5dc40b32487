# @package _global_
defaults:
  - _detection_paper
  - _self_
  - override /detector: ssd
  - override /classifier: none
  - override /synthesis: none

detector:
  trunk: inception_v2
  optimizer: sgd_modified
  pretrained: false # no weights are published
  clip: 0
  augmentation: { zoom: 0.3, shift: 0.1 }
