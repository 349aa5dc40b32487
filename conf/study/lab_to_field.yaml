# @package _global_
# A classifier of leaves photographed on a plain backdrop, trained to cope with fields. See docs/apple-paper.md.
defaults:
  - override /detector: none
  - override /classifier: pretrained
  - override /synthesis: none

classifier:
  trunk: vit_base_patch14_dinov2.lvd142m
  image_size: 168
  features: last
  views: 2
  augmentation: { background: 0.9, zoom: 0.2, shift: 0.05, colour: 0.3 }
