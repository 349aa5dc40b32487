# @package _global_
defaults:
  - _apple_paper
  - _self_
  - override /detector: none
  - override /classifier: dcnn32
  - override /synthesis: dcgan

classifier: { optimizer: adamax }
synthesis: { per_class: 1000, image_size: 32 }
