# @package _global_
defaults:
  - _detection_paper
  - _self_
  - override /detector: faster_rcnn
  - override /classifier: none
  - override /synthesis: none

detector:
  trunk: resnet50.a1_in1k
  optimizer: sgd_modified
  frozen_norm: true
