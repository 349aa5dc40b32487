# @package _global_
defaults:
  - _apple_paper
  - _self_
  - override /detector: none
  - override /classifier: cnn2d
  - override /synthesis: none
