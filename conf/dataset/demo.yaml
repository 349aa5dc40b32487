# @package _global_
# Leaves that the code draws, with synthesis switched on so that every stage has work.
defaults:
  - override /synthesis: dcgan

dataset:
  name: demo

budget:
  pretrained: { auto_size: [140, 140] }
  dcgan: { epochs: 1, min_steps: 700 }

synthesis:
  per_class: 24

classifier:
  views: 1
