# @package _global_
defaults:
  - _apple_paper
  - _self_
  - override /detector: none
  - override /classifier: dcnn350
  - override /synthesis: none

classifier: { optimizer: nadam }
