# @package _global_
defaults:
  - _detection_paper
  - _self_
  - override /detector: rfcn
  - override /classifier: none
  - override /synthesis: none

detector:
  trunk: resnet101.a1_in1k
  optimizer: sgd_modified
  frozen_norm: true
