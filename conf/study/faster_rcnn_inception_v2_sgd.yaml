# @package _global_
defaults:
  - _detection_paper
  - _self_
  - override /detector: faster_rcnn
  - override /classifier: none
  - override /synthesis: none

detector:
  trunk: inception_v2
  optimizer: sgd_modified
  frozen_norm: true
  pretrained: false # no weights are published
