# @package _global_
defaults:
  - _apple_paper
  - _self_
  - override /detector: none
  - override /classifier: minivggnet
  - override /synthesis: none
